import shutil

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import EnhancedUSVolumeStorage, RLELossless

from sonoguide import SonoguideError
from sonoguide.geometry import rigid, rotation_from_vector
from sonoguide.scans.nifti import read_nifti
from sonoguide.scans.volumes import read_volume

VOXELS = np.random.default_rng(0).integers(0, 256, (7, 6, 5), np.uint8)
VOXELS[0, 0, :2] = 0, 255
SPACING = np.array([0.4, 0.6, 0.9])
RAS = rigid(rotation_from_vector([20, -35, 50]) * SPACING, (10, -20, 30))  # oblique, with unequal spacing
LPS = np.diag([-1, -1, 1, 1]) @ RAS
DIRECTIONS = LPS[:3, :3] / SPACING


def assert_is_the_volume(volume, world_from_voxel=RAS):
    assert np.array_equal(volume.voxels, VOXELS)
    assert np.allclose(volume.world_from_voxel, world_from_voxel, atol=1e-3)


def itk_image(values=VOXELS, signs=(1, 1, 1)):
    image = sitk.GetImageFromArray(values.swapaxes(0, 2), isVector=values.ndim == 4)
    image.SetSpacing(SPACING)
    image.SetDirection((DIRECTIONS * signs).ravel())
    image.SetOrigin(LPS[:3, 3])
    return image


def dataset(**values):
    made = Dataset()
    made.update(values)
    return made


def write_dicom(path, pixels, photometric="MONOCHROME2", **values):
    made = dataset(SOPClassUID=EnhancedUSVolumeStorage, PatientName="Doe^Jane", **values)
    made.set_pixel_data(np.ascontiguousarray(pixels), photometric, 8 * pixels.itemsize)
    made.save_as(path, enforce_file_format=True)
    return path


def position(k, shear=0.0):
    return (LPS[:3] @ (shear * k, 0, k, 1)).round(5).tolist()


ORIENTATION = DIRECTIONS[:, :2].T.round(7).ravel().tolist()


