import numpy as np
import pytest

from sonoguide.drawing.overlays import draw_move, label_structures
from sonoguide.drawing.palette import ACCENT, TARGET
from sonoguide.geometry import move_from_vector
from sonoguide.scans.phantom import Structure

BLANK = np.zeros((301, 401), np.uint8)


def marked(vector):
    return (draw_move(BLANK, move_from_vector(vector), 0.25) == ACCENT).all(axis=2)


def test_no_move_draws_nothing():
    assert not draw_move(BLANK, np.eye(4), 0.25).any()


@pytest.mark.parametrize("slide", [(3, 0), (-3, 0), (0, 3), (2, -2)])
def test_the_arrow_points_along_the_slide(slide):
    middle = np.argwhere(marked((*slide, 0, 0, 0, 0))).mean(axis=0)[::-1] - (200, 150)
    assert middle / np.linalg.norm(middle) == pytest.approx(slide / np.linalg.norm(slide), abs=0.08)


def test_a_tilt_sends_one_edge_away_and_brings_the_other_nearer():
    tilted = draw_move(BLANK, move_from_vector((0, 0, 0, 8, 0, 0)), 0.25)  # about u, so the bottom goes along +n
    mm = 0.43 * 301 * 0.25 * np.sin(np.radians(8))
    away, nearer = (draw_move(BLANK, move_from_vector((0, 0, n, 0, 0, 0)), 0.25) for n in (mm, -mm))
    assert np.array_equal(tilted[250:], away[250:]) and np.array_equal(tilted[:50], nearer[:50])
    assert not np.array_equal(away, nearer) and not tilted[50:250].any()


def test_only_structures_in_view_are_labelled():
    codes = BLANK.copy()
    codes[140:161, 90:111] = Structure.CSP
    assert tuple(label_structures(BLANK, codes, [Structure.CSP, Structure.ORBIT])[150, 100]) == TARGET
    assert not label_structures(BLANK, codes, [Structure.ORBIT]).any()
