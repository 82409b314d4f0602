"""From a real scanner's frames to advice and words, which stop whenever the picture cannot be trusted."""

import math
from collections import deque
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np

from sonoguide.agents.guide import Advice, Guide
from sonoguide.agents.policy import Policy
from sonoguide.files import StrPath
from sonoguide.geometry import Floats, invert, move_from_vector
from sonoguide.guidance.following import HeadFollower
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.freeze import FreezeWatch
from sonoguide.guidance.instructions import SLIDE_ACROSS, SLIDE_ALONG, Instruction, Instructor, Motion
from sonoguide.imaging.belly import BELLY_RADIUS_MM
from sonoguide.pose_model.model import PoseModel

_FORGET_S = 5.0  # after so long without a live picture, it may be another fetus
_BLINK_S = 0.25  # a brain that is back this soon keeps its instruction
_PLACEABLE_DEG = 35.0  # a frame that is more uncertain than this would only mislead
_FACE_SHARE = 0.42  # of a screen's height, from the probe's face to the middle
_FACE_RANGE_MM = (35.0, 90.0)
_REACTION_S = 0.4
_BRISK_HAND = np.repeat([12.0, 15.0], 3)  # millimetres and degrees a second


class State(StrEnum):
    GUIDING = "guiding"
    NO_BRAIN = "no-brain"
    FROZEN = "frozen"
    NO_SIGNAL = "no-signal"


@dataclass(frozen=True)
class Update:
    """What to show and render now. There is advice, and an instruction, only while the state is GUIDING."""

    state: State
    frame: Frame | None = None
    advice: Advice | None = None
    instruction: Instruction | None = None
    face_mm: float = 0.0  # from the probe's face down to the picture's centre, roughly
    tracked: bool = False

    def record(self) -> dict[str, Any]:
        """For JSON."""
        advice = self.advice
        return {
            "state": self.state.value,
            "is_brain": advice is not None,
            "move": advice and advice.move.round(6).tolist(),
            "arrived": bool(advice and advice.arrived),
            "instruction": self.instruction and self.instruction.text,
            "remaining": advice and advice.remaining.round(6).tolist(),
            "pose": advice and advice.pose.round(6).tolist(),
            "confidence": advice and round(advice.confidence, 3),
            "sigma_mm": advice and round(advice.sigma_mm, 2),
            "sigma_deg": advice and round(advice.sigma_deg, 2),
            "mm_per_pixel": self.frame and self.frame.mm_per_pixel,
            "tracked": self.tracked,
        }


class LiveGuide:
    """Guides a hand-held probe. Give it the newest frame, with the time on any steady clock.

    With no tracker, the fetus's side is told from how the picture answers the advice. So it matters whether the hand
    follows the words (`by_words`), one motion at a time, or the whole move, as it does on a haptic device.
    """

    def __init__(
        self, model: PoseModel, plane: str = "tv", policy: Policy | StrPath | None = None, *, by_words: bool = True
    ) -> None:
        self._model, self._policy, self._by_words = model, policy, by_words
        self.restart(plane)

    def restart(self, plane: str) -> None:
        """Forget everything, and aim for this plane."""
        self.plane = plane
        self._guide = Guide(plane, "belly", self._model, self._policy)
        self._freeze = FreezeWatch()
        self._forget()

    def warm_up(self) -> None:
        """Compile and allocate now, so that the first frames are not late."""
        pictures = np.random.default_rng(0).integers(0, 256, (1, 240, 320), np.uint8)
        found = self._model.locate(pictures, near=self._model.locate(pictures))
        for moved in (None, np.eye(4)):
            self._guide.step_located(replace(found, is_brain=np.array([True])), moved)
        self._forget()

    def see(self, frame: Frame, now_s: float) -> Update:
        if self._freeze.is_frozen(frame.pixels, now_s):
            return Update(State.FROZEN, frame)
        if self._last.frame and np.array_equal(frame.pixels, self._last.frame.pixels):
            return self._last  # a video output repeats each of the scanner's frames
        if now_s - self._seen_at_s > _FORGET_S:
            self._forget()
        moved, asked = self._moved(frame), self._asked(now_s)
        found = self._follower.locate(frame.pixels[None], frame.mm_per_pixel)
        found = replace(found, is_brain=found.is_brain & (found.sigma_deg < _PLACEABLE_DEG))
        advice = self._guide.step_located(found, moved, asked)
        self._seen_at_s = now_s
        if not advice.is_brain:
            self._last = Update(State.NO_BRAIN, frame)
            self._said.append((now_s, None))
            return self._last

        if now_s - self._brain_at_s > _BLINK_S:
            self._instructor.reset()
        self._brain_at_s = now_s
        assert found.scale is not None
        height_mm = len(frame.pixels) * found.scale[0] * found.size[0]
        self._instructor.face_mm = face_mm = float(np.clip(_FACE_SHARE * height_mm, *_FACE_RANGE_MM))
        instruction = self._instructor.update(advice, now_s)
        self._said.append((now_s, instruction.motion))
        self._last = Update(State.GUIDING, frame, advice, instruction, face_mm, tracked=moved is not None)
        return self._last

    def _forget(self) -> None:
        self._guide.reset()
        self._follower = HeadFollower(self._model)
        self._instructor = Instructor(skin_radius_mm=BELLY_RADIUS_MM)
        self._last = Update(State.NO_SIGNAL)
        self._said: deque[tuple[float, Motion | None]] = deque(maxlen=256)
        self._seen_at_s = self._brain_at_s = -math.inf

    def _moved(self, frame: Frame) -> Floats | None:
        """The tracker's move since the last frame. A real tracker jitters, so an equal pose is a stale one."""
        before = self._last.frame.tracker_pose if self._last.frame else None
        if before is None or frame.tracker_pose is None or np.array_equal(before, frame.tracker_pose):
            return None
        return invert(before) @ frame.tracker_pose

    def _asked(self, now_s: float) -> Floats | None:
        """The move that a brisk hand would have made since the last frame, by the words of a moment ago."""
        if not self._by_words:
            return None
        motion = next((said for at_s, said in reversed(self._said) if now_s - at_s >= _REACTION_S), None)
        if motion is None:
            return np.eye(4)
        hand = np.eye(6)[motion.axis] * motion.sign * _BRISK_HAND * min(now_s - self._seen_at_s, 0.25)
        # Turns pivot on the probe's face, and a slide is a turn about the middle of the belly.
        pivot_mm = -self._instructor.face_mm
        if motion.axis in (SLIDE_ALONG, SLIDE_ACROSS):
            pivot_mm += BELLY_RADIUS_MM
            hand = np.degrees([0, 0, 0, -hand[2], 0, hand[0]]) / BELLY_RADIUS_MM
        to_pivot = move_from_vector([0, pivot_mm, 0, 0, 0, 0])
        return to_pivot @ move_from_vector(hand) @ invert(to_pivot)
