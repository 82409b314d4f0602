import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

import sonoguide as sg
from sonoguide.geometry import as_rigid, geodesic_deg, standard_plane, tilt_deg

TV = standard_plane("tv")


def assert_uniform(values, low, high):
    assert low - 1e-9 <= values.min() and values.max() <= high + 1e-9
    assert kstest(values, "uniform", (low, high - low)).pvalue > 0.001


@pytest.mark.parametrize(("name", "turn_deg", "shift_mm"), [("near", 20, 10), ("wide", 45, 20)])
def test_ranges_about_tv(name, turn_deg, shift_mm):
    poses = as_rigid(sg.sample_poses(name, 2000, seed=0, size=0.8))
    assert_uniform(geodesic_deg(poses, TV), 0, turn_deg)
    assert_uniform(np.linalg.norm(poses[:, :3, 3], axis=1), 0, 0.8 * shift_mm)
    assert_array_equal(poses, sg.sample_poses(name, 2000, seed=0, size=0.8))


def test_axial():
    poses = as_rigid(sg.sample_poses("axial", 2000, seed=0))
    assert 13 < tilt_deg(poses, TV).max() < 14.2
    assert_uniform(poses[:, 2, 3], -17, 17)
    assert_uniform(poses[:, 0, 3], -1, 1)
    assert geodesic_deg(poses, TV).mean() == pytest.approx(90, abs=4)


def test_sphere():
    poses = as_rigid(sg.sample_poses("sphere", 2000, seed=0))
    along = np.vecdot(poses[:, :3, 3], poses[:, :3, 2])
    assert_uniform(along, -17, 17)
    assert_uniform(poses[:, 0, 2], -1, 1)
    assert_allclose(poses[:, :3, 3], along[:, None] * poses[:, :3, 2])


def test_an_unknown_range_lists_the_known_ones():
    with pytest.raises(sg.SonoguideError, match="near, wide"):
        sg.sample_poses("close", 1)
