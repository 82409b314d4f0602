"""Following the head from frame to frame, which is quicker than searching each picture for it."""

from dataclasses import fields

import numpy as np

from sonoguide.geometry import Pixels
from sonoguide.pose_model.model import Located, PoseModel

_SLIPPED = 1.5  # a frame this much more uncertain than the last may have been cropped in the wrong place


class HeadFollower:
    def __init__(self, model: PoseModel) -> None:
        self.model = model
        self._last: Located | None = None

    def locate(self, pictures: Pixels, mm_per_pixel: float | None) -> Located:
        """The next frames (N, rows, cols) of one stream."""
        found = self.model.locate(pictures, mm_per_pixel, self._last)
        if self._last is not None:
            lost = ~found.is_brain | (found.sigma_deg > _SLIPPED * self._last.sigma_deg)
            if lost.any():
                searched = self.model.locate(pictures[lost], mm_per_pixel)
                better = ~found.is_brain[lost] | (searched.is_brain & (searched.sigma_deg < found.sigma_deg[lost]))
                for column, replacement in zip(_columns(found), _columns(searched), strict=True):
                    column[np.flatnonzero(lost)[better]] = replacement[better]
        self._last = Located(*(column[-1:] for column in _columns(found))) if found.is_brain[-1] else None
        return found


def _columns(found: Located) -> list[np.ndarray]:
    return [getattr(found, field.name) for field in fields(found)]
