"""A scripted policy for a real probe in a person's hand, who should never be asked to turn away from the plane."""

import numpy as np

from sonoguide.agents.prober import sweep
from sonoguide.geometry import Floats
from sonoguide.pyenv.observation import IN_VIEW, NEXT_STEP, REMAINING, REMAINING_STEPS, SIGMA, SIGMA_UNIT, STEP

LEAST_TURN_DEG = 2.0  # a smaller one is nearly as likely to be the belief's error
_LEAST_TURNS_DEG = np.array([LEAST_TURN_DEG, LEAST_TURN_DEG, 7.0])  # the last only levels the picture
_SURE_SIGMAS, _SURE_DEG = 2.0, 6.0  # a turn that is past neither waits for the sweep, which may reverse it
_OFFSET_MM, _FRAMING_MM = 0.8, 6.5
_GAIN = 0.9


def steady(observations: Floats) -> Floats:
    """Slide past the believed target both ways, which fixes the tilt, and then go to it."""
    remaining = observations[:, REMAINING] * REMAINING_STEPS * STEP
    step = _GAIN * observations[:, NEXT_STEP]
    step[:, :3], swept = sweep(observations, step[:, :3])
    turning = np.abs(remaining[:, 3:]) > _LEAST_TURNS_DEG
    placed = (np.abs(remaining[:, 2]) < _OFFSET_MM) & (np.hypot(remaining[:, 0], remaining[:, 1]) < _FRAMING_MM)
    stop = swept & placed & ~turning.any(1) & (observations[:, IN_VIEW] > 0)
    sure_deg = np.minimum(_SURE_SIGMAS * (observations[:, SIGMA] * SIGMA_UNIT)[:, 3:], _SURE_DEG)
    step[:, 3:] *= turning & (swept[:, None] | (np.abs(remaining[:, 3:]) > sure_deg))
    return np.column_stack([step, stop])
