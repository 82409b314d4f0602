"""The live loop's rules, with a scripted pose model, so that they hold whatever the weights."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from sonoguide.agents.guide import Advice
from sonoguide.geometry import invert, move_from_vector, move_to_plane, standard_plane, twin, vector_from_move
from sonoguide.guidance.coach import Coach
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.freeze import FreezeWatch
from sonoguide.guidance.instructions import Motion
from sonoguide.guidance.live import LiveGuide, State
from sonoguide.guidance.readers.files import read_frames
from sonoguide.guidance.recording import recording
from sonoguide.guidance.session import LiveSession
from sonoguide.haptics.driver import DeviceFault
from sonoguide.pose_model.model import Located
from sonoguide.pyenv.error_model import shipped_error_model

TV = standard_plane("tv")
OFF_PLANE = TV @ move_from_vector([0, 0, 8, 0, 12, 0])
RNG = np.random.default_rng(0)


class ScriptedModel:
    """Sees a brain at `pose` in any picture that is not dark, and always answers the same twin."""

    pose = OFF_PLANE

    def locate(self, pictures, mm_per_pixel=None, near=None):
        pose, one = twin(self.pose, self.pose[0, 1] < 0), np.ones(1)
        return Located(pose[None], one.copy(), 1.5 * one, 5 * one, pictures.max(axis=(1, 2)) > 50, one.copy())


def speckle(brightest=255):
    return Frame(RNG.integers(0, brightest, (120, 160), np.uint8))


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
def guide(model):
    return LiveGuide(model, policy="proportional")


def test_advice_stops_with_the_first_frame_that_has_no_brain(guide):
    assert guide.see(speckle(), 0).instruction.motion
    lost = guide.see(speckle(40), 0.03)
    assert (lost.state, lost.advice, lost.instruction) == (State.NO_BRAIN, None, None)
    assert [lost.record()[key] for key in ("is_brain", "move", "arrived")] == [False, None, False]
    assert guide.see(speckle(), 0.06).state is State.GUIDING


def test_advice_stops_while_the_picture_is_frozen(guide):
    frozen = speckle()
    states = [guide.see(frozen, now_s).state for now_s in (0, 0.2, 0.5, 60)]
    assert states == [State.GUIDING, State.GUIDING, State.FROZEN, State.FROZEN]
    assert guide.see(frozen, 61).advice is None
    assert guide.see(speckle(), 62).advice is not None


def test_a_ticking_clock_and_a_grabber_s_noise_do_not_hide_a_freeze():
    screen = RNG.integers(20, 200, (600, 800), np.uint8)
    frozen, live = FreezeWatch(), FreezeWatch()
    for tenth in range(8):
        grabbed = (screen + 2 * RNG.normal(size=screen.shape)).astype(np.uint8)
        grabbed[10:30, 680:790] = 255 * (tenth % 2)
        assert frozen.is_frozen(grabbed, tenth / 10) == (tenth > 4)
        grabbed[200:400, 300:500] += RNG.integers(0, 10, (50, 50), np.uint8).repeat(4, 0).repeat(4, 1)
        assert not live.is_frozen(grabbed, tenth / 10)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_tracker_tells_the_twins_apart(model, guide, mirrored, monkeypatch):
    unshrunk = replace(shipped_error_model(), field_mean=np.zeros((6, 4)))  # as this exact model is
    monkeypatch.setattr("sonoguide.pyenv.belief.shipped_error_model", lambda: unshrunk)
    guide.restart(guide.plane)
    tracker_from_head = move_from_vector([100, -40, 900, 30, 70, -10])
    for step in range(30):
        model.pose = twin(OFF_PLANE, mirrored) @ move_from_vector([0, 0, 0.25 * step, 0.3 * step, 0, 0])
        update = guide.see(replace(speckle(), tracker_pose=tracker_from_head @ model.pose), step / 30)
    assert update.tracked
    np.testing.assert_allclose(update.advice.pose, model.pose, atol=0.5)


@pytest.mark.parametrize("mirrored", [False, True])
def test_no_turn_out_of_the_plane_is_asked_for_until_a_slide_has_shown_the_side(model, mirrored):
    guide, model.pose, turns = (
        LiveGuide(model, by_words=False),
        twin(TV @ move_from_vector([0, 0, 0, 0, 15, 0]), mirrored),
        [],
    )
    for step in range(20):
        move = guide.see(speckle(), step / 5).advice.move
        turns.append(vector_from_move(move)[4] * vector_from_move(move_to_plane(model.pose, TV))[4])
        model.pose = model.pose @ move_from_vector(0.4 * vector_from_move(move))
    turns = [turn for turn in turns if abs(turn) > 1e-6]
    assert len(turns) > 2 and min(turns[:3]) > 0


def test_the_words_ask_for_no_turn_that_the_policy_withholds():
    remaining, coach = move_from_vector([0, 0, 3, 0, 9, 0]), Coach()
    turning = Advice(remaining, False, True, 0.9, remaining, TV, 1, 1, 3)
    withheld = replace(turning, move=move_from_vector([0, 0, 3, 0, 0, 0]))
    assert Coach().say(withheld, 55, 0).motion is Motion.SLIDE_AWAY
    assert coach.say(turning, 55, 0).motion is Motion.ROTATE_CLOCKWISE
    assert coach.say(withheld, 55, 0.03).motion is None


def test_a_pose_that_never_changes_is_no_tracker(guide):
    assert not any(guide.see(replace(speckle(), tracker_pose=TV), step / 30).tracked for step in range(3))


def test_a_crop_keeps_the_tracker_s_pose_on_its_own_centre():
    cropped = replace(speckle(), mm_per_pixel=0.5, tracker_pose=TV).cropped(60, 0, 100, 100)
    assert cropped.pixels.shape == (100, 100)
    np.testing.assert_allclose(vector_from_move(invert(TV) @ cropped.tracker_pose), [15, -5, 0, 0, 0, 0], atol=1e-9)


class HandFed:
    """A source that sends a frame only when it is given one."""

    trouble = None

    def __init__(self):
        self.frame, self.given = speckle(), threading.Event()
        self.given.set()

    def give(self, frame):
        self.frame = frame
        self.given.set()

    def frames(self, stop):
        while not stop.is_set():
            if self.given.wait(0.01):
                self.given.clear()
                yield self.frame


class Hand:
    def __init__(self):
        self.sent, self.broken = [], False

    def send(self, advice, age_s=0):
        if self.broken:
            raise DeviceFault("unplugged")
        self.sent.append(advice)


def next_frame(outputs):
    return next(output for output in outputs if output.number is not None)


def test_force_stops_when_the_brain_is_lost_the_frames_stop_or_the_session_ends(guide):
    source, hand = HandFed(), Hand()
    outputs = LiveSession(source, guide, hand).outputs()
    assert next_frame(outputs).update.advice is hand.sent[-1] is not None
    assert next(outputs).update.state is State.NO_SIGNAL
    assert hand.sent[-1] is None
    for frame, pushes in ((speckle(), True), (speckle(40), False), (speckle(), True)):
        source.give(frame)
        next_frame(outputs)
        assert (hand.sent[-1] is not None) == pushes
    outputs.close()
    assert hand.sent[-1] is None


def test_the_words_go_on_when_the_haptic_device_fails_and_the_plane_can_change(guide):
    source, hand = HandFed(), Hand()
    hand.broken = True
    session = LiveSession(source, guide, hand)
    session.plane = "tc"
    outputs = session.outputs()
    advice = next_frame(outputs).update.advice
    outputs.close()
    np.testing.assert_allclose((advice.pose @ advice.remaining)[:3, 3], standard_plane("tc")[:3, 3], atol=0.1)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_a_recording_plays_in_real_time_and_survives_an_interrupt(tmp_path, name):
    with pytest.raises(KeyboardInterrupt), recording(tmp_path / name) as add:
        for tenth in range(11):
            add(np.full((48, 64), 20 * tenth, np.uint8), 1000 + tenth / 10)
        raise KeyboardInterrupt
    frames = list(read_frames(tmp_path / name))
    assert frames[-1].seconds == pytest.approx(1, abs=0.05)
    assert frames[-1].pixels.mean() == pytest.approx(200, abs=5)
    assert [path.name for path in tmp_path.iterdir()] == [name]
