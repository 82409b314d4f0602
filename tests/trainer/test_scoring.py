import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoguide.geometry import facing_other_way, move_from_vector, rigid, rotation_from_vector, standard_plane, twin
from sonoguide.trainer.scoring import PASS_POINTS, faults, score

TV = standard_plane("tv")
EVERY_WAY = [TV, twin(TV), facing_other_way(TV), twin(facing_other_way(TV))]


@pytest.mark.parametrize("pose", EVERY_WAY)
def test_the_ideal_picture_scores_100_facing_either_way(pose):
    assert (score(pose, TV).points, faults(pose, TV)) == (100, [])


@given(st.lists(st.floats(-1, 1), min_size=6, max_size=6), st.floats(0, 3))
def test_points_faults_and_verdict_agree(vector, reach):
    pose = TV @ move_from_vector(reach * np.array(vector) * (10, 10, 2, 5, 5, 15))
    result = score(pose, TV)
    assert result.passed == (result.points >= PASS_POINTS) == (not faults(pose, TV))
    assert 0 <= result.points <= 100


def test_points_fall_with_distance():
    points = [score(TV @ move_from_vector([0, 0, mm, 0, 0, 0]), TV).points for mm in (0, 1, 1.9, 2.1, 5, 15)]
    assert (np.diff(points) < 0).all()


@pytest.mark.parametrize("target", EVERY_WAY)
@pytest.mark.parametrize(
    ("turn_deg", "shift_mm", "words"),
    [
        ((0, 0, 0), (0, 0, 4), "4.0 mm too high"),
        ((0, 0, 0), (0, 0, -4), "4.0 mm too low"),
        ((10, 0, 0), (0, 0, 0), "too low at the back of the head. Rotate"),  # as from TV towards TC
        ((-10, 0, 0), (0, 0, 0), "too high at the back of the head. Rotate"),
        ((0, 10, 0), (0, 0, 0), "from side to side. Slide and fan"),
        ((0, 0, 20), (0, 0, 0), "midline was 20° from level"),
        ((0, 0, 0), (0, 14, 0), "centre was 14 mm"),
    ],
)
def test_each_fault_is_named_alone_however_the_fetus_lies(target, turn_deg, shift_mm, words):
    (fault,) = faults(rigid(rotation_from_vector(turn_deg), shift_mm) @ target, target)
    assert words in fault


def test_the_cure_leads_to_the_plane():
    assert "Slide towards you" in faults(TV @ move_from_vector([0, 0, 4, 0, 0, 0]), TV)[0]
    assert "Slide left" in faults(TV @ move_from_vector([14, 0, 0, 0, 0, 0]), TV)[0]
