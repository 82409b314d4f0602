"""The haptic device as the probe of one exercise at a time."""

import numpy as np

from sonoguide.guidance.instructions import PRESS
from sonoguide.haptics.session import HapticSession, Surface
from sonoguide.imaging.belly import RESTING_PRESS_MM
from sonoguide.trainer.exercise import Exercise


class Device:
    """Force stops by itself soon after the last `step`."""

    def __init__(self, session: HapticSession) -> None:
        self.session = session
        self.exercise: Exercise | None = None
        self._beyond_mm = 0.0  # how far the hand has pressed or lifted past what the belly allows

    def attach(self, exercise: Exercise) -> None:
        """Take the device from whichever exercise had it. What the hand did before now moves nothing."""
        self.exercise, self._beyond_mm = exercise, 0.0
        self.session.face_mm = exercise.case.face_mm
        if self.session.fault is None:
            self.session.read()
            self.session.send(None)

    def step(self) -> None:
        """In place of `Exercise.tick`: move the probe as the hand moved, tick, and answer with force."""
        exercise = self.exercise
        assert exercise
        hand = np.array(self.session.read().at_face)
        if exercise.frozen:
            self.session.send(None)
            return
        hand[PRESS] += self._beyond_mm
        wanted_mm = exercise.case.grip(exercise.pose)[PRESS] + hand[PRESS]
        exercise.move(hand)
        self._beyond_mm = wanted_mm - exercise.case.grip(exercise.pose)[PRESS]
        exercise.tick()
        self.session.send(exercise.advice if exercise.level.force else None, Surface(RESTING_PRESS_MM - wanted_mm))
