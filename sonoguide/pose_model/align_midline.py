"""Settling a nearly right head frame onto the brain's own plane of symmetry.

On a new fetus the network leans on the skull, whose outline can be some degrees askew of the midline.
"""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats, move_from_vector, rigid, scaled
from sonoguide.scans.scan import Scan

# Lengths are for a head of size 1.
_GRID_MM = 0.75
_GRID_SHAPE = (80, 100, 72)
_FINE_MM, _COARSE_MM, _CONTRAST_MM = 0.8, 2.5, 6.0
_SAMPLE_MM = 1.25
_BRAIN_SHARE = 0.75  # of the skull's radii
_REACH = np.array([3.0, 10.0, 10.0])  # the search's: a shift in x in mm, then roll and yaw in degrees
_LEAST_CORRELATION = 0.2

_SAGITTAL = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # u = y, v = z, n = x


def onto_midline(world: Scan, world_from_head: Floats, size: float) -> Floats:
    """The nearby frame in which the hemispheres are most alike, or the same frame if they are alike in none.

    `world` is a scan whose head frame is the world's.
    """
    detail = _detail(world, world_from_head, size)
    radii_mm = _BRAIN_SHARE * SKULL_RADII_MM
    xs = np.arange(0.5, radii_mm[0] - 2)
    ys, zs = (np.arange(-half, half + 1) * _SAMPLE_MM for half in radii_mm[1:] // _SAMPLE_MM)
    inside = (xs[:, None, None] / radii_mm[0]) ** 2 + (zs[:, None] / radii_mm[2]) ** 2 + (ys / radii_mm[1]) ** 2 < 1
    sides = rigid(_SAGITTAL, np.stack([xs, -xs])[..., None] * (1, 0, 0) + SKULL_CENTRE_MM)

    def unlikeness(change: Floats) -> float:
        right, left = detail.slice(_move(change) @ sides, (len(zs), len(ys)), _SAMPLE_MM)[:, inside] - np.float32(128)
        return -float(right @ left / (np.sqrt((right @ right) * (left @ left)) + 1e-6))

    start = min(map(np.array, product(np.linspace(-1, 1, 7), repeat=3)), key=unlikeness)
    simplex = np.vstack([start, start + 0.15 * np.eye(3)])
    best = minimize(unlikeness, start, method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 0.005})
    if -best.fun < _LEAST_CORRELATION or np.abs(best.x).max() > 1.3:
        return world_from_head
    return world_from_head @ scaled(_move(best.x), size)


def _move(change: Floats) -> Floats:
    shift_mm, roll_deg, yaw_deg = change * _REACH
    return move_from_vector([shift_mm, 0, 0, 0, roll_deg, yaw_deg])


def _detail(world: Scan, world_from_head: Floats, size: float) -> Scan:
    """The head at size 1, band-passed and with even contrast about grey 128, since the near side is often shadowed."""
    count, cols, rows = _GRID_SHAPE
    head_from_voxel = rigid(np.eye(3) * _GRID_MM, (1 - np.array(_GRID_SHAPE)) / 2 * _GRID_MM)
    poses = rigid(_SAGITTAL, np.outer(head_from_voxel[0, 3] + np.arange(count) * _GRID_MM, (1, 0, 0)))
    greys = world.slice(world_from_head @ scaled(poses, size), (rows, cols), _GRID_MM * size).mT.astype(np.float32)
    band = gaussian_filter(greys, _FINE_MM / _GRID_MM) - gaussian_filter(greys, _COARSE_MM / _GRID_MM)
    contrast = gaussian_filter(np.abs(band), _CONTRAST_MM / _GRID_MM, truncate=2)
    even = 128 + 30 * band / (contrast + 0.1 * contrast.mean() + 1e-6)
    return Scan(np.rint(even).clip(0, 255).astype(np.uint8), head_from_voxel)
