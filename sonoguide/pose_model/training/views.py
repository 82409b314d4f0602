"""Where training images are cut, and how they frame the head."""

import numpy as np

from sonoguide.geometry import (
    SKULL_CENTRE_MM,
    SKULL_RADII_MM,
    Floats,
    facing_other_way,
    move_from_vector,
    standard_plane,
    turn_about_n,
)
from sonoguide.imaging.datasets.sampling import fibonacci_poses, mixed_poses
from sonoguide.imaging.pose_ranges import sample_poses
from sonoguide.pose_model.network import SIDE, USUAL_SCALE
from sonoguide.pose_model.search import towards_head_mm

_RANGE_SHARES = {"near": 0.2, "wide": 0.25, "standard": 0.12, "axial": 0.14, "sphere": 0.29}
# The ranges crowd towards TV. A network that learned that would call every nearby plane TV, and stop guides short.
_SCATTER = np.array([0, 0, 3.5, 7, 7, 0])
# `locate` levels a slice before the network sees it, so learning every turn alike would waste a small network.
_TURNED_RANGES, _LEVELLED_SHARE, _OFF_LEVEL_DEG = ("axial", "sphere"), 0.8, 7.0
_FAR_SHARE = 0.11  # moved well off the head's middle, or off the head
_OVERVIEW_SHARE = 0.08  # small heads anywhere in the picture, as the search sees them


def shows_brain(poses: Floats, scale: Floats) -> Floats:
    """1 where an image cuts well into the skull, 0 where it misses it, and NaN between."""
    normals = poses[:, :3, 2]
    to_head = SKULL_CENTRE_MM - poses[:, :3, 3]
    depth = np.abs(np.vecdot(to_head, normals)) / np.linalg.norm(normals * SKULL_RADII_MM, axis=1)
    beyond_edge_mm = np.abs(towards_head_mm(poses)).max(axis=1) - scale * SIDE / 2
    return np.select([(depth > 1.05) | (beyond_edge_mm > 22), (depth < 0.8) & (beyond_edge_mm < -5)], [0, 1], np.nan)


def scales_and_shifts(rng: np.random.Generator, count: int, overview_share: float) -> tuple[Floats, Floats]:
    """How an image frames the head: millimetres a pixel, and a shift (N, 2) within the plane in millimetres."""
    scale = USUAL_SCALE * np.exp(
        np.where(rng.random(count) < 0.6, rng.normal(0, 0.06, count), rng.uniform(-0.25, 0.55, count))
    )
    shift_mm = rng.normal(0, 1, (count, 2)) * rng.choice((1, 3, 8), (count, 1))
    overview = rng.random(count) < overview_share
    scale[overview] = np.exp(rng.uniform(np.log(0.5), np.log(2.6), overview.sum()))
    shift_mm[overview] = rng.uniform(-0.25, 0.25, (overview.sum(), 2)) * SIDE * scale[overview, None]
    return scale, shift_mm


def draw_views(rng: np.random.Generator, count: int, sampling: str) -> tuple[Floats, Floats]:
    """Poses, half of them facing the other way, and scales. The papers' samplings keep to one scale."""
    if sampling == "mixed":
        poses, scale = _mixed_views(rng, count)
    else:
        poses = mixed_poses(count, rng) if sampling == "di-vece" else fibonacci_poses(count, rng)
        scale = np.full(count, USUAL_SCALE)
    return facing_other_way(poses, rng.random(count) < 0.5), scale


def _mixed_views(rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    parts = []
    for name, share in zip(_RANGE_SHARES, rng.multinomial(count, list(_RANGE_SHARES.values())), strict=True):
        if name == "standard":
            planes = np.array([standard_plane("tt"), standard_plane("tc")])[rng.integers(2, size=share)]
            parts.append(planes @ move_from_vector(rng.normal(0, (2, 2, 0, 0, 5, 10), (share, 6))))
        else:
            poses = sample_poses(name, share, rng)
            parts.append(_mostly_levelled(rng, poses) if name in _TURNED_RANGES else poses)
    scale, shift_mm = scales_and_shifts(rng, count, _OVERVIEW_SHARE)
    moves = rng.normal(0, _SCATTER, (count, 6))
    moves[:, :2] = shift_mm
    far = rng.random(count) < _FAR_SHARE
    moves[far, :3] += rng.uniform(-1, 1, (far.sum(), 3)) * (45, 35, 45) * rng.uniform(0.5, 1.5, (far.sum(), 1))
    return rng.permutation(np.concatenate(parts)) @ move_from_vector(moves), scale


def _mostly_levelled(rng: np.random.Generator, poses: Floats) -> Floats:
    """The same planes, most of them turned so that the scans' beam, along x, runs about straight down or up."""
    count = len(poses)
    turn_deg = np.degrees(np.arctan2(-poses[:, 0, 0], poses[:, 0, 1]))
    turn_deg += rng.normal(0, _OFF_LEVEL_DEG, count) + 180 * rng.integers(2, size=count)
    return poses @ turn_about_n(turn_deg * (rng.random(count) < _LEVELLED_SHARE))
