"""A scripted policy for a real probe in a person's hand, who should never be asked to turn away from the plane."""

import numpy as np

from sonoguide.agents.prober import middle_from_target, sweep
from sonoguide.geometry import Floats
from sonoguide.pyenv.observation import (
    IN_VIEW,
    NEXT_STEP,
    REMAINING,
    REMAINING_STEPS,
    SIDE_KNOWN,
    SIGMA,
    SIGMA_UNIT,
    STEP,
)

# A turn within a few of its sigmas is too often the belief's own error, and the sweep may yet reverse it. Each rule is
# the sigmas that a turn must pass, and the most degrees that they may come to, lest a doubtful guide never turn.
_BEFORE_SWEEP, _AFTER_SWEEP = (2.5, 9.5), (1.4, 4.0)
_LEAST_TURNS_DEG = np.array([2.0, 2.0, 7.0])  # the last only levels the picture
_MUDDLED_DEG, _SIDE_UNSURE = 7.0, 0.46  # the three sigmas together; and odds of 100 to 1
_HALF_SWEEP, _LEAN = 0.64, 0.5  # in the units of EXPLORED; and how far the sweep leans to the head's middle
_LEVEL_DEG = 14.0  # the most tilt from the target at which to sweep
_SLIDING = 0.4  # of a step
_OFFSET_MM, _FRAMING_MM = 0.8, 6.5
_GAIN = 0.9


def steady(observations: Floats) -> Floats:
    """Slide past the believed target both ways, which fixes the tilt, and then go to it."""
    remaining = observations[:, REMAINING] * REMAINING_STEPS * STEP
    step = _GAIN * observations[:, NEXT_STEP]
    lean = _LEAN * middle_from_target(observations)
    level = np.hypot(remaining[:, 3], remaining[:, 4]) < _LEVEL_DEG
    step[:, :3], swept = sweep(observations, step[:, :3], (lean - _HALF_SWEEP, lean + _HALF_SWEEP), level)
    sigma_deg = (observations[:, SIGMA] * SIGMA_UNIT)[:, 3:]
    sigmas, most_deg = np.where(swept[:, None], _AFTER_SWEEP, _BEFORE_SWEEP).T[..., None]
    turning = np.abs(remaining[:, 3:]) > np.maximum(np.minimum(sigmas * sigma_deg, most_deg), _LEAST_TURNS_DEG)
    placed = (np.abs(remaining[:, 2]) < _OFFSET_MM) & (np.hypot(remaining[:, 0], remaining[:, 1]) < _FRAMING_MM)
    stop = swept & placed & ~turning.any(1) & (observations[:, IN_VIEW] > 0)
    # A muddled belief may clear as the probe slides, so tilting waits for as long as there is a slide to make.
    muddled = (np.linalg.norm(sigma_deg, axis=1) > _MUDDLED_DEG) | (observations[:, SIDE_KNOWN] < _SIDE_UNSURE)
    turning[muddled & (np.abs(step[:, 2]) > _SLIDING), :2] = False
    step[:, 3:] *= turning
    return np.column_stack([step, stop])
