import csv
import errno
import hashlib
import io
import json
import tarfile
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sonoguide as sg
from sonoguide import geometry as geo
from sonoguide.drawing.sheets import contact_sheet
from sonoguide.imaging.datasets import forms, writer
from sonoguide.imaging.datasets.reader import SliceSet
from sonoguide.imaging.datasets.settings import FORMATS, SAMPLINGS, DatasetSettings
from sonoguide.imaging.datasets.writer import write_dataset
from sonoguide.scans.phantom import slice_structures
from sonoguide.scans.sidecar import Sidecar
from sonoguide.scans.volumes import Volume

SMALL = DatasetSettings(count=300, image_size=32, shard_size=128)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows_of(folder):
    with (folder / "labels.csv").open(encoding="utf-8", newline="") as labels:
        return list(csv.DictReader(labels))


def pose_of(row):
    c, u, v = (np.array([float(row[f"{vector}_{axis}"]) for axis in "xyz"]) for vector in "cuv")
    return geo.rigid(np.stack([u, v, np.cross(u, v)], axis=1), c)


def saved_scan(path, seed, **other):
    Volume(np.random.default_rng(seed).integers(0, 255, (9, 9, 9), np.uint8), np.diag([9.0, 9, 9, 1])).save(path)
    Sidecar(geo.rigid(np.eye(3), (36, 36, 36)), 1.0, other=other).write(path.with_suffix(".json"))
    return sg.Scan.load(path)


def test_slicing_at_a_label_gives_its_image(tmp_path, phantom):
    write_dataset(tmp_path, [phantom], DatasetSettings(count=20), draw_sheet=contact_sheet)
    assert {path.name for path in tmp_path.iterdir()} == {"images", "labels.csv", "manifest.json", "contact-sheet.png"}
    rows = rows_of(tmp_path)
    assert len(rows) == 20
    for row in rows:
        image = Image.open(tmp_path / row["file"])
        assert image.mode == "L"
        assert np.array_equal(image, phantom.slice(pose_of(row), 128, float(row["mm_per_pixel"])))
        errors = geo.plane_errors(pose_of(row), phantom.plane("tc"))
        assert (float(row["tc_offset_mm"]), float(row["tc_tilt_deg"])) == pytest.approx(errors[:2], abs=0.02)
        assert float(row["size"]) == phantom.size


def test_shards_are_plain_tar_files_with_the_same_slices(tmp_path, phantom):
    settings = replace(SMALL, structures=True)
    write_dataset(tmp_path / "png", [phantom], settings)
    write_dataset(tmp_path / "tar", [phantom], replace(settings, format="shards"))
    members = {}
    for shard in sorted((tmp_path / "tar" / "shards").iterdir()):
        with tarfile.open(shard) as tar:
            members |= {member.name: tar.extractfile(member).read() for member in tar}
    assert len(members) == 3 * 300
    for row in rows_of(tmp_path / "png")[::7]:
        key = Path(row["file"]).stem
        assert members[f"{key}.png"] == (tmp_path / "png" / row["file"]).read_bytes()
        assert np.array_equal(pose_of(json.loads(members[f"{key}.json"])), pose_of(row))
        codes = np.array(Image.open(io.BytesIO(members[f"{key}.structures.png"])))
        assert np.array_equal(codes, slice_structures(phantom, pose_of(row), 32, 3.0))


@pytest.mark.parametrize(("sampling", "form"), list(zip(SAMPLINGS, FORMATS * 4, strict=False)))
def test_bytes_depend_on_the_seed_and_not_on_the_workers(tmp_path, phantom, sampling, form):
    settings = replace(SMALL, sampling=sampling, format=form, effects=True, masks=True)
    for name, seed, workers in [("one", 0, 1), ("three", 0, 3), ("other", 1, 1)]:
        write_dataset(tmp_path / name, [phantom], replace(settings, seed=seed), workers=workers)
    assert contents(tmp_path / "one") == contents(tmp_path / "three")
    assert rows_of(tmp_path / "one")[0] != rows_of(tmp_path / "other")[0]
    assert len({pose_of(row).tobytes() for row in rows_of(tmp_path / "one")}) == 300


