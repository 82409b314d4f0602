"""Random poses in the ranges by which locating and navigating are scored."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats, rigid, rotation_from_vector, scaled, standard_plane

POSE_RANGES = ("near", "wide", "axial", "sphere")

_AROUND_TV = {"near": (20.0, 10.0), "wide": (45.0, 20.0)}  # the largest turn in degrees and shift in mm
_REACH_MM = 17.0


def sample_poses(name: str, count: int, seed: int | np.random.Generator | None = None, size: ArrayLike = 1.0) -> Floats:
    """Poses (count, 4, 4) from a named range, for a head of this `size` (one value, or one a pose).

    near    up to 20 degrees from TV about any axis, and 10 mm in any direction
    wide    up to 45 degrees and 20 mm
    axial   10 degrees about u and v, 0 to 180 about n; 17 mm in z, 1 mm in x and y
    sphere  any rotation; 17 mm along n
    """
    if name not in POSE_RANGES:
        raise SonoguideError(f"unknown pose range {name!r}; choose from {', '.join(POSE_RANGES)}")
    if count < 0:
        raise SonoguideError(f"the number of poses cannot be negative, but is {count}")
    rng = np.random.default_rng(seed)
    tv = standard_plane("tv")[:3, :3]
    if name == "axial":
        about_u, about_v, about_n = (
            rng.uniform((-10, -10, 0), (10, 10, 180), (count, 3)).T[..., None] * np.eye(3)[:, None]
        )
        rotation = tv @ rotation_from_vector(about_u) @ rotation_from_vector(about_v) @ rotation_from_vector(about_n)
        centre: Floats = rng.uniform(-1, 1, (count, 3)) * (1, 1, _REACH_MM)
    elif name == "sphere":
        rotation = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
        centre = rotation[:, :, 2] * rng.uniform(-_REACH_MM, _REACH_MM, (count, 1))
    else:
        turn_deg, shift_mm = _AROUND_TV[name]
        rotation = tv @ rotation_from_vector(random_vectors(rng, count, turn_deg))
        centre = random_vectors(rng, count, shift_mm)
    return scaled(rigid(rotation, centre), size)


def random_vectors(rng: np.random.Generator, count: int, longest: float) -> Floats:
    """Vectors (count, 3) of uniform direction and of uniform length up to `longest`."""
    directions = rng.normal(size=(count, 3))
    return directions * (rng.uniform(0, longest, (count, 1)) / np.linalg.norm(directions, axis=1, keepdims=True))
