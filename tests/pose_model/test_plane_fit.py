import numpy as np
from numpy.testing import assert_allclose

import sonoguide as sg
from sonoguide.geometry import as_rigid, locating_errors, move_from_vector, transform_points
from sonoguide.pose_model.plane_fit import fit_planes

STEPS = np.linspace(-56, 56, 8)
POINTS = np.stack([*np.meshgrid(STEPS, STEPS), np.zeros((8, 8))], axis=-1).reshape(-1, 3)


def planes(count=300):
    rng = np.random.default_rng(0)
    poses = sg.sample_poses("sphere", count, rng) @ move_from_vector(rng.normal(0, 10, (count, 6)))
    scale = rng.uniform(0.5, 2, count)
    folded = transform_points(poses, POINTS * scale[:, None, None])
    folded[..., 0] = np.abs(folded[..., 0])
    return rng, poses, scale, folded


def test_exact_coordinates_give_the_pose_or_its_twin_and_the_scale():
    _, poses, scale, folded = planes()
    found, found_scale = fit_planes(POINTS, folded, np.ones_like(folded))
    assert np.max(locating_errors(found, poses)) < 0.01
    assert_allclose(found_scale, scale, rtol=1e-5)


def test_cells_of_little_weight_do_not_spoil_the_fit():
    rng, poses, _, folded = planes()
    spread = np.where(rng.random(folded.shape) < 0.4, 30, 0.5)
    found, _ = fit_planes(POINTS, folded + rng.normal(0, spread), spread**-2)
    errors = locating_errors(found, poses)
    assert np.percentile(errors.centre_mm, 95) < 0.5 and np.percentile(errors.geodesic_deg, 95) < 0.5


def test_nonsense_still_gives_rigid_poses():
    folded = np.random.default_rng(0).normal(0, 20, (200, 64, 3))
    folded[0] = 0
    found, scale = fit_planes(POINTS, folded, np.ones_like(folded))
    as_rigid(found)
    assert (scale > 0).all()
