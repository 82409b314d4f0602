"""The planes that a probe has passed through. Back near one, the pose model errs much as it did there.

A filter that forgot this would count the same error anew at each visit, and could not tell how far an unmeasured hand
had drifted in between. So it keeps the local error of a few places, and predicts each frame's from two: the last
frame's, and that of the place which adds most to it (a Vecchia approximation of the Gaussian process).
"""

from typing import NamedTuple

import numpy as np

from sonoguide.geometry import Bools, Floats
from sonoguide.pyenv.error_model import ErrorModel
from sonoguide.scans.kernel import kernel

PLACES = 12  # the oldest gives way
_SPACING = 0.7  # in reaches of the local error


class Recall(NamedTuple):
    """How each row's next local error follows from those that its filters hold."""

    slots: np.ndarray  # (N, 3): the places held; the one that takes the last frame's error, or -1; the one to draw on
    weights: Floats  # (N, 3): of the last frame's error; of that place's; and the share of the variance that is new


class Places:
    def __init__(self, count: int, errors: ErrorModel) -> None:
        self._per_reach = np.repeat([np.degrees(1) / errors.reach_deg, 1 / errors.reach_mm], (3, 1))
        self._points = np.empty((count, PLACES, 4))
        self._noted = np.zeros(count, int)

    def point(self, poses: Floats, upward: Floats) -> Floats:
        """Each plane's normal and height (..., 4), scaled so that errors a distance d apart correlate by exp(-d)."""
        normals = poses[..., :3, 2] * upward[..., None]
        return np.concatenate([normals, np.vecdot(normals, poses[..., :3, 3])[..., None]], axis=-1) * self._per_reach

    def travel(self, rows: np.ndarray, last: Floats, now: Floats, seen_last: Bools, afresh: Bools) -> Recall:
        """Go from the points `last` to the points `now`. A row that starts `afresh` forgets where it has been."""
        recall = Recall(np.empty((len(rows), 3), int), np.empty((len(rows), 3)))
        _travel(self._points, self._noted, rows, last, now, seen_last, afresh, *recall)
        return recall


@kernel
def _distance(a: Floats, b: Floats) -> float:
    return np.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2 + (a[3] - b[3]) ** 2)


@kernel
def _travel(
    points: Floats,
    noted: np.ndarray,
    rows: np.ndarray,
    last: Floats,
    now: Floats,
    seen_last: Bools,
    afresh: Bools,
    slots: np.ndarray,
    weights: Floats,
) -> None:
    for n, row in enumerate(rows):
        slots[n], weights[n] = (0, -1, -1), (0.0, 0.0, 1.0)
        if afresh[n]:
            noted[row] = 0
            continue
        is_new = seen_last[n]
        for place in points[row, : noted[row]]:
            is_new &= _distance(place, last[n]) > _SPACING
        if is_new:
            slots[n, 1] = noted[row] % PLACES
            points[row, slots[n, 1]] = last[n]
            noted[row] += 1
        slots[n, 0] = min(noted[row], PLACES)
        kept, most = np.exp(-_distance(last[n], now[n])), 0.0
        weights[n] = kept, 0.0, 1 - kept**2
        for slot in range(slots[n, 0]):
            shared = np.exp(-_distance(points[row, slot], last[n]))
            added = np.exp(-_distance(points[row, slot], now[n])) - shared * kept
            weight = added / (1 - shared**2 + 1e-9)  # the place just noted adds nothing
            if weight * added > most:
                most, slots[n, 2] = weight * added, slot
                weights[n] = kept - shared * weight, weight, 1 - kept**2 - most
