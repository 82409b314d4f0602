"""Policies that are written, not learned. Each maps observations (N, 44) to continuous actions (N, 7)."""

import numpy as np

from sonoguide.geometry import Bools, Floats
from sonoguide.pyenv.observation import ACTION_SIZE, IN_VIEW, NEXT_STEP, STEP, STOP, STOP_ABOVE

PLANE_ACTIONS = 8

_GAIN = 0.9
_SETTLED_MM, _SETTLED_DEG = 0.3, 0.8


def believed_on_target(observations: Floats, offset_mm: float = 0.5, tilt_deg: float = 1.2) -> Bools:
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


def settled(observations: Floats, actions: Floats) -> Floats:
    """The actions, but a probe that would stop beside the believed target is first moved on to it."""
    beside = ~believed_on_target(observations, _SETTLED_MM, _SETTLED_DEG)
    last_step = np.pad(observations[:, NEXT_STEP], ((0, 0), (0, 1)))
    return np.where((beside & (actions[:, STOP] > STOP_ABOVE))[:, None], last_step, actions)


def plane_actions(observations: Floats, choices: np.ndarray) -> Floats:
    """The literature's eight actions, as continuous ones: forwards or back along n, or about u, v or n.

    They can neither frame the picture nor stop, so the controller does both. Steps shrink as the target nears.
    """
    actions = np.zeros((len(observations), ACTION_SIZE))
    step = observations[:, NEXT_STEP]
    length = np.clip(0.7 * np.abs(step[:, 2:]).max(1), 0.1, 1)
    actions[np.arange(len(choices)), 2 + choices // 2] = length * (1 - 2 * (choices % 2))
    actions[:, :2], actions[:, STOP] = 0.3 * step[:, :2], believed_on_target(observations)
    return actions


BASELINES = {"still": still, "proportional": proportional}
