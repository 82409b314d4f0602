"""A scripted policy that looks around before it settles. PPO starts by copying it."""

import numpy as np

from sonoguide.agents.baselines import believed_on_target
from sonoguide.geometry import Bools, Floats, limit_length
from sonoguide.pyenv.observation import EXPLORED, FOUND, NEXT_STEP, REMAINING, TO_CENTRE, TO_CROWN, TO_FACE

_LEAST_PITCH, _MOST_PITCH = -0.8, 0.65  # in the observation's units
_HALF_SWEEP = 0.64
_RECEDING = 0.2  # each end moves off as the probe nears it, so that once passed it stays passed


def prober(observations: Floats) -> Floats:
    """Pitch both ways, which fixes the height; then slide above and below the target, which fixes the tilt.

    It takes canonical observations.
    """
    _, _, least_pitch, most_pitch, _ = observations[:, EXPLORED].T
    step, remaining = observations[:, NEXT_STEP], observations[:, REMAINING]
    face, crown = observations[:, TO_FACE], observations[:, TO_CROWN]

    pitching = _way(most_pitch < _MOST_PITCH, least_pitch > _LEAST_PITCH, face[:, 2]) * (crown[:, 2] > 0.7)
    across = np.cross(face, crown)
    levelling = 4 * (remaining[:, 3:] - across * np.vecdot(across, remaining[:, 3:])[:, None])
    turn = np.where(pitching[:, None], limit_length(levelling - pitching[:, None] * across, 1), step[:, 3:])

    shift, swept = sweep(observations, step[:, :3], -remaining[:, 2], pitching == 0)
    return np.column_stack([shift, turn, believed_on_target(observations) & (pitching == 0) & swept])


def sweep(observations: Floats, shift: Floats, first: Floats, ready: Bools | bool = True) -> tuple[Floats, Bools]:
    """A slide for a view above or below the target, where `ready`, or else `shift`; and whether both have been had.

    The sign of `first` is the way along n to go while neither has.
    """
    (middle, half_span), remaining = observations[:, EXPLORED].T[:2], observations[:, REMAINING]
    # The sweep leans towards the middle of the head, where the pose model is best.
    lean = 0.5 * (observations[:, TO_CENTRE.start + 2] - remaining[:, 2]) - _RECEDING * remaining[:, 2]
    up, down = middle + half_span < lean + _HALF_SWEEP, middle - half_span > lean - _HALF_SWEEP
    parallel = np.hypot(remaining[:, 3], remaining[:, 4]) < 0.35
    way = _way(up, down, first) * observations[:, FOUND] * (parallel & ready)
    return np.where(way[:, None], np.column_stack([0.3 * shift[:, :2], way]), shift), ~up & ~down


def _way(forward: np.ndarray, back: np.ndarray, first: Floats) -> np.ndarray:
    """1 or -1 for the end still to be visited, by the sign of `first` if both are; 0 once both have been."""
    return np.where(forward & (~back | (first > 0)), 1, -1 * back)
