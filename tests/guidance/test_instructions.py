from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from sonoguide.geometry import invert, limit_step, move_from_vector, plane_errors, rigid, vector_from_move
from sonoguide.guidance.instructions import HOLD_S, Instructor, Motion, Status

FACE_MM = 60
FRAME_S = 1 / 30


def advice(remaining, **changes):
    step = move_from_vector(limit_step(vector_from_move(remaining)))
    fields = {"remaining": remaining, "move": step, "arrived": False, "is_brain": True, "confidence": 0.9}
    return SimpleNamespace(**fields | changes)


def made_at_face(motion, amount):
    lift = rigid(np.eye(3), (0, -FACE_MM, 0))
    return lift @ move_from_vector(np.eye(6)[motion.axis] * motion.sign * amount) @ invert(lift)


def watch(advices):
    instructor = Instructor(FACE_MM)
    return [instructor.update(each, frame * FRAME_S) for frame, each in enumerate(advices)]


@pytest.mark.parametrize("motion", Motion)
def test_each_motion_is_named_with_its_amount(motion):
    (shown,) = watch([advice(made_at_face(motion, 9))])
    assert (shown.text, shown.amount) == (motion.words, 9)


@pytest.mark.parametrize(
    ("motion", "column", "direction"),
    [
        (Motion.ROCK_LEFT, 1, (-1, 0, 0)),  # the beam swings to the picture's left
        (Motion.FAN_AWAY, 1, (0, 0, 1)),
        (Motion.ROTATE_CLOCKWISE, 0, (0, 0, -1)),  # seen from above, the probe's right end comes towards you
    ],
)
def test_words_mean_what_a_person_would_think(motion, column, direction):
    assert made_at_face(motion, 90)[:3, column] == pytest.approx(direction, abs=1e-9)


def test_two_motions_of_nearly_equal_worth_do_not_flicker():
    noise = np.random.default_rng(0).normal(0, 2, (300, 6)) * (0, 0, 1, 0, 1, 0)
    shown = watch(advice(move_from_vector(jitter + np.array([0, 0, 8, 0, 8, 0]))) for jitter in noise)
    assert len({each.text for each in shown}) == 1


def test_even_wild_advice_leaves_time_to_read():
    wild = np.repeat(np.random.default_rng(0).normal(0, 15, (40, 6)), 15, axis=0)
    shown = watch(advice(move_from_vector(vector)) for vector in wild)
    changes_s = [FRAME_S * frame for frame, (a, b) in enumerate(pairwise(shown)) if a.text != b.text]
    assert len(changes_s) > 5
    assert np.diff(changes_s).min() >= HOLD_S - 1e-6


def test_one_bad_frame_changes_nothing_but_a_lost_head_is_told():
    good, lost = advice(made_at_face(Motion.SLIDE_AWAY, 8)), advice(np.eye(4), is_brain=False, confidence=0)
    shown = watch([good] * 40 + [lost] + [good] * 40 + [lost] * 20)
    assert {each.text for each in shown[:81]} == {"Slide away from you"}
    assert (shown[-1].text, shown[-1].status) == ("No brain in view", Status.NO_BRAIN)
    assert shown[-1].closeness < 0.02


def test_an_unsure_guide_says_so():
    (shown,) = watch([advice(made_at_face(Motion.SLIDE_AWAY, 8), confidence=0.1)])
    assert shown.motion is Motion.SLIDE_AWAY
    assert "unsure" in shown.note


def test_arrival_is_the_guides_word_and_survives_a_tremor():
    near, far = made_at_face(Motion.SLIDE_AWAY, 0.7), made_at_face(Motion.SLIDE_AWAY, 4)
    shown = watch(
        [advice(np.eye(4))] * 30 + [advice(np.eye(4), arrived=True)] * 30 + [advice(near)] * 60 + [advice(far)] * 30
    )
    assert [shown[frame].status is Status.ARRIVED for frame in (29, 59, 119, 149)] == [False, True, True, False]


def test_a_look_past_the_plane_is_asked_for_only_once_near_it():
    past = made_at_face(Motion.SLIDE_AWAY, 5)
    far, near = (advice(made_at_face(Motion.SLIDE_TOWARDS, mm), move=past) for mm in (9, 1))
    shown = watch([far] * 30 + [near] * 30 + [far] * 30)
    assert [shown[frame].motion for frame in (29, 59, 89)] == [Motion.SLIDE_TOWARDS, *[Motion.SLIDE_AWAY] * 2]
    assert shown[-1].status is Status.CHECKING


@pytest.mark.parametrize("start", [(0, 0, 0, 35, 0, 0), (12, 0, -8, -25, 30, 20), (-10, 0, 10, 10, -40, -25)])
def test_following_the_words_reaches_the_plane_with_the_head_in_view(start):
    pose, instructor = move_from_vector(start), Instructor(FACE_MM)
    for frame in range(1500):
        shown = instructor.update(advice(invert(pose)), frame * FRAME_S)
        if shown.motion is None and plane_errors(pose, np.eye(4)).on_target:
            return
        if shown.motion:
            pose = pose @ made_at_face(shown.motion, min(2 * shown.amount + 0.5, 12) * FRAME_S)
        assert plane_errors(pose, np.eye(4)).offset_mm < 16
    pytest.fail("never arrived")


def test_one_frame_in_which_the_policy_stops_is_an_arrival():
    near = made_at_face(Motion.SLIDE_AWAY, 0.8)
    assert watch([advice(near)] * 60)[-1].status is Status.GUIDING
    assert watch([advice(near)] * 30 + [advice(near, arrived=True)] + [advice(near)] * 30)[-1].status is Status.ARRIVED


def test_a_policy_that_never_stops_looking_is_overruled():
    away = made_at_face(Motion.SLIDE_AWAY, 3)
    look_and_return = [advice(np.eye(4), move=away)] * 40 + [advice(invert(away))] * 40
    shown = watch(look_and_return * 20)
    assert [shown[80 * look + 39].status for look in (0, 5, 19)] == [Status.CHECKING, Status.CHECKING, Status.ARRIVED]
