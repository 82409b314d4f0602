"""These use the shipped model on a scan that it was trained on. benchmarks/align.py scores unseen ones."""

import numpy as np
import pytest

import sonoguide as sg
from sonoguide import geometry as geo
from sonoguide.pose_model.align import NoHeadError, align
from sonoguide.pose_model.align_midline import onto_midline
from sonoguide.scans.volumes import Volume


@pytest.fixture(scope="module")
def model():
    return sg.PoseModel.load()


def test_a_small_head_in_the_corner_of_a_fine_mirrored_volume(shared_data, model):
    scan = sg.Scan.load(shared_data / "scans" / "21w.nii.gz")
    fine = np.pad(scan.voxels.repeat(2, axis=2), [(0, 90), (0, 60), (0, 150)]).transpose(2, 0, 1)
    voxel_from_fine = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [0.5, 0, 0, -0.25], [0, 0, 0, 1]])
    world_from_head = geo.move_from_vector([300, -40, 15, 100, -70, 120])
    found = align(
        Volume(fine, world_from_head @ np.diag([-0.7, 0.7, 0.7, 1]) @ scan.head_from_voxel @ voxel_from_fine), model
    )
    assert np.linalg.norm(found.world_from_head[:3, 3] - world_from_head[:3, 3]) < 2 * 0.7
    assert geo.geodesic_deg(geo.as_rigid(found.world_from_head), world_from_head) < 5
    assert found.size == pytest.approx(0.7 * scan.size, rel=0.04)
    assert found.inside > 0.99


@pytest.mark.parametrize("content", ["blank", "noise", "shell"])
def test_a_volume_without_a_brain_is_refused(model, content):
    noise = np.random.default_rng(0).integers(0, 60, (100, 100, 100))
    radius = np.linalg.norm((np.indices(noise.shape).T - 49.5) / (30, 42, 29), axis=-1)
    voxels = {"blank": 0 * noise, "noise": 4 * noise, "shell": noise + 190 * (np.abs(radius - 1) < 0.05)}[content]
    with pytest.raises(NoHeadError):
        align(Volume(voxels.astype(np.uint8), np.eye(4)), model)


@pytest.mark.parametrize("scan", ["phantom", "real_scan"])
def test_symmetry_mends_roll_yaw_and_x_and_leaves_the_rest(request, scan):
    scan = request.getfixturevalue(scan)
    settled = onto_midline(scan, geo.move_from_vector([1.5, 1, -1, 3, -6, 7]), scan.size)
    assert geo.vector_from_move(settled) == pytest.approx([0, 1, -1, 3, 0, 0], abs=1.2)


def test_a_frame_is_left_alone_where_nothing_is_symmetric():
    noise = np.random.default_rng(0).integers(0, 255, (100, 100, 100), np.uint8)
    start = geo.move_from_vector([50, 50, 50, 0, 30, 0])
    assert np.array_equal(onto_midline(sg.Scan(noise, np.eye(4)), start, 1.0), start)
