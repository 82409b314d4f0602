import json

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

from benchmarks.scanner import Screen
from sonoguide.cli.main import main
from sonoguide.geometry import geodesic_deg, locating_errors, move_from_vector, plane_errors, standard_plane
from sonoguide.imaging.effects import Beam

MM_PER_PIXEL = 0.24
TV = standard_plane("tv")
SWEEP = TV @ move_from_vector(np.linspace(-1, 1, 21)[:, None] * (4, 0, 10, 0, 0, 5))


def locate(capsys, *arguments, status=0):
    assert main(["locate", "--json", *map(str, arguments)]) == status
    printed = capsys.readouterr()
    return [json.loads(line) for line in printed.out.splitlines()], printed.err


@pytest.fixture(scope="module")
def screens(real_scan):
    screen = Screen(real_scan, MM_PER_PIXEL)
    return np.array([screen.show(pose, Beam()) for pose in SWEEP])


def test_a_sweep_is_placed_drawn_and_picked_from(capsys, tmp_path, screens):
    video = cv2.VideoWriter(str(tmp_path / "sweep.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (800, 600))
    for screen in screens:
        video.write(screen[..., ::-1].copy())
    video.release()
    (tmp_path / "sweep-tv.png").write_text("the user's own")
    records, _ = locate(capsys, tmp_path / "sweep.avi", "--best", tmp_path, "--draw", tmp_path / "figure.png")

    frames, best = records[:21], {record["best_for"]: record for record in records[21:]}
    assert [(record["frame"], record["is_brain"]) for record in frames] == [(index, True) for index in range(21)]
    poses = np.array([record["pose"] for record in frames])
    errors = locating_errors(poses, SWEEP)
    assert np.median(errors.centre_mm) < 4 and np.median(errors.geodesic_deg) < 12
    assert geodesic_deg(poses[1:], poses[:-1]).max() < 15
    for record, pose in zip(frames, poses, strict=True):
        assert plane_errors(pose @ record["move"], standard_plane(record["nearest_plane"])).distance < 0.05

    assert abs(best["tv"]["frame"] - 10) <= 3
    assert set(best) == {"tv", "tt", "tc"}
    assert Image.open(best["tv"]["saved"]).size == (800, 600)
    assert (tmp_path / "sweep-tv.png").read_text() == "the user's own"
    assert np.asarray(Image.open(tmp_path / "figure.png")).std() > 20


def test_text_margins_and_colour_do_not_move_the_answer(capsys, tmp_path, screens):
    bare = screens[10, 60:540, 100:700].min(axis=2)
    doppler = (screens[10] * (1, 0.85, 0.6)).astype(np.uint8)
    cv2.ellipse(doppler, (380, 320), (25, 8), 30, 0, 360, (250, 40, 10), -1)
    cv2.ellipse(doppler, (440, 270), (20, 7), -50, 0, 360, (20, 90, 250), -1)
    cv2.line(doppler, (400, 190), (400, 410), (255, 255, 0), 1)
    for index, picture in enumerate((bare, screens[10], doppler, np.pad(screens[10], ((60,), (240,), (0,))))):
        Image.fromarray(picture).save(tmp_path / f"{index}.png")
    records, _ = locate(capsys, tmp_path)
    poses = np.array([record["pose"] for record in records])
    errors = locating_errors(poses[1:], poses[0])
    assert errors.centre_mm.max() < 2.5 and errors.geodesic_deg.max() < 6


def test_a_dicom_s_region_gives_the_head_s_size(capsys, tmp_path, shared_data, screens, real_scan):
    scanned = pydicom.dcmread(shared_data / "formats" / "OBXXXX1A.dcm")
    scanned.set_pixel_data(screens[10], "RGB", 8)
    region = scanned.SequenceOfUltrasoundRegions[0]
    region.PhysicalDeltaX = region.PhysicalDeltaY = 0.8 * MM_PER_PIXEL / 10
    scanned.save_as(tmp_path / "head.dcm")
    (record,), _ = locate(capsys, tmp_path / "head.dcm", "--plane", "tc")
    assert record["size"] == pytest.approx(0.8 * real_scan.size, rel=0.08)
    assert record["plane"] == "tc" != record["nearest_plane"]


def test_a_bad_file_is_reported_and_every_sample_dicom_is_still_done(capsys, tmp_path, shared_data):
    (tmp_path / "bad.png").write_text("not a picture")
    Image.new("L", (4, 4)).save(tmp_path / "icon.png")
    (tmp_path / "empty").mkdir()
    samples = sorted((shared_data / "formats").glob("*.dcm"))
    records, complaints = locate(capsys, tmp_path, tmp_path / "empty", *samples, status=1)
    assert [name in complaints for name in ("bad.png", "icon.png", "empty")] == [True] * 3
    assert len(complaints.splitlines()) == 3
    assert {record["file"] for record in records} == set(map(str, samples))
    assert len(records) == 42
    assert {(record["is_brain"], record["pose"]) for record in records} == {(False, None)}  # all are other anatomy


def test_numbered_pictures_can_be_one_clip_and_are_reported_in_words(capsys, tmp_path, screens):
    for index in range(6):
        Image.fromarray(screens[index]).save(tmp_path / f"{index}.bmp")
    records, _ = locate(capsys, tmp_path, "--clip", "--mm-per-pixel", MM_PER_PIXEL)
    assert len({record["size"] for record in records}) == 1
    assert main(["locate", str(tmp_path / "0.bmp"), "--plane", "tv"]) == 0
    assert "from TV" in (words := capsys.readouterr().out) and "slide" in words


def test_a_figure_never_replaces_a_file(capsys, tmp_path):
    (tmp_path / "a.png").write_text("mine")
    _, complaint = locate(capsys, tmp_path / "a.png", "--draw", tmp_path / "a.png", status=1)
    assert "already exists" in complaint