def write_series(folder, depths=range(5), uid="1.2.3", shear=0.0, voxels=VOXELS, **values):
    """Slices whose names and instance numbers run against their positions."""
    folder.mkdir(exist_ok=True)
    values = {"ImageOrientationPatient": ORIENTATION, "PixelSpacing": [0.6, 0.4], "SliceThickness": 3} | values
    for k, depth in enumerate(depths):
        placed = {"SeriesInstanceUID": uid, "InstanceNumber": 9 - k, "ImagePositionPatient": position(depth, shear)}
        write_dicom(folder / f"{uid}-{9 - k}", voxels[..., k].T, **placed, **values)
    return folder


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr"])
@pytest.mark.parametrize("handedness", [1, -1])
def test_each_format_keeps_its_world_coordinates(tmp_path, suffix, handedness):
    path = tmp_path / f"胎児 скан é{suffix}"
    sitk.WriteImage(itk_image(signs=(1, handedness, 1)), path)
    assert_is_the_volume(read_volume(path), RAS * (1, handedness, 1, 1))


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize(
    "image",
    [
        itk_image(VOXELS.astype(np.int16) * 4 - 1000),
        itk_image(VOXELS.astype(np.uint64) * 257),
        itk_image(VOXELS / 255),
        itk_image(np.stack([VOXELS, VOXELS // 2, VOXELS // 3], axis=-1)),
        sitk.JoinSeries([itk_image()]),
    ],
    ids=["int16", "uint64", "float", "tinted", "trailing axis"],
)
def test_data_types_and_a_trailing_axis(tmp_path, suffix, image):
    sitk.WriteImage(image, tmp_path / f"a{suffix}")
    assert_is_the_volume(read_volume(tmp_path / f"a{suffix}"))


def test_an_oblique_nrrd_in_ras(tmp_path):
    vectors = [f"({','.join(map(str, column))})" for column in RAS[:3].T]
    header = (
        "NRRD0004\ntype: uint8\ndimension: 3\nspace: right-anterior-superior\nsizes: 7 6 5\nencoding: raw\n"
        f"space directions: {' '.join(vectors[:3])}\nspace origin: {vectors[3]}\n\n"
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + VOXELS.tobytes("F"))
    assert_is_the_volume(read_volume(tmp_path / "a.nrrd"))


def test_a_nifti_off_square_whose_pixdim_disagrees_follows_its_sform(tmp_path):
    sheared = RAS @ rigid([[1, 0.02, 0], [0, 1, 0], [0, 0, 1]], (0, 0, 0))
    image = nibabel.Nifti1Image(VOXELS[..., None], sheared)
    image.header["pixdim"][1:4] = 1
    nibabel.save(image, tmp_path / "a.nii")
    volume = read_volume(tmp_path / "a.nii")
    assert_is_the_volume(volume, sheared)
    volume.save(tmp_path / "b.nii.gz")
    assert np.allclose(read_nifti(tmp_path / "b.nii.gz")[1], sheared, atol=1e-5)


def test_a_saved_volume_lies_in_the_same_place_for_itk(tmp_path):
    read_volume(write_series(tmp_path / "series")).save(tmp_path / "a.nii.gz")
    image = sitk.ReadImage(tmp_path / "a.nii.gz")
    assert image.TransformIndexToPhysicalPoint((3, 2, 4)) == pytest.approx(LPS[:3] @ (3, 2, 4, 1), abs=1e-3)


def test_the_voxel_size_can_be_replaced(tmp_path):
    sitk.WriteImage(itk_image(), tmp_path / "a.mha")
    assert_is_the_volume(read_volume(tmp_path / "a.mha", voxel_mm=SPACING * 2), RAS * (2, 2, 2, 1))
    assert read_volume(tmp_path / "a.mha", voxel_mm=[0.5]).voxel_mm == pytest.approx([0.5] * 3)


def test_a_series_among_the_clutter_of_an_export(tmp_path):
    folder = write_series(tmp_path / "серия")
    shutil.copy(folder / "1.2.3-7", folder / "1.2.3-7 (copy)")
    (folder / "._1.2.3-7.dcm").write_bytes(b"\0\5\26\7")
    (folder / "notes.txt").write_text("scanned on Monday")
    write_dicom(folder / "snapshot.dcm", VOXELS[0], SeriesInstanceUID="1.9")
    assert_is_the_volume(read_volume(tmp_path))


def test_a_sheared_series(tmp_path):
    shear = rigid([[1, 0, 0.5], [0, 1, 0], [0, 0, 1]], (0, 0, 0))
    assert_is_the_volume(read_volume(write_series(tmp_path, shear=0.5)), RAS @ shear)


def test_inverted_and_rescaled_series(tmp_path):
    assert_is_the_volume(read_volume(write_series(tmp_path / "a", voxels=255 - VOXELS, photometric="MONOCHROME1")))
    stored = VOXELS.astype(np.int16) * -2 + 100
    assert_is_the_volume(
        read_volume(write_series(tmp_path / "b", voxels=stored, RescaleSlope=-0.5, RescaleIntercept=50))
    )


@pytest.mark.parametrize("form", ["RLE", "no file header"])
def test_other_encodings_of_a_series(tmp_path, form):
    for file in list(write_series(tmp_path).iterdir()):
        stored = pydicom.dcmread(file)
        if form == "RLE":
            stored.compress(RLELossless)
        else:
            stored.file_meta.clear()
            stored.preamble = None
        file.unlink()
        stored.save_as(f"{file}.dcm", implicit_vr=form != "RLE", little_endian=True)
    assert_is_the_volume(read_volume(tmp_path))


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    write_series(write_series(tmp_path, range(3), uid="1.1"), uid="1.2")
    with pytest.raises(SonoguideError, match=r"2 series; choose one with --series N \(1: 3 frames.*2: 5 frames"):
        read_volume(tmp_path)
    assert_is_the_volume(read_volume(tmp_path, series=2))


@pytest.mark.parametrize(
    ("depths", "message"),
    [
        ([0, 1, 2, 5, 6], "missing 2 of its slices, the first after slice 3"),
        ([0, 1, 2, 3.4, 4.8], "unevenly spaced"),
        ([0, 1, 1, 2, 2], "several slices at one position"),
        ([0, 0, 0], "is a clip"),
        ([0], "one 2D image"),
    ],
)
def test_a_series_that_is_not_one_even_stack(tmp_path, depths, message):
    with pytest.raises(SonoguideError, match=message):
        read_volume(write_series(tmp_path, depths))


@pytest.mark.parametrize("space", ["Patient", "Volume"])
def test_an_enhanced_multi_frame_file(tmp_path, space):
    macro = "" if space == "Patient" else space
    shared = {
        "PixelMeasuresSequence": [dataset(PixelSpacing=[0.6, 0.4])],
        f"PlaneOrientation{macro}Sequence": [dataset(**{f"ImageOrientation{space}": ORIENTATION})],
    }
    frames = [{f"PlanePosition{macro}Sequence": [dataset(**{f"ImagePosition{space}": position(k)})]} for k in range(5)]
    write_dicom(
        tmp_path / "a.dcm",
        VOXELS.T[::-1],
        SharedFunctionalGroupsSequence=[dataset(**shared)],
        PerFrameFunctionalGroupsSequence=[dataset(**frame) for frame in frames[::-1]],
    )
    assert_is_the_volume(read_volume(tmp_path / "a.dcm"))


def test_a_multi_frame_file_written_by_itk(tmp_path):
    sitk.WriteImage(itk_image(), tmp_path / "a.dcm")
    assert_is_the_volume(read_volume(tmp_path / "a.dcm"))


def test_pixel_size_comes_from_the_ultrasound_region_in_centimetres(tmp_path):
    region = dataset(PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3, PhysicalDeltaX=0.04, PhysicalDeltaY=0.06)
    waveform = dataset(PhysicalUnitsXDirection=4, PhysicalUnitsYDirection=0, PhysicalDeltaX=9, PhysicalDeltaY=9)
    write_dicom(tmp_path / "a.dcm", VOXELS.T, SequenceOfUltrasoundRegions=[waveform, region], SpacingBetweenSlices=0.9)
    assert_is_the_volume(read_volume(tmp_path / "a.dcm"), np.diag([-0.4, -0.6, 0.9, 1]))


def test_an_uncalibrated_stack_needs_its_voxel_size(tmp_path):
    write_dicom(tmp_path / "a.dcm", VOXELS.T)
    with pytest.raises(SonoguideError, match="--voxel-mm"):
        read_volume(tmp_path / "a.dcm")
    assert_is_the_volume(read_volume(tmp_path / "a.dcm", voxel_mm=SPACING), np.diag([-0.4, -0.6, 0.9, 1]))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("NwirePhantomFreehand.igs.nrrd", "is a clip"),
        ("NwirePhantomFreehandCropped.igs.mha", "is a clip"),
        ("examples_ybr_color.dcm", "is a clip"),
        ("OBXXXX1A_rle_2frame.dcm", "clip"),
        ("OBXXXX1A.dcm", "one 2D image"),
        ("JPGLosslessP14SV1_1s_1f_8b.dcm", "one 2D image"),
        ("../scans/21w_dicom.zip", "unpack it"),
        ("expected.csv", "is not NIfTI, NRRD, MetaImage or DICOM"),
        ("../hc18", "no DICOM images"),
        ("absent.nii", "no such file"),
    ],
)
def test_real_files_that_are_not_volumes(shared_data, name, message):
    with pytest.raises(SonoguideError, match=message):
        read_volume(shared_data / "formats" / name)


def test_lossless_jpeg_slices(tmp_path, shared_data):
    source = shared_data / "formats" / "JPGLosslessP14SV1_1s_1f_8b.dcm"
    for k in range(2):
        stored = pydicom.dcmread(source)
        stored.ImagePositionPatient = [0, 0, k / 2]
        stored.save_as(tmp_path / f"{k}.dcm")
    volume = read_volume(tmp_path)
    assert volume.voxel_mm == pytest.approx([0.254767, 0.254767, 0.5], abs=1e-5)
    assert np.array_equal(volume.voxels[..., 1].T, sitk.GetArrayFromImage(sitk.ReadImage(source))[0])


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".dcm"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept", [0, 0.002, 0.8])
def test_a_file_cut_short_is_refused_in_one_line(tmp_path, suffix, compressed, kept):
    path = tmp_path / f"a{suffix}"
    values = np.random.default_rng(0).integers(0, 256, (30, 30, 30), np.uint8)
    sitk.WriteImage(itk_image(values), path, useCompression=compressed)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(SonoguideError, match=r"^cannot read [^\n]*again$"):
        read_volume(path)


def test_a_volume_past_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.nrrd").write_text("NRRD0004\ntype: uint8\ndimension: 3\nsizes: 900 900 900\nencoding: raw\n\n")
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 900 900 900\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    header = nibabel.Nifti1Header()
    header.set_data_shape((900, 900, 900))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    stored = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", VOXELS))
    stored.Rows = stored.Columns = stored.NumberOfFrames = 900
    stored.save_as(tmp_path / "a.dcm")
    for path in tmp_path.iterdir():
        with pytest.raises(SonoguideError, match="900 x 900 x 900 voxels; the limit"):
            read_volume(path)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_a_series_of_volumes_is_refused(tmp_path, suffix):
    sitk.WriteImage(sitk.JoinSeries([itk_image()] * 3), tmp_path / f"a{suffix}")
    with pytest.raises(SonoguideError, match="not one 3D volume"):
        read_volume(tmp_path / f"a{suffix}")