@pytest.mark.parametrize("option", ["sector", "masks", "effects"])
def test_options_change_the_images_and_label_maps_but_not_the_poses(tmp_path, phantom, option):
    settings = replace(SMALL, count=40, structures=True)
    write_dataset(tmp_path / "plain", [phantom], settings)
    write_dataset(tmp_path / option, [phantom], replace(settings, **{option: True}))
    sets = [SliceSet(tmp_path / name) for name in ("plain", option)]
    plain, changed = (each.read(range(40)) for each in sets)
    assert np.array_equal(plain.poses, changed.poses)
    assert (changed.images == 0).mean() > (plain.images == 0).mean() + 0.01 or option == "effects"
    assert ((changed.images == plain.images) | (changed.images == 0)).all() == (option != "effects")
    whole, cut = (each.read_structures(range(40)) for each in sets)
    assert ((cut == whole) | (cut == 0)).all() and not np.array_equal(cut, whole)


def test_sweeps_are_numbered_sequences_of_one_scan(tmp_path, phantom):
    other = saved_scan(tmp_path / "other.nii", 0)
    write_dataset(tmp_path / "set", [phantom, other], replace(SMALL, count=100, sampling="sweeps", sweep_frames=20))
    rows = rows_of(tmp_path / "set")
    for sequence in range(6):
        sweep = [row for row in rows if int(row["sequence"]) == sequence]
        assert [int(row["frame"]) for row in sweep] == list(range(20 if sequence < 4 else 10))
        assert len({row["scan"] for row in sweep}) == 1


def test_mix_takes_an_annotated_plane(tmp_path, phantom):
    mine = geo.standard_plane("tv") @ geo.move_from_vector([0, 0, 9, 60, 0, 0])
    settings = replace(SMALL, count=30, sampling="mix", plane="mine", dense_share=1)
    with pytest.raises(sg.SonoguideError, match="has no plane 'mine'"):
        write_dataset(tmp_path, [phantom], settings)
    write_dataset(tmp_path, [replace(phantom, planes={"mine": mine})], settings)
    assert geo.geodesic_deg(SliceSet(tmp_path).read(range(30)).poses, mine).max() <= 10.01


def test_holding_out_a_scan_holds_out_its_fetus(tmp_path):
    a1, a2 = (saved_scan(tmp_path / f"a{n}.nii", n, fetus="A") for n in (1, 2))
    b, c, copy_of_c = (saved_scan(tmp_path / f"{name}.nii", seed) for name, seed in [("b", 3), ("c", 4), ("d", 4)])
    settings = replace(SMALL, count=102, format="shards")
    manifest = write_dataset(tmp_path / "set", [a1, a2, b, c], settings, val=[copy_of_c], test=[a2])
    rows = rows_of(tmp_path / "set")
    assert len(rows) == 102
    assert {(row["scan"], row["split"]) for row in rows} == {
        ("a1", "test"),
        ("a2", "test"),
        ("b", "train"),
        ("c", "val"),
    }
    assert all(row["file"].startswith(f"shards/{row['split']}-") for row in rows)
    assert manifest["scans"][0]["sha256"] == hashlib.sha256(a1.path.read_bytes()).hexdigest()
    with pytest.raises(sg.SonoguideError, match="both --val and --test"):
        write_dataset(tmp_path / "leaky", [b], SMALL, val=[a1], test=[a2])


