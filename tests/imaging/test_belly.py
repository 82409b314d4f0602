import numpy as np

import sonoguide as sg
from sonoguide.geometry import geodesic_deg, invert, limit_step, move_from_vector
from sonoguide.imaging import belly


def random_grips(count=200):
    low, high = np.maximum(belly.GRIP_LOW, -179), np.minimum(belly.GRIP_HIGH, 179)
    return np.random.default_rng(0).uniform(low, high, (count, 6))


def test_a_grip_is_recovered_from_its_pose():
    grips = random_grips()
    np.testing.assert_allclose(belly.grip_for(belly.probe_pose(grips, 60.0), 60.0), grips, atol=1e-8)


def test_each_control_moves_an_upright_probe_along_its_own_axis():
    at_face = belly.probe_pose(0.01 * np.eye(6), 0.0)
    np.testing.assert_allclose(at_face, move_from_vector(0.01 * np.eye(6)), atol=1e-4)


def test_the_face_is_as_far_under_the_skin_as_it_is_pressed():
    grips = random_grips()
    from_centre_mm = np.linalg.norm(belly.probe_pose(grips, 0.0)[:, :3, 3] - belly.BELLY_CENTRE_MM, axis=1)
    np.testing.assert_allclose(belly.BELLY_RADIUS_MM - from_centre_mm, grips[:, belly.PRESS])


def test_a_probe_pushed_against_its_limits_stays_within_them_and_within_a_step():
    face_mm = np.full(200, 70.0)
    poses = belly.probe_pose(random_grips(), face_mm)
    moves = move_from_vector(limit_step(np.random.default_rng(1).normal(size=(200, 6)) * 20))
    for _ in range(12):
        before, poses = poses, belly.step_probe(poses, moves, face_mm)
        grips = belly.grip_for(poses, face_mm)
        np.testing.assert_allclose(belly.within_limits(grips), grips, atol=1e-6)
        assert np.linalg.norm(poses[:, :3, 3] - before[:, :3, 3], axis=1).max() <= 5 + 1e-6
        assert geodesic_deg(poses, before).max() <= 10 + 1e-6
    assert not np.allclose(poses, before @ moves)


def test_every_placed_target_can_be_reached_with_full_contact():
    targets = sg.sample_poses("sphere", 200, seed=0)
    head_from_belly, face_mm = belly.place_fetus(targets, np.random.default_rng(0))
    grips = belly.grip_for(invert(head_from_belly) @ targets, face_mm)
    assert np.array_equal(belly.within_limits(grips), grips)
    assert (belly.contact(grips) == 1).all()


def test_setting_down_keeps_the_plane_and_rests_on_the_skin():
    lifted = belly.probe_pose(np.array([10.0, -30, 5, 15, 40, -10]), 60.0)
    down = belly.set_down(lifted, 60.0)
    np.testing.assert_allclose(down[:3, :3], lifted[:3, :3], atol=1e-9)
    np.testing.assert_allclose((invert(lifted) @ down)[[0, 2], 3], 0, atol=1e-9)
    assert np.isclose(belly.grip_for(down, 60.0)[belly.PRESS], belly.RESTING_PRESS_MM)


def test_leaning_loses_contact_and_pressing_mends_it():
    upright, leaning, pressed, lifted = belly.contact(
        np.array([[0, 3, 0, 0, 0, 0], [0, 3, 0, 0, 0, 30], [0, 8, 0, 0, 0, 30], [0, -2, 0, 0, 0, 0]])
    )
    assert 0 == lifted < leaning < upright == pressed == 1
