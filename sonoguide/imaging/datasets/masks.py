"""Yeung's masks, which keep a network from locating a slice by what lies outside the skull."""

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Bools, Floats

MASK_KINDS = ("none", "circle", "skull")

_BONE_MM = 3.0  # from mid-bone to safely outside the skull
_WIDEST_CIRCLE = 1.4  # of the smallest one around the skull's section
_LEAST_SECTION = 0.1  # squared, of the full radii: a plane that grazes or misses the skull still keeps a patch


def yeung_masks(
    poses: Floats,
    side: int,
    mm_per_pixel: ArrayLike,
    size: ArrayLike = 1.0,
    rng: np.random.Generator | None = None,
    kinds: ArrayLike | None = None,
    looseness: ArrayLike | None = None,
) -> Bools:
    """Which pixels (N, side, side) to keep at poses (N, 4, 4): `images * masks`.

    `kinds` indexes MASK_KINDS: everything, a circle around the skull, or the skull's outline, here a section of its
    ellipsoid. `looseness`, from 0 to 1, widens the circle. Both are drawn at random unless given. Each of these and
    `mm_per_pixel` and `size` is one value or one a pose.
    """
    rng, count = np.random.default_rng(rng), len(poses)
    kinds = np.broadcast_to(rng.integers(len(MASK_KINDS), size=count) if kinds is None else kinds, count)
    looseness = np.broadcast_to(rng.random(count) if looseness is None else looseness, count)
    centre, form = _skull_section(poses, np.broadcast_to(mm_per_pixel, count), np.broadcast_to(size, count))
    circle = np.linalg.eigvalsh(form)[:, 0] / (1 + (_WIDEST_CIRCLE - 1) * looseness) ** 2
    form = np.where((kinds == MASK_KINDS.index("circle"))[:, None, None], circle[:, None, None] * np.eye(2), form)

    # Each row meets the ellipse in one span of columns.
    middle = (side - 1) / 2
    down = np.arange(side) - middle - centre[:, 1:]
    a, b, c = form[:, 0, :1], form[:, 0, 1:] * down, form[:, 1, 1:] * down**2 - 1
    half_span = np.sqrt(np.maximum(b * b - a * c, 0)) / a
    half_span[kinds == MASK_KINDS.index("none")] = np.inf
    span_middle = middle + centre[:, :1] - b / a
    start, stop = (np.ceil(span_middle + way * half_span).clip(0, side).astype(np.int16)[..., None] for way in (-1, 1))
    columns = np.arange(side, dtype=np.int16)
    return (columns >= start) & (columns < stop)


def _skull_section(poses: Floats, mm_per_pixel: Floats, size: Floats) -> tuple[Floats, Floats]:
    """The ellipses (p - centre) @ form @ (p - centre) = 1, for p in pixels right of and below the image's centre."""
    radii_mm = (SKULL_RADII_MM + _BONE_MM) * size[:, None]
    axes = poses[:, :3, :2] * mm_per_pixel[:, None, None] / radii_mm[..., None]
    origin = ((poses[:, :3, 3] - SKULL_CENTRE_MM * size[:, None]) / radii_mm)[..., None]
    form = axes.mT @ axes
    centre = -np.linalg.solve(form, axes.mT @ origin)
    section = np.maximum(1 - ((origin + axes @ centre) ** 2).sum(axis=1), _LEAST_SECTION)
    return centre[..., 0], form / section[..., None]
