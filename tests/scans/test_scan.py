import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates

import sonoguide as sg
from sonoguide.geometry import move_from_vector, standard_plane
from sonoguide.scans.nifti import to_grey
from sonoguide.scans.sidecar import Sidecar

WORLD_FROM_VOXEL = move_from_vector([-9, -14, -8, 10, -20, 15]) @ np.diag([-0.9, 1.1, 1.3, 1])
WORLD_FROM_HEAD = move_from_vector([-16, 2, 3, 5, 10, -30])
VOXELS = np.random.default_rng(0).integers(0, 256, (22, 27, 17), np.uint8)


def reference_slices(voxels, voxel_from_head, poses, rows, cols, mm_per_pixel):
    down, across = (np.mgrid[:rows, :cols].T - ((rows - 1) / 2, (cols - 1) / 2)).T * mm_per_pixel
    in_image = np.stack([across, down, 0 * down, 1 + 0 * down], axis=1)
    return [map_coordinates(voxels, (voxel_from_head @ p @ in_image).swapaxes(0, 1)[:3], float, order=1) for p in poses]


def write_scan(folder, voxels=VOXELS, **changes):
    nibabel.save(nibabel.Nifti1Image(voxels, WORLD_FROM_VOXEL), folder / "a.b.nii.gz")
    sidecar = {"version": 1, "size": 0.9, "world_from_head": WORLD_FROM_HEAD.tolist()} | changes
    (folder / "a.b.json").write_text(json.dumps(sidecar), encoding="utf-8-sig")
    return folder / "a.b.nii.gz"


@pytest.mark.parametrize("shape", [(64, 64), (33, 50), (1, 1), (3, 1500)])
def test_an_oblique_left_handed_file_slices_as_scipy_does(tmp_path, shape):
    path, poses = write_scan(tmp_path), sg.sample_poses("sphere", 40, seed=1, size=0.4)
    voxel_from_head = np.linalg.inv(nibabel.load(path).affine) @ WORLD_FROM_HEAD
    expected = reference_slices(VOXELS, voxel_from_head, poses, *shape, 0.6)
    assert np.mean(expected) > 1
    assert_allclose(sg.Scan.load(path).slice(poses, shape, 0.6), expected, atol=0.51)


def test_a_real_scan_slices_as_scipy_does(real_scan):
    poses = sg.sample_poses("sphere", 24, seed=2)
    expected = reference_slices(real_scan.voxels, real_scan.voxel_from_head, poses, 128, 128, 0.75)
    assert_allclose(real_scan.slice(poses), expected, atol=0.51)


@pytest.mark.parametrize("shape", [(4, 4, 4), (5, 6, 2), (2, 3, 7)])
def test_the_faces_of_the_volume_are_inside_and_all_beyond_is_black(shape):
    voxels = np.random.default_rng(0).integers(1, 256, shape, np.uint8)
    scan = sg.Scan(voxels, np.eye(4))
    for k in (0, shape[2] - 1):
        pose = move_from_vector([(shape[0] - 1) / 2, (shape[1] - 1) / 2, k, 0, 0, 0])
        assert_array_equal(scan.slice(pose, (shape[1] + 2, shape[0] + 2), 1), np.pad(voxels[:, :, k].T, 1))
    assert not scan.slice(move_from_vector([1e30, -1e12, 0, 10, 20, 30])).any()


def test_a_flat_sheet_is_a_plane():
    scan, pose = sg.Scan(VOXELS, np.eye(4)), move_from_vector([11, 13, 8, 10, 20, 30])
    voxel_from_pixel = scan.voxel_from_pixel(pose, 16, 0.5)
    rows, cols = np.mgrid[:17:4, :17:4]
    knots = np.tensordot(voxel_from_pixel, [cols, rows, np.ones_like(rows)], 1)
    assert_allclose(scan.packed.slice_bent(knots[None], 4)[0], scan.slice(pose, 16, 0.5).astype(float), atol=1)


def slice_many(scan):
    return scan.slice(sg.sample_poses("near", 64, seed=0))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_slicing_works_from_threads_after_a_fork_and_after_pickling():
    scan = sg.Scan(VOXELS, WORLD_FROM_VOXEL)
    expected = slice_many(scan)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(slice_many, [scan] * 4)), [expected] * 4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(slice_many, [scan]).get(60), expected)
    assert_array_equal(slice_many(pickle.loads(pickle.dumps(scan))), expected)


@pytest.mark.parametrize(
    ("values", "grey"),
    [
        (np.int16([0, 7, 159]), [0, 7, 159]),
        (np.float32([0, 7, 159]), [0, 7, 159]),
        (np.int16([-1000, 0, 1550]), [0, 100, 255]),
        (np.float64([0, 0.2, 1, np.nan]), [0, 51, 255, 0]),
    ],
)
def test_grey_values_are_kept_or_rescaled(values, grey):
    assert to_grey(values).tolist() == grey


def test_annotated_planes_replace_the_standard_ones(tmp_path):
    own = move_from_vector([1, 2, 3, 4, 5, 6])
    scan = sg.Scan.load(write_scan(tmp_path, VOXELS[..., None], planes={"tv": own.tolist()}, weeks=21))
    assert_allclose(scan.plane("tv"), own)
    assert_allclose(scan.plane("tc"), standard_plane("tc", 0.9))
    assert (scan.name, scan.weeks) == ("a.b", 21)


def test_a_rewritten_sidecar_keeps_the_users_keys(tmp_path):
    write_scan(tmp_path, note="côté gauche")
    Sidecar.read(tmp_path / "a.b.json").write(tmp_path / "c.json")
    assert json.loads((tmp_path / "c.json").read_bytes()) == json.loads((tmp_path / "a.b.json").read_bytes())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"size": "big"}, "'size' must be a number"),
        ({"world_from_head": np.diag([-1, 1, 1, 1]).tolist()}, "must be rigid"),
        ({"planes": {"tv": [1, 2]}}, "plane 'tv'"),
        ({"voxels": np.zeros((4, 4, 4, 3), np.uint8)}, "not one 3D volume"),
    ],
)
def test_a_bad_scan_is_refused_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(sg.SonoguideError, match=cause):
        sg.Scan.load(write_scan(tmp_path, **changes))


def test_missing_unaligned_and_cut_files_are_told_apart(tmp_path):
    path = write_scan(tmp_path)
    (tmp_path / "a.b.json").unlink()
    with pytest.raises(sg.SonoguideError, match="not aligned"):
        sg.Scan.load(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(sg.SonoguideError, match="cannot read"):
        sg.Scan.load(path)
    with pytest.raises(sg.SonoguideError, match="no such scan"):
        sg.Scan.load(tmp_path / "b.nii.gz")


def test_a_huge_volume_is_refused_from_its_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(sg.SonoguideError, match="the limit is"):
        sg.Scan.load(tmp_path / "huge.nii")
