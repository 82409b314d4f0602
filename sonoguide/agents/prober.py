"""A scripted policy that looks around before it settles. PPO starts by copying it."""

import numpy as np

from sonoguide.agents.baselines import believed_on_target
from sonoguide.geometry import MAX_STEP_DEG, Bools, Floats, limit_length, rotation_from_vector
from sonoguide.pyenv.observation import (
    EXPLORED,
    FOUND,
    NEXT_STEP,
    REMAINING,
    REMAINING_STEPS,
    TO_CENTRE,
    TO_CROWN,
    TO_FACE,
    TRACKED,
)

# Pitches and heights are in the units of EXPLORED.
_LEAST_PITCH, _MOST_PITCH = -0.8, 0.55
_ABOVE, _BELOW = 0.45, -0.85  # for a target in the middle of the head: the base shows more than the crown does
_LEAN_ABOVE, _LEAN_BELOW = 0.5, 1.1  # towards that middle, where the pose model is best
_RECEDING = 0.2  # each end moves off as the probe nears it, so that once passed it stays passed
_FURTHEST = 1.3
_AXIAL = 0.8  # the least cosine between the crown and a target that is worth pitching about
_GAINS = np.array([0.5, 0.5, 1, 1, 1, 1])
_UNTRACKED_GAIN = 1.2  # a hand makes less than it is told


def prober(observations: Floats) -> Floats:
    """Pitch both ways, which fixes the height; then slide above and below the target, which fixes the tilt.

    It takes canonical observations.
    """
    _, _, least_pitch, most_pitch, _ = observations[:, EXPLORED].T
    step = _GAINS * observations[:, NEXT_STEP] * np.where(observations[:, [TRACKED]], 1, _UNTRACKED_GAIN)
    to_turn, face, crown = observations[:, REMAINING][:, 3:], observations[:, TO_FACE], observations[:, TO_CROWN]

    axial = np.vecdot(crown, rotation_from_vector(to_turn * REMAINING_STEPS * MAX_STEP_DEG)[..., 2]) > _AXIAL
    pitching = _way(most_pitch < _MOST_PITCH, least_pitch > _LEAST_PITCH, first=-1) * axial
    across = np.cross(face, crown)
    levelling = REMAINING_STEPS * (to_turn - across * np.vecdot(across, to_turn)[:, None])
    turn = np.where(pitching[:, None], limit_length(levelling - pitching[:, None] * across, 1), step[:, 3:])

    to_middle = middle_from_target(observations)
    ends = _BELOW + _LEAN_BELOW * to_middle, _ABOVE + _LEAN_ABOVE * to_middle
    level = np.hypot(to_turn[:, 0], to_turn[:, 1]) < 0.2
    shift, swept = sweep(observations, step[:, :3], ends, level & (pitching == 0))
    return np.column_stack([shift, turn, believed_on_target(observations) & (pitching == 0) & swept])


def middle_from_target(observations: Floats) -> Floats:
    """How far along n the middle of the head lies from the target."""
    return observations[:, TO_CENTRE][:, 2] - observations[:, REMAINING][:, 2]


def sweep(observations: Floats, shift: Floats, ends: tuple[Floats, Floats], ready: Bools) -> tuple[Floats, Bools]:
    """A slide to one of two heights along n from the target, where `ready`, or else `shift`; and whether both are seen.

    The slide towards the crown comes first: heights read worst there, and the last views weigh most.
    """
    middle, half_span = observations[:, EXPLORED].T[:2]
    low, high = np.clip(ends - _RECEDING * observations[:, REMAINING][:, 2], -_FURTHEST, _FURTHEST)
    up, down = middle + half_span < high, middle - half_span > low
    way = _way(up, down, first=observations[:, TO_CROWN][:, 2]) * observations[:, FOUND] * ready
    return np.where(way[:, None], np.column_stack([0.3 * shift[:, :2], way]), shift), ~up & ~down


def _way(forward: np.ndarray, back: np.ndarray, first: Floats | float) -> np.ndarray:
    """1 or -1 for the end still to be visited, by the sign of `first` if both are; 0 once both have been."""
    return np.where(forward & (~back | (first > 0)), 1, -1 * back)
