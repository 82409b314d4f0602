"""From a real scanner's frames to advice and words, which stop whenever the picture cannot be trusted."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np

from sonoguide.agents.guide import Advice, Guide
from sonoguide.agents.policy import Policy, open_policy
from sonoguide.agents.steady import steady
from sonoguide.files import StrPath
from sonoguide.geometry import Floats, invert
from sonoguide.guidance.coach import Coach
from sonoguide.guidance.following import HeadFollower
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.freeze import FreezeWatch
from sonoguide.guidance.instructions import Instruction
from sonoguide.pose_model.model import PoseModel

_FORGET_S = 5.0  # after so long without a live picture, it may be another fetus
_PLACEABLE_DEG = 32.0  # a frame that is more uncertain than this would only mislead
_FACE_SHARE = 0.42  # of a screen's height, from the probe's face to the middle
_FACE_RANGE_MM = (35.0, 90.0)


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

    _last: Update
    _seen_at_s: float

    def __init__(
        self, model: PoseModel, plane: str = "tv", policy: Policy | StrPath | None = None, *, by_words: bool = True
    ) -> None:
        self._model, self._by_words = model, by_words
        self._policy = steady if policy is None else open_policy(policy)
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
        seconds, self._seen_at_s = now_s - self._seen_at_s, now_s
        found = self._follower.locate(frame.pixels[None], frame.mm_per_pixel)
        found = replace(found, is_brain=found.is_brain & (found.sigma_deg < _PLACEABLE_DEG))
        moved = self._moved(frame)
        if self._by_words:
            advice = self._guide.step_located(found, moved, self._coach.assumed_move(now_s), seconds)
        else:
            advice = self._guide.step_located(found, moved, self._last.advice.move if self._last.advice else np.eye(4))
        assert found.scale is not None
        face_mm = float(np.clip(_FACE_SHARE * len(frame.pixels) * found.scale[0] * found.size[0], *_FACE_RANGE_MM))
        if instruction := self._coach.say(advice, face_mm, now_s):
            advice = self._coach.with_trial(advice)
            self._last = Update(State.GUIDING, frame, advice, instruction, face_mm, tracked=moved is not None)
        else:
            self._last = Update(State.NO_BRAIN, frame)
        return self._last

    def _forget(self) -> None:
        self._guide.reset()
        self._follower = HeadFollower(self._model)
        self._coach = Coach()
        self._last = Update(State.NO_SIGNAL)
        self._seen_at_s = -math.inf

    def _moved(self, frame: Frame) -> Floats | None:
        """The tracker's move since the last frame. A real tracker jitters, so an equal pose is a stale one."""
        before = self._last.frame.tracker_pose if self._last.frame else None
        if before is None or frame.tracker_pose is None or np.array_equal(before, frame.tracker_pose):
            return None
        return invert(before) @ frame.tracker_pose
