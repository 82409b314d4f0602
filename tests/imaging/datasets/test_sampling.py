import numpy as np
import pytest
from scipy.spatial import cKDTree

from sonoguide import geometry as geo
from sonoguide import sample_poses
from sonoguide.imaging.datasets.masks import yeung_masks
from sonoguide.imaging.datasets.sampling import fibonacci_normals, fibonacci_poses, mixed_poses, sweep_poses
from sonoguide.scans.phantom import Structure, slice_structures


@pytest.mark.parametrize("sampler", [mixed_poses, fibonacci_poses, sweep_poses])
def test_poses_are_rigid_and_seeded(sampler):
    poses = sampler(200, 1)
    assert geo.as_rigid(poses).shape == (200, 4, 4)
    assert np.array_equal(poses, sampler(200, 1))
    assert not np.allclose(poses, sampler(200, 2))


def test_mix_gathers_its_share_around_the_target():
    target = geo.standard_plane("tc")
    poses = mixed_poses(4000, 0, target=target, dense_share=0.3)
    near = (geo.geodesic_deg(poses, target) <= 10) & (np.linalg.norm(poses[:, :3, 3] - target[:3, 3], axis=1) <= 4)
    assert near.mean() == pytest.approx(0.3, abs=0.03)
    assert np.ptp(poses[~near, 2, 3]) > 30


def test_fibonacci_normals_are_evenly_spaced():
    normals = fibonacci_normals(200)
    nearest = cKDTree(normals).query(normals, 2)[0][:, 1]
    assert nearest.max() / nearest.min() < 1.3
    assert np.abs(normals.mean(axis=0)).max() < 0.01


def test_fibonacci_grid_visits_each_plane_once_across_calls():
    poses = np.concatenate([fibonacci_poses(250, 0, size=1.1, first=first) for first in (0, 250, 500)])
    depths_mm = np.vecdot(poses[:, :3, 3], poses[:, :3, 2])
    assert len(np.unique(np.c_[poses[:, :3, 2], depths_mm].round(5) + 0.0, axis=0)) == 750
    assert np.unique(depths_mm.round(5)) == pytest.approx(1.1 * 2.4 * np.arange(-7, 8))


def test_a_sweep_moves_far_in_small_steps():
    poses = sweep_poses(600, 0)
    assert np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).max() < 1.5
    assert geo.geodesic_deg(poses[1:], poses[:-1]).max() < 3.5
    assert geo.geodesic_deg(poses, poses[0]).max() > 20


def test_the_skull_mask_is_the_section_of_the_ellipsoid():
    poses = sample_poses("wide", 20, 0, 1.2)
    steps = (np.arange(96) - 47.5) * 1.1
    points = geo.transform_points(poses, np.stack([*np.meshgrid(steps, steps), np.zeros((96, 96))], -1).reshape(-1, 3))
    inside = np.linalg.norm((points / 1.2 - geo.SKULL_CENTRE_MM) / (geo.SKULL_RADII_MM + 3), axis=-1) <= 1
    assert np.array_equal(yeung_masks(poses, 96, 1.1, 1.2, kinds=2), inside.reshape(20, 96, 96))


def test_masks_keep_the_brain_and_nest(phantom):
    poses = sample_poses("sphere", 24, 0, phantom.size)
    none, circle, skull = (yeung_masks(poses, 128, 0.75, phantom.size, kinds=kind) for kind in range(3))
    assert none.all() and (circle >= skull).all() and skull.mean() < circle.mean() < 1
    assert skull[slice_structures(phantom, poses) == Structure.BRAIN].mean() > 0.99
