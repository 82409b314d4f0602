import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image

from sonoguide.files import SonoguideError
from sonoguide.guidance.readers.files import files_under, read_frames

GREY = np.random.default_rng(0).permutation(np.arange(48 * 64) % 256).reshape(48, 64).astype(np.uint8)


def only_frame(path):
    (frame,) = read_frames(path)
    assert frame.seconds is None
    return frame.pixels


def write_video(path, count, codec="MJPG", size=(64, 48)):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 20, size)
    for index in range(count):
        video.write(np.full((*size[::-1], 3), 10 * index % 250, np.uint8))
    video.release()


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "L"), ("a.png", "RGBA"), ("a.png", "LA"), ("a.bmp", "RGB"), ("a.gif", "P"), ("a.TIF", "F")],
)
def test_a_picture_is_the_same_however_it_is_saved(tmp_path, name, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name)
    assert np.array_equal(only_frame(tmp_path / name), GREY)


@pytest.mark.parametrize("factor", [16, 257])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, factor):
    Image.fromarray(GREY.astype(np.uint16) * factor).save(tmp_path / "a.png")
    assert np.array_equal(only_frame(tmp_path / "a.png"), GREY)


def test_exif_rotation_is_undone(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(only_frame(tmp_path / "a.png"), GREY)


def test_what_is_transparent_is_black(tmp_path):
    alpha = np.full_like(GREY, 255)
    alpha[:10] = 0
    Image.fromarray(np.dstack([GREY, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(only_frame(tmp_path / "a.png"), np.where(alpha, GREY, 0))


def test_the_content_decides_and_not_the_name(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "écho 1%d.dcm", "PNG")
    assert np.array_equal(only_frame(tmp_path / "écho 1%d.dcm"), GREY)


def test_an_animation_is_a_clip(tmp_path):
    pages = [Image.fromarray(GREY), Image.fromarray(255 - GREY)]
    pages[0].save(tmp_path / "a.gif", save_all=True, append_images=pages[1:], duration=100)
    frames = list(read_frames(tmp_path / "a.gif"))
    assert [frame.seconds for frame in frames] == [0, 0.1]
    assert np.array_equal(frames[1].pixels, 255 - GREY)


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mp4", "mp4v"), ("a.mkv", "FFV1")])
def test_video_frames_come_in_order_with_their_times(tmp_path, name, codec):
    write_video(tmp_path / name, 10, codec)
    frames = list(read_frames((tmp_path / name).rename(tmp_path / f"écho: 100%d {name}")))
    assert [frame.pixels.mean() for frame in frames] == pytest.approx(range(0, 100, 10), abs=4.5)
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(10) / 20)


def test_a_video_streams(tmp_path):
    write_video(tmp_path / "a.avi", 200, size=(320, 240))
    next(read_frames(tmp_path / "a.avi"))
    tracemalloc.start()
    count = sum(1 for _ in read_frames(tmp_path / "a.avi"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < 30 * 320 * 240


def test_a_video_cut_short_gives_its_frames_and_then_says_so(tmp_path):
    write_video(tmp_path / "a.avi", 200)
    whole = (tmp_path / "a.avi").read_bytes()
    (tmp_path / "a.avi").write_bytes(whole[: len(whole) // 2])
    frames = read_frames(tmp_path / "a.avi")
    next(frames)
    with pytest.raises(SonoguideError, match="of its 200 frames"):
        list(frames)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", b"", "empty"),
        ("a.png", b"words" * 99, "damaged"),
        ("a.mp4", b"words" * 99, "damaged"),
        ("a.dcm", b"words" * 99, "damaged"),
        ("a.mha", b"words" * 99, "damaged"),
        ("a.txt", b"words" * 99, "not a picture"),
        ("a.pgm", b"P5 9000 9000 255 ", "each side must be"),
        ("a.png", None, "no such file"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SonoguideError, match=f"{name}: .*{cause}"):
        list(read_frames(tmp_path / name))


def test_a_folder_gives_its_images_in_counting_order(tmp_path):
    dicom = bytes(128) + b"DICM"
    contents = {"f10.png": b"", "f2.png": b"", "._f2.png": b"", "labels.csv": b"a,b", "DICOMDIR": dicom}
    for name, content in {**contents, "study/IM_1": dicom, ".trash/f1.png": b""}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert [path.name for path in files_under(tmp_path)] == ["f2.png", "f10.png", "IM_1"]
