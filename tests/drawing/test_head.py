import numpy as np
import pytest

import sonoguide as sg
from sonoguide.drawing.figure import head_figure
from sonoguide.drawing.head import draw_planes_in_head
from sonoguide.drawing.palette import ACCENT, PROBE, TARGET
from sonoguide.files import SonoguideError
from sonoguide.geometry import move_from_vector, scaled, standard_plane

TV = standard_plane("tv")


def rows_of(picture, colour):
    return np.nonzero((picture == colour).all(axis=2))[0]


def test_a_higher_plane_is_drawn_above_the_target():
    picture = draw_planes_in_head(move_from_vector((0, 0, 15, 0, 0, 0)) @ TV, target=TV)
    assert picture.shape == (400, 400, 3) and picture.dtype == np.uint8
    assert rows_of(picture, PROBE).mean() < rows_of(picture, TARGET).mean() - 30


def test_a_head_of_any_size_fills_the_picture():
    tc = standard_plane("tc")
    assert np.array_equal(draw_planes_in_head(scaled(tc, 0.5), size=0.5), draw_planes_in_head(tc))


def test_arrows_point_the_way_of_the_move():
    up, down = (rows_of(draw_planes_in_head(TV, move=move_from_vector((0, 0, n, 0, 0, 0))), ACCENT) for n in (5, -5))
    assert TV[2, 2] == 1 and up.mean() < down.mean() - 5


def test_none_many_and_far_planes_leave_the_backdrop_clean():
    clean = head_figure(400).copy()
    assert (draw_planes_in_head(sg.sample_poses("sphere", 50, seed=0)) != clean).any()
    draw_planes_in_head(move_from_vector((0, 0, 1e9, 0, 0, 0)))
    assert np.array_equal(draw_planes_in_head(np.empty((0, 4, 4))), clean)


def test_a_bad_pose_is_refused():
    with pytest.raises(SonoguideError, match="rigid"):
        draw_planes_in_head(2 * TV)
