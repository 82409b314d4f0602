"""Locating a clip's frames together, by what frames of one head share: a size, a side and a continuous path."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from sonoguide.geometry import Floats, rigid, twin
from sonoguide.guidance.placement import Placement

_BLOCK = 32  # frames settled at a time
_REACHES = (2, 6)  # frames either side through which a path is fitted; the widest fit that is good wins
_ARM_MM = 25.0  # a turn counts as the shift that it gives this far from the centre
_GOOD_FIT = 0.5  # the median residual, in the frames' own uncertainties, which are mostly a bias that they share
_SIDE_MEMORY = 0.7


def located_together(placements: Iterable[Placement]) -> Iterator[Placement]:
    """The same frames in the same order, each corrected by those around it. Only a few dozen are held at a time."""
    stream, reach = _of_one_side(placements), max(_REACHES)
    before: list[Placement] = []
    ahead: list[Placement] = []
    size_sums = np.zeros(2)
    while True:
        fresh = list(islice(stream, _BLOCK + reach - len(ahead)))
        for placed in fresh:
            if placed.is_brain:
                size_sums += np.array([placed.size, 1]) / _spread_mm(placed) ** 2
        if not (ahead := ahead + fresh):
            return
        window = before + ahead
        if size_sums[1]:
            window = _on_one_path([_of_size(placed, size_sums[0] / size_sums[1]) for placed in window])
        yield from window[len(before) : len(before) + _BLOCK]
        before, ahead = ahead[:_BLOCK][-reach:], ahead[_BLOCK:]


def _spread_mm(placed: Placement) -> float:
    return float(np.hypot(placed.sigma_mm, _ARM_MM * np.radians(placed.sigma_deg))) + 1e-3


def _points(poses: Floats) -> Floats:
    """Poses as (..., 3, 3) columns in millimetres, which can be averaged: u, v and the centre."""
    return poses[..., :3, (0, 1, 3)] * (_ARM_MM, _ARM_MM, 1)


def _of_one_side(placements: Iterable[Placement]) -> Iterator[Placement]:
    """Each frame as the twin that continues the recent frames. Twins differ only in the sign of x."""
    recent_x = np.zeros(3)
    for placed in placements:
        if placed.is_brain:
            placed = replace(placed, pose=twin(placed.pose, bool(_points(placed.pose)[0] @ recent_x < 0)))
            recent_x = _SIDE_MEMORY * recent_x + _points(placed.pose)[0] / _spread_mm(placed) ** 2
        yield placed


def _of_size(placed: Placement, size: float) -> Placement:
    """The picture itself fixes where the head is within it, so a new size changes only the distance along n."""
    pose, normal = placed.pose.copy(), placed.pose[:3, 2]
    pose[:3, 3] += normal * (pose[:3, 3] @ normal) * (size / placed.size - 1)
    return replace(placed, pose=pose, size=float(size))


def _on_one_path(window: list[Placement]) -> list[Placement]:
    """Each frame moved onto a straight path through its neighbours. Where they lie on none, it is left alone."""
    points = _points(np.array([placed.pose for placed in window])).reshape(-1, 9)
    spreads_mm = np.array([_spread_mm(placed) for placed in window])
    sigmas = np.array([(placed.sigma_mm, placed.sigma_deg) for placed in window])
    seen = np.array([placed.is_brain for placed in window])
    joined = list(window)
    for reach in _REACHES:
        steps = np.arange(-reach, reach + 1)
        near = np.flatnonzero(seen)[:, None] + steps
        usable = np.pad(seen, reach)[near + reach]
        enough = usable.sum(axis=1) > max(reach, 3)
        near, usable = near[enough].clip(0, len(window) - 1), usable[enough]
        fitted, weights, misfit = _fit_lines(steps, points[near], np.where(usable, spreads_mm[near], np.nan))
        good = misfit < _GOOD_FIT
        shared = (weights[:, None] @ sigmas[near])[:, 0] / weights.sum(axis=1, keepdims=True)
        for at, pose, sigma in zip(near[good, reach], _poses(fitted[good]), shared[good].tolist(), strict=True):
            joined[at] = replace(window[at], pose=pose, sigma_mm=sigma[0], sigma_deg=sigma[1])
    return joined


def _fit_lines(steps: np.ndarray, points: Floats, spreads_mm: Floats) -> tuple[Floats, Floats, Floats]:
    """Robust lines through points (N, K, 9), whose spreads are NaN where they are missing.

    Returns each line at step 0, the weights that it gave the points, and its median residual in spreads.
    """
    design = np.column_stack([np.ones(len(steps)), steps])
    prior = np.nan_to_num((1 - np.abs(steps) / (steps[-1] + 1)) / spreads_mm**2)
    typical_mm = np.nanmedian(spreads_mm, axis=1, keepdims=True)
    weights = prior
    for tolerance in (4, 2, 1, 1, 1):
        weighted = design.T * weights[:, None]
        line = np.linalg.solve(weighted @ design, weighted @ points)
        residuals = np.linalg.norm(points - design @ line, axis=-1) / typical_mm
        used, weights = weights, prior / (1 + (residuals / tolerance) ** 2) ** 2
    return line[:, 0], used, np.nanmedian(np.where(prior > 0, residuals, np.nan), axis=1)


def _poses(points: Floats) -> Floats:
    points = points.reshape(-1, 3, 3)
    left, _, right = np.linalg.svd(points[..., :2], full_matrices=False)
    u, v = np.moveaxis(left @ right, -1, 0)
    return rigid(np.stack([u, v, np.cross(u, v)], axis=-1), points[..., 2])
