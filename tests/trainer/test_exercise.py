from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.trainer_guidance import Clock, obey
from sonoguide.geometry import invert, plane_errors, twin, vector_from_move
from sonoguide.guidance.instructions import PRESS, Motion
from sonoguide.haptics.simulated.stepped import stepped_session
from sonoguide.imaging import belly
from sonoguide.pose_model.model import Located
from sonoguide.scans.phantom import Structure, slice_structures
from sonoguide.trainer.case import Case
from sonoguide.trainer.device import Device
from sonoguide.trainer.exercise import HINT_S, Exercise
from sonoguide.trainer.levels import DIFFICULTIES
from sonoguide.trainer.records import Task
from sonoguide.trainer.replay import Replay
from sonoguide.trainer.structure_names import structure_names

SLIDE = np.array([3.0, 0, 4, 0, 0, 0])


@pytest.fixture
def start(phantom, records):
    """Exercises whose pose model is exact but, like the real one, cannot tell the twins apart."""

    def started(level="full", plane="tv", difficulty="medium", seed=0):
        def locate(*_):
            pose = twin(exercise.pose, exercise.pose[0, 1] < 0)
            return Located(pose[None], np.array([phantom.size]), np.array([0.8]), np.array([3.0]), np.array([True]))

        clock, task = Clock(), Task("Ada", "phantom:22:0", "Phantom", plane, level, difficulty)
        exercise = Exercise(task, phantom, SimpleNamespace(locate=locate), records, seed, clock)
        return exercise, clock

    return started


def cases(phantom, difficulty, count=40):
    rng = np.random.default_rng(0)
    return [Case.draw(phantom, "tv", DIFFICULTIES[difficulty], rng) for _ in range(count)]


def test_cases_lie_every_way_start_off_the_plane_and_get_harder(phantom):
    drawn = {difficulty: cases(phantom, difficulty) for difficulty in DIFFICULTIES}
    distances = [[plane_errors(case.start, case.target).distance for case in each] for each in drawn.values()]
    assert np.min(distances) > 2
    assert (np.diff(np.median(distances, axis=1)) > 0).all()
    assert len({(case.target[0, 1], case.target[1, 0]) for case in drawn["easy"]}) == 4


@pytest.mark.parametrize("motion", Motion)
def test_the_probe_moves_as_the_words_say_at_any_heading(phantom, motion):
    for case in cases(phantom, "easy", 4):
        after = case.moved(case.start, np.eye(6)[motion.axis] * motion.sign)
        made = vector_from_move(invert(case.start) @ after)
        made[:3] = (case.face(after) - case.face(case.start)) @ case.start[:3, :3]
        assert made[motion.axis] * motion.sign == pytest.approx(1, abs=0.15)


def test_the_probe_stays_on_the_belly(phantom):
    (case,) = cases(phantom, "hard", 1)
    pose = case.start
    for hand in np.random.default_rng(0).uniform(-45, 45, (100, 6)):
        pose = case.moved(pose, hand)
        assert case.grip(pose) == pytest.approx(belly.within_limits(case.grip(pose)), abs=1e-6)


@pytest.mark.parametrize(("plane", "difficulty", "seed"), [("tv", "hard", 0), ("tt", "medium", 1), ("tc", "easy", 2)])
def test_doing_only_what_the_words_say_passes(start, plane, difficulty, seed):
    exercise, clock = start("arrows", plane, difficulty, seed)
    assert obey(exercise, clock).arrived
    assert exercise.hand_in().passed


def test_help_fades_by_level(start):
    for level, before, after in (("arrows", True, True), ("hints", False, True), ("exam", False, False)):
        exercise, clock = start(level)
        exercise.tick()
        assert bool(exercise.instruction) == before
        exercise.hint()
        exercise.hint()
        exercise.tick()
        assert (bool(exercise.instruction), exercise.effort.hints) == (after, level == "hints")
        clock.now_s += HINT_S
        exercise.tick()
        assert bool(exercise.instruction) == before


def test_the_frozen_picture_is_what_is_scored_and_replayed(start, records):
    exercise, clock = start()
    poses = []
    for _ in range(3):
        clock.now_s += 1
        exercise.move(SLIDE)
        exercise.tick()
        poses.append(exercise.pose)
    exercise.freeze()
    clock.now_s += 60
    exercise.move(SLIDE)
    score = exercise.hand_in()
    exercise.freeze(False)
    assert exercise.frozen
    assert score.offset_mm == plane_errors(poses[-1], exercise.case.target).offset_mm

    replay = Replay(records, exercise.attempt)
    assert (replay.attempt.score, replay.attempt.effort.seconds) == (score, 3)
    assert replay.attempt.effort.path_mm == pytest.approx(15, rel=0.06)
    for seconds, pose in enumerate([exercise.case.start, *poses]):
        assert replay.at(seconds + 0.5).pose == pytest.approx(pose, abs=1e-4)
    assert replay.at(1).instruction.motion in Motion


def test_a_tremor_adds_nothing_to_the_path(start):
    exercise, _ = start("exam")
    for sign in (1, -1) * 20:
        exercise.move(sign * SLIDE / 10)
    exercise.freeze()
    assert exercise.effort.path_mm < 0.1


def test_the_depth_scale_and_gain_are_true(phantom):
    (case,) = cases(phantom, "easy", 1)
    whole, zoomed = (case.picture(phantom, case.target, zoomed=zoomed) for zoomed in (False, True))
    skin_row = np.flatnonzero(whole.pixels[:, 258:262].any(axis=1))[0]
    assert whole.top_mm + skin_row * whole.mm_per_pixel == pytest.approx(0, abs=0.6)
    assert zoomed.top_mm + len(zoomed.pixels) * zoomed.mm_per_pixel / 2 == pytest.approx(case.face_mm)
    assert case.picture(phantom, case.target, gain_db=6).pixels.mean() > 1.2 * whole.pixels.mean()


def test_each_name_points_at_its_structure(phantom):
    pose = phantom.plane("tc")
    named, codes = structure_names(phantom, pose), slice_structures(phantom, pose)
    assert {"Cerebellum", "Cisterna magna"} <= {name for name, _, _ in named}
    for name, right_mm, down_mm in named:
        assert Structure(codes[round(down_mm / 0.75 + 63.5), round(right_mm / 0.75 + 63.5)]).display_name == name


def run_device(exercise, clock, seconds, push=(0, 0, 0)):
    session, hand = stepped_session(with_handle=True)
    device = Device(session)
    device.attach(exercise)
    hand.push(push)
    for clock.now_s in session.frames(seconds, 30):
        device.step()
    return vector_from_move(invert(exercise.case.start) @ exercise.pose)


def test_force_leads_the_hand_only_with_full_guidance(start):
    """Over several starts, since this hand never turns, and some starts call for little but a turn."""
    led, alone = (
        np.mean([np.linalg.norm(run_device(*start(level, seed=seed), 1)) for seed in range(3)])
        for level in ("full", "arrows")
    )
    assert led > 2 + 2 * alone


def test_the_device_slides_the_probe_and_feels_the_skin(start):
    assert run_device(*start("exam"), 0.5, push=(1, 0, 0))[0] > 1
    exercise, clock = start("exam")
    run_device(exercise, clock, 1, push=(0, 0, -1))
    assert 0 < exercise.case.grip(exercise.pose)[PRESS] - belly.RESTING_PRESS_MM < 3
