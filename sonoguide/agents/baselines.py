"""Policies that are written, not learned. Each maps observations (N, 43) to continuous actions (N, 7)."""

import numpy as np

from sonoguide.geometry import Bools, Floats
from sonoguide.pyenv.observation import ACTION_SIZE, IN_VIEW, NEXT_STEP, STEP, STOP

_GAIN = 0.9


def believed_on_target(observations: Floats, offset_mm: float = 0.5, tilt_deg: float = 1.0) -> Bools:
    """Whether the head is in view and the belief puts the image this near the target, framed and level."""
    step = observations[:, NEXT_STEP] * STEP
    near = (np.abs(step[:, 2]) < offset_mm) & (np.hypot(step[:, 3], step[:, 4]) < tilt_deg)
    framed = (np.hypot(step[:, 0], step[:, 1]) < 4.5) & (np.abs(step[:, 5]) < 7)
    return near & framed & (observations[:, IN_VIEW] > 0)


def still(observations: Floats) -> Floats:
    """Stop where the episode starts."""
    actions = np.zeros((len(observations), ACTION_SIZE))
    actions[:, STOP] = 1
    return actions


def proportional(observations: Floats) -> Floats:
    """Go straight to the believed target, and stop there."""
    return np.column_stack([_GAIN * observations[:, NEXT_STEP], believed_on_target(observations)])


BASELINES = {"still": still, "proportional": proportional}
