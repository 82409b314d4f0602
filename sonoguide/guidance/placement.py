"""One frame's place in the head, and what follows from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sonoguide.geometry import (
    STANDARD_PLANES,
    Floats,
    PlaneErrors,
    move_to_plane,
    plane_errors,
    scaled,
    standard_plane,
    vector_from_move,
)
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.instructions import Motion

PLANE_NAMES = tuple(STANDARD_PLANES)

_PLANES = np.array([standard_plane(name) for name in PLANE_NAMES])
_MOST_MOTIONS = 3
_WORTH_SAYING = np.array([5.0, np.inf, 1.0, 2.0, 2.0, 7.0])  # of each part of a move vector; depth is the scanner's


@dataclass(frozen=True, eq=False)
class Placement:
    """The estimates mean nothing unless `is_brain`. Without a pixel size, lengths are those of a head of size 1."""

    file: Path
    index: int  # of the frame in its file
    frame: Frame
    is_brain: bool
    pose: Floats
    size: float
    scale: float  # a pixel's side, in a head of size 1
    sigma_mm: float
    sigma_deg: float

    @cached_property
    def errors(self) -> PlaneErrors:
        """From each standard plane, in the order of PLANE_NAMES."""
        return plane_errors(self.pose, scaled(_PLANES, self.size))

    @property
    def nearest_plane(self) -> str:
        return PLANE_NAMES[self.errors.distance.argmin()]

    def record(self, plane: str | None = None) -> dict[str, Any]:
        """For JSON, with the way to `plane`, or else to the nearest one."""
        plane = plane or self.nearest_plane
        at = PLANE_NAMES.index(plane)
        move = move_to_plane(self.pose, standard_plane(plane, self.size))
        found = {
            "pose": self.pose.round(6).tolist(),
            "size": round(self.size, 3) if self.frame.mm_per_pixel else None,
            "sigma_mm": round(self.sigma_mm, 2),
            "sigma_deg": round(self.sigma_deg, 2),
            "nearest_plane": self.nearest_plane,
            "plane": plane,
            "offset_mm": round(float(self.errors.offset_mm[at]), 2),
            "tilt_deg": round(float(self.errors.tilt_deg[at]), 2),
            "move": move.round(6).tolist(),
            "way": way_in_words(move),
        }
        return {
            "file": str(self.file),
            "frame": self.index,
            "seconds": self.frame.seconds and round(self.frame.seconds, 4),
            "mm_per_pixel": self.frame.mm_per_pixel,
            "is_brain": self.is_brain,
            **(found if self.is_brain else dict.fromkeys(found)),
        }


def way_in_words(move: Floats) -> str:
    """The largest parts of a move, with turns about the picture's centre."""
    amounts = vector_from_move(move)
    worth = np.abs(amounts) / _WORTH_SAYING
    axes = [axis for axis in np.argsort(-worth)[:_MOST_MOTIONS] if worth[axis] >= 1]
    motions = [(Motion.along(axis, amounts[axis]), abs(amounts[axis])) for axis in axes]
    return ", ".join(f"{motion.words.lower()} {amount:.0f}{motion.unit}" for motion, amount in motions) or "stay"
