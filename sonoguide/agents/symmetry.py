"""The four ways to hold the probe that pose the same problem: either twin, facing either way.

They differ by flipping the image's u and n axes. A learned policy sees only the one with the face to the left and the
crown along +n, and its action is flipped back, so it learns four times as much from an episode and favours no side.
"""

import numpy as np

from sonoguide.geometry import Floats
from sonoguide.pyenv.observation import EXPLORED, NEXT_STEP, REFUSED, REMAINING, TO_CENTRE, TO_CROWN, TO_FACE


def canonical(observations: Floats) -> tuple[Floats, Floats]:
    """The observations flipped, and the signs (N, 7) that flip actions between the two forms."""
    u = np.where(observations[:, TO_FACE.start] > 0, -1, 1)
    n = np.where(observations[:, TO_CROWN.start + 2] < 0, -1, 1)
    one = np.ones_like(u)
    signs = np.stack([u, one, n, n, u * n, u, one], axis=1).astype(np.float32)
    flipped = observations.copy()
    for move in (NEXT_STEP, REMAINING, REFUSED):
        flipped[:, move] *= signs[:, :6]
    for vector in (TO_CENTRE, TO_FACE, TO_CROWN):
        flipped[:, vector] *= signs[:, :3]
    flipped[:, EXPLORED.start] *= n
    return flipped, signs
