import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from sonoguide import geometry as g
from sonoguide.files import SonoguideError

vectors = st.lists(st.floats(-100, 100), min_size=6, max_size=6).map(np.array)
poses = vectors.map(g.move_from_vector)
TV = g.standard_plane("tv")


@given(vectors)
def test_rotation_vectors_agree_with_scipy_and_come_back(vector):
    move = g.move_from_vector(vector)
    assert_allclose(move[:3, :3], Rotation.from_rotvec(vector[3:], degrees=True).as_matrix(), atol=1e-12)
    assert_allclose(g.vector_from_move(move), vector, atol=1e-9)
    assert_allclose(g.geodesic_deg(move, np.eye(4)), np.linalg.norm(vector[3:]), atol=1e-6)


def test_a_half_turn_keeps_its_axis():
    assert_allclose(np.abs(g.vector_from_rotation(np.diag([-1.0, 1, -1]))), [0, 180, 0])


@given(poses)
def test_a_twin_is_rigid_and_shows_the_mirrored_points(pose):
    points = np.array([[3.0, 4, 0], [-20, 9, 0]])
    twin = g.as_rigid(g.twin(pose))
    assert_allclose(g.transform_points(twin, points), g.transform_points(pose, points) * (-1, 1, 1))
    assert_allclose(g.locating_errors(twin, pose)[1:2], 0, atol=1e-5)
    assert_allclose(g.invert(pose) @ pose, np.eye(4), atol=1e-9)


def test_the_standard_planes_are_where_the_manual_says():
    assert_allclose(TV[:3].T, [[0, -1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]], atol=1e-12)
    tc = g.standard_plane("tc", size=0.8)
    assert_allclose(tc[:3, 3], (0, 0, -6))
    assert_allclose(g.tilt_deg(tc, TV), 23)
    assert tc[2, 0] < 0, "it dips towards the back of the head"


@pytest.mark.parametrize(
    ("move", "errors", "on_target"),
    [
        ((6, 7.9, 1.9, 0, 0, 0), (1.9, 0, np.hypot(6, 7.9), 0), True),
        ((0, 0, 2.1, 0, 0, 0), (2.1, 0, 0, 0), False),
        ((0, 0, 0, 5.1, 0, 0), (0, 5.1, 0, 0), False),
        ((0, 0, 0, 0, 0, 16), (0, 0, 0, 16), False),
        ((0, 0, 0, 0, 0, 170), (0, 0, 0, 10), True),
        ((0, 0, 0, 0, 180, 0), (0, 0, 0, 0), True),
    ],
)
def test_plane_errors(move, errors, on_target):
    found = g.plane_errors(TV @ g.move_from_vector(move), TV)
    assert_allclose(found, errors, atol=1e-5)
    assert found.on_target == on_target


@given(poses)
def test_the_move_to_a_plane_ends_on_it_by_the_short_way(pose):
    move = g.as_rigid(g.move_to_plane(pose, TV))
    assert_allclose(g.plane_errors(pose @ move, TV), 0, atol=1e-4)
    assert g.geodesic_deg(move, np.eye(4)) <= 120 + 1e-6


@given(poses, st.floats(0.5, 2))
def test_fit_rigid_recovers_a_transform_and_scale_from_flat_points(pose, scale):
    points = np.random.default_rng(0).normal(size=(9, 3)) * (1, 1, 0)
    found, found_scale = g.fit_rigid(points, g.transform_points(pose, scale * points))
    assert_allclose(found, pose, atol=1e-8)
    assert_allclose(found_scale, scale)


def test_a_step_is_limited_in_length_and_keeps_its_direction():
    assert_allclose(g.limit_step(np.array([6.0, 8, 0, 0, 3, 4])), [3, 4, 0, 0, 3, 4])
    assert_allclose(g.limit_step(np.array([1.0, 0, 0, 0, 30, 40])), [1, 0, 0, 0, 6, 8])


@pytest.mark.parametrize(
    "matrix", [np.eye(3), np.diag([2, 1, 1, 1]), np.diag([-1, 1, 1, 1]), np.full((4, 4), np.nan), "tv"]
)
def test_what_is_not_a_pose_is_refused(matrix):
    with pytest.raises(SonoguideError, match="the pose"):
        g.as_rigid(matrix)
