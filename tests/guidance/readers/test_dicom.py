import csv

import cv2
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

from sonoguide.files import SonoguideError
from sonoguide.guidance.readers.files import read_frames

PIXELS = np.random.default_rng(0).integers(1, 256, (3, 48, 64), np.uint8)


def region(box=(0, 0, 63, 47), delta_cm=(0.02, 0.02), **fields):
    item = pydicom.Dataset()
    item.update(dict(zip([f"RegionLocation{end}" for end in ("MinX0", "MinY0", "MaxX1", "MaxY1")], box, strict=True)))
    item.RegionSpatialFormat = item.RegionDataType = 1
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaX, item.PhysicalDeltaY = delta_cm
    item.update(fields)
    return item


def dataset(pixels=PIXELS, colours="MONOCHROME2", **fields):
    made = pydicom.Dataset()
    made.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
    made.set_pixel_data(pixels, colours, 8 * pixels.itemsize)
    made.update(fields)
    return made


def saved_and_read(made, tmp_path):
    made.save_as(tmp_path / "IM_0001", enforce_file_format=True)
    return list(read_frames(tmp_path / "IM_0001"))


def test_every_sample_file_is_read_as_listed(shared_data):
    with (shared_data / "formats" / "expected.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if "3D volume" not in row["what"]]
    assert len(rows) == 13
    for row in rows:
        frames = list(read_frames(shared_data / "formats" / row["file"]))
        assert len(frames) == int(row["frames"]), row["file"]
        assert "{1}x{0}".format(*frames[-1].pixels.shape) == row["shape"]
        assert frames[0].pixels.max() > 100, row["file"]
        if row["spacing_mm"] == "none" or "stale" in row["note"]:
            assert frames[0].mm_per_pixel is None, row["file"]
        else:
            assert frames[0].mm_per_pixel == pytest.approx(float(row["spacing_mm"].split("x")[0]), abs=1e-6)


def test_one_picture_is_the_same_in_every_encoding(shared_data):
    plain, *others = (
        next(read_frames(shared_data / "formats" / f"OBXXXX1A{end}.dcm")).pixels for end in ("", "_expb", "_rle")
    )
    assert all(np.array_equal(plain, other) for other in others)
    assert not plain[:60].any()  # the banner with the patient's name lies outside the region


def test_lossless_jpeg_agrees_with_itk(shared_data):
    path = shared_data / "formats" / "JPGLosslessP14SV1_1s_1f_8b.dcm"
    expected = sitk.GetArrayFromImage(sitk.ReadImage(path))[0]
    assert np.array_equal(next(read_frames(path)).pixels[38:758, 14:1010], expected[38:758, 14:1010])


def test_a_colour_loop_in_lossless_jpeg(tmp_path):
    sepia = (PIXELS[..., None] * (1, 0.8, 0.5)).astype(np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(sepia, isVector=True), tmp_path / "a.dcm", True, compressor="JPEG")
    assert pydicom.dcmread(tmp_path / "a.dcm").file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    expected = [frame.pixels for frame in saved_and_read(dataset(sepia, "RGB"), tmp_path)]
    assert np.array_equal([frame.pixels for frame in read_frames(tmp_path / "a.dcm")], expected)


@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_archive_encodings(tmp_path, syntax):
    made = dataset(FrameTime=50)
    if syntax.is_compressed:
        made.compress(syntax)
    made.file_meta.TransferSyntaxUID = syntax
    frames = saved_and_read(made, tmp_path)
    assert np.array_equal([frame.pixels for frame in frames], PIXELS)
    assert [frame.seconds for frame in frames] == [0, 0.05, 0.1]


def test_a_loop_stored_as_video(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (64, 48))
    for level in (40, 120, 200):
        video.write(np.full((48, 64, 3), level, np.uint8))
    video.release()
    made = dataset(SequenceOfUltrasoundRegions=[region()], PixelData=encapsulate([(tmp_path / "a.mp4").read_bytes()]))
    made.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    frames = saved_and_read(made, tmp_path)
    assert [frame.pixels.mean() for frame in frames] == pytest.approx([40, 120, 200], abs=5)
    assert frames[0].mm_per_pixel == pytest.approx(0.2)


def test_inverted_and_deep_grey(tmp_path):
    inverted = saved_and_read(dataset(255 - PIXELS[0], "MONOCHROME1"), tmp_path)
    deep = saved_and_read(dataset(PIXELS[0].astype(np.uint16) * 16), tmp_path)
    assert np.array_equal(inverted[0].pixels, PIXELS[0])
    assert np.array_equal(deep[0].pixels, PIXELS[0])
    assert deep[0].seconds is None


@pytest.mark.parametrize(
    ("fields", "shape", "mm_per_pixel"),
    [
        ({"SequenceOfUltrasoundRegions": [region()], "PixelSpacing": [0.5, 0.5]}, (48, 64), 0.2),
        ({"SequenceOfUltrasoundRegions": [region(delta_cm=(0.02, -0.04))]}, (96, 64), 0.2),
        ({"SequenceOfUltrasoundRegions": [region((0, 0, 9, 9), (0.05, 0.05)), region((10, 0, 63, 47))]}, (48, 64), 0.2),
        ({"SequenceOfUltrasoundRegions": [region((0, 0, 127, 95))], "PixelSpacing": [0.2, 0.2]}, (48, 64), None),
        ({"SequenceOfUltrasoundRegions": [region(delta_cm=(0, 0))]}, (48, 64), None),
        ({"SequenceOfUltrasoundRegions": [region(RegionSpatialFormat=2, PhysicalUnitsXDirection=4)]}, (48, 64), None),
        ({"PixelSpacing": [0.3, 0.6]}, (48, 128), 0.3),
        ({"PixelSpacing": [1, 1]}, (48, 64), None),
        ({"PixelAspectRatio": [3, 2]}, (72, 64), None),
    ],
)
def test_the_pixel_size_is_taken_only_where_it_is_sound(tmp_path, fields, shape, mm_per_pixel):
    frame = saved_and_read(dataset(**fields), tmp_path)[0]
    assert (frame.pixels.shape, frame.mm_per_pixel) == (shape, pytest.approx(mm_per_pixel))


@pytest.mark.parametrize("name", ["OBXXXX1A_2frame", "examples_ybr_color", "JPGLosslessP14SV1_1s_1f_8b", "US1_J2KR"])
@pytest.mark.parametrize("share", [0.002, 0.7])
def test_a_file_cut_short_is_reported(shared_data, tmp_path, name, share):
    whole = (shared_data / "formats" / f"{name}.dcm").read_bytes()
    (tmp_path / "cut.dcm").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(SonoguideError, match=r"cannot read .*cut\.dcm: \w"):
        list(read_frames(tmp_path / "cut.dcm"))


def test_a_volume_is_sent_to_import(shared_data):
    with pytest.raises(SonoguideError, match="sonoguide import"):
        next(read_frames(shared_data / "formats" / "SpinePhantomFreehandReconstructed.mha"))
