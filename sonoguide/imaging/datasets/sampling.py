"""Ways to choose planes beyond the scoring ranges: Di Vece's mix, Yeung's grid and freehand sweeps."""

import numpy as np
from scipy.interpolate import CubicSpline

from sonoguide.geometry import Floats, move_from_vector, rigid, rotation_from_vector, scaled, standard_plane
from sonoguide.imaging.pose_ranges import random_vectors, sample_poses

Seed = int | np.random.Generator | None

GRID_NORMALS = 50
GRID_DEPTHS = 15
GRID_TURNS = 4  # how often Yeung slices each plane of the grid

_GRID_STEP_MM = 2.4
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_DENSE_MM, _DENSE_DEG = 4.0, 10.0  # twice the tolerance of a standard plane, so that some are on it and some just off
_SWEEP_MM, _SWEEP_DEG = 20.0, 45.0
_FRAMES_PER_WAYPOINT = 45
_TREMOR_MM, _TREMOR_DEG, _FRAMES_PER_TREMOR = 0.2, 0.4, 5


def mixed_poses(
    count: int, seed: Seed = None, size: float = 1.0, target: Floats | None = None, dense_share: float = 0.25
) -> Floats:
    """Di Vece's mix: poses from the `axial` range, and a share within 4 mm and 10 degrees of `target` (TV)."""
    rng = np.random.default_rng(seed)
    target = standard_plane("tv", size) if target is None else target
    moves = np.hstack([random_vectors(rng, count, _DENSE_MM * size), random_vectors(rng, count, _DENSE_DEG)])
    dense = rng.random(count) < dense_share
    return np.where(dense[:, None, None], target @ move_from_vector(moves), sample_poses("axial", count, rng, size))


def fibonacci_normals(count: int) -> Floats:
    """Unit vectors (count, 3) spread evenly over the sphere."""
    index = np.arange(count)
    z = 1 - (2 * index + 1) / count
    azimuth, radius = 2 * np.pi * index / _GOLDEN_RATIO, np.sqrt(1 - z**2)
    return np.stack([radius * np.cos(azimuth), radius * np.sin(azimuth), z], axis=1)


def fibonacci_poses(
    count: int, seed: Seed = None, size: float = 1.0, normals: int = GRID_NORMALS, first: int | None = None
) -> Floats:
    """Yeung's grid: 15 planes, 2.4 mm apart, along each of some even normals, each turned at random about its normal.

    The planes are drawn at random from the grid or, given `first`, taken in order from that one, so that
    15 * `normals` poses in a row visit each plane once.
    """
    rng = np.random.default_rng(seed)
    index = rng.integers(normals * GRID_DEPTHS, size=count) if first is None else first + np.arange(count)
    lap, which = np.divmod(index, normals)
    n = fibonacci_normals(normals)[which]
    u = np.cross((0, 0, 1), n)  # no normal of the lattice lies on the z axis
    u /= np.linalg.norm(u, axis=1, keepdims=True)
    turn = rotation_from_vector(rng.uniform(0, 360, (count, 1)) * (0, 0, 1))
    depth_mm = ((lap + which) % GRID_DEPTHS - GRID_DEPTHS // 2) * _GRID_STEP_MM
    return scaled(rigid(np.stack([u, np.cross(n, u), n], axis=2) @ turn, n * depth_mm[:, None]), size)


def sweep_poses(frames: int, seed: Seed = None, size: float = 1.0, target: Floats | None = None) -> Floats:
    """One freehand sweep at 30 frames a second: a smooth path with a slight tremor, wandering about `target` (TV)."""
    rng = np.random.default_rng(seed)
    target = standard_plane("tv", size) if target is None else target
    path = _smooth_moves(rng, frames, _FRAMES_PER_WAYPOINT, _SWEEP_MM * size, _SWEEP_DEG)
    return target @ move_from_vector(path + _smooth_moves(rng, frames, _FRAMES_PER_TREMOR, _TREMOR_MM, _TREMOR_DEG))


def _smooth_moves(rng: np.random.Generator, frames: int, spacing: int, most_mm: float, most_deg: float) -> Floats:
    """Move vectors (frames, 6) on a spline through random ones that are `spacing` frames apart."""
    count = frames // spacing + 2
    waypoints = np.hstack([random_vectors(rng, count, most_mm), random_vectors(rng, count, most_deg)])
    return CubicSpline(np.arange(count) * spacing, waypoints, bc_type="clamped")(np.arange(frames))