def test_one_phantom_at_two_ages_is_one_fetus(tmp_path, phantom):
    older = replace(phantom, voxels=phantom.voxels // 2, name="phantom-25w-0")
    write_dataset(tmp_path, [phantom], replace(SMALL, count=4), test=[older])
    assert {row["split"] for row in rows_of(tmp_path)} == {"test"}


@pytest.mark.parametrize("name", ["=1+1", 'a,"b" 100%d', "胎児 é"])
def test_a_scans_name_stays_text(tmp_path, phantom, name):
    write_dataset(tmp_path, [replace(phantom, name=name)], replace(SMALL, count=2, format="shards"))
    shown = "'" + name if name.startswith("=") else name
    assert rows_of(tmp_path)[0]["scan"] == SliceSet(tmp_path).labels["scan"][0] == shown


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_stopped_run_never_looks_whole_and_resumes(tmp_path, phantom, monkeypatch, form, fault):
    settings = replace(SMALL, count=1400, image_size=16, format=form, shard_size=1024)
    write_dataset(tmp_path / "whole", [phantom], settings)
    encode, encoded = forms.encode_pngs, []

    def failing(images):
        encoded.append(len(images))
        if len(encoded) == 10:
            raise fault
        return encode(images)

    monkeypatch.setattr(forms, "encode_pngs", failing)
    with pytest.raises((KeyboardInterrupt, sg.SonoguideError), match=r"^$|No space left.*resumes"):
        write_dataset(tmp_path / "set", [phantom], settings, workers=1)
    assert [path.name for path in (tmp_path / "set").iterdir()] == ["unfinished"]
    with pytest.raises(sg.SonoguideError, match="unfinished"):
        SliceSet(tmp_path / "set")
    with pytest.raises(sg.SonoguideError, match="begun with --seed 0"):
        write_dataset(tmp_path / "set", [phantom], replace(settings, seed=1))
    with pytest.raises(sg.SonoguideError, match="other scans"):
        write_dataset(tmp_path / "set", [replace(phantom, size=0.5)], settings)
    before = sum(encoded)
    write_dataset(tmp_path / "set", [phantom], settings, workers=2)
    assert sum(encoded) - before == 1400 - 1024
    assert contents(tmp_path / "set") == contents(tmp_path / "whole")


def test_a_run_stopped_while_moving_its_outputs_resumes(tmp_path, phantom, monkeypatch):
    write_dataset(tmp_path / "whole", [phantom], SMALL)
    rename = Path.rename

    def failing(path, target):
        if target.name == "manifest.json":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Path, "rename", failing)
        write_dataset(tmp_path / "set", [phantom], SMALL)
    write_dataset(tmp_path / "set", [phantom], SMALL)
    assert contents(tmp_path / "set") == contents(tmp_path / "whole")


def test_a_second_run_into_a_busy_folder_is_refused(tmp_path, phantom):
    def start_another(images, captions):
        with pytest.raises(sg.SonoguideError, match="another run"):
            write_dataset(tmp_path, [phantom], SMALL)
        return contact_sheet(images, captions)

    write_dataset(tmp_path, [phantom], SMALL, draw_sheet=start_another)
    assert len(SliceSet(tmp_path)) == 300


@pytest.mark.parametrize("theirs", ["manifest.json", "labels.csv", "images/cat.png", "unfinished/thesis.tex"])
def test_users_files_are_never_replaced(tmp_path, phantom, theirs):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_bytes(b"mine")
    with pytest.raises(sg.SonoguideError, match="already"):
        write_dataset(tmp_path, [phantom], SMALL)
    assert contents(tmp_path) == {str(Path(theirs)): b"mine"}


def test_a_process_without_the_shared_folder_says_so(tmp_path, phantom):
    with pytest.raises(sg.SonoguideError, match="shared folder"):
        write_dataset(tmp_path, [phantom], SMALL, team=writer.Team(rank=1, size=2))


def test_memory_does_not_grow_with_the_count(tmp_path, phantom):
    def peak_bytes(count):
        tracemalloc.start()
        write_dataset(tmp_path / str(count), [phantom], replace(SMALL, count=count, format="shards"), workers=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    phantom.slice(np.eye(4))
    assert peak_bytes(4096) < 2 * peak_bytes(512)


@pytest.mark.parametrize(
    "bad", [{"count": 0}, {"seed": -1}, {"image_size": 5000}, {"mm_per_pixel": float("nan")}, {"plane": "tc"}]
)
def test_bad_settings_name_their_flag(bad):
    with pytest.raises(sg.SonoguideError, match="--" + next(iter(bad)).replace("_", "-")):
        DatasetSettings(**bad)


def test_label_maps_need_a_phantom(tmp_path):
    with pytest.raises(sg.SonoguideError, match="needs phantoms"):
        write_dataset(tmp_path / "set", [saved_scan(tmp_path / "a.nii", 0)], replace(SMALL, structures=True))
    assert not (tmp_path / "set").exists()
