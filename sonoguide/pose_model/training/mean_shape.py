"""Bending the real scans on to their mean shape.

Each brain lies a little differently in its head frame. With few scans, a network learns to tell them apart by their
texture and to allow for that, which misleads it on a new fetus. On one shape, texture says nothing of position.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter, map_coordinates
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from sonoguide.geometry import Floats
from sonoguide.pose_model.atlas import amplitude_about_origin, at_even_contrast
from sonoguide.pose_model.training.heads import skull_radius
from sonoguide.scans.scan import Scan

_REACH_MM = 54  # of the cube that is compared, about the origin of a head of size 1
_KNOTS = 10  # along each of its sides
_COMPARED_WITHIN = 1.15  # skull radii
_POINTS, _STEPS = 48_000, 150  # drawn in the cube at each step of the search
_FIRST_RATE_MM = 0.25
_STIFFNESS = 0.07
_LATTICE = 32  # points along each side of a volume, between which its bend is interpolated


def on_mean_shape(scans: Sequence[Scan]) -> list[Scan]:
    """Copies whose anatomy lies at the same head coordinates. The bends average to nothing."""
    if len(scans) < 2:
        return list(scans)
    shifts_mm = _register(torch.tensor(np.array([_ridges(scan) for scan in scans]))[:, None])
    return list(map(_bent, scans, shifts_mm, strict=True))


def _ridges(scan: Scan) -> Floats:
    """The cube in 1 mm voxels, with only detail of a few millimetres left, at an even contrast."""
    cube = amplitude_about_origin(scan, (_REACH_MM,) * 3, 0.6)
    return at_even_contrast(cube - gaussian_filter(cube, 4), gaussian_filter, 6, 0.004).astype(np.float32)


def _register(cubes: Tensor) -> Tensor:
    """Smooth shifts (N, 3, *knots) that make the cubes most like each other."""
    own = torch.zeros(len(cubes), 3, _KNOTS, _KNOTS, _KNOTS, requires_grad=True)
    optimiser, rng = torch.optim.Adam([own]), torch.Generator().manual_seed(0)
    for step in range(_STEPS):
        points = _REACH_MM * (2 * torch.rand(3, _POINTS, generator=rng) - 1)
        points = points[:, skull_radius(points[None])[0] < _COMPARED_WITHIN].expand(len(cubes), -1, -1)
        shifts = own - own.mean(0)
        seen = _sample(cubes, points + _sample(shifts, points))[:, 0]
        seen = seen / (seen.square().mean(1, keepdim=True) + 1e-6).sqrt()
        strain = sum(
            shifts.diff(2, axis).square().mean() + 0.2 * shifts.diff(1, axis).square().mean() for axis in (2, 3, 4)
        )
        optimiser.zero_grad()
        (seen.var(0).mean() + _STIFFNESS * strain).backward()
        optimiser.param_groups[0]["lr"] = _FIRST_RATE_MM * (1 - step / _STEPS)
        optimiser.step()
    return (own - own.mean(0)).detach()


def _sample(cubes: Tensor, points_mm: Tensor) -> Tensor:
    """Values (N, C, P) of cubes (N, C, X, Y, Z) at points (N, 3, P)."""
    grid = (points_mm.mT / _REACH_MM).flip(-1)[:, None, None]
    return grid_sample(cubes, grid, padding_mode="border", align_corners=True).flatten(2)


def _bent(scan: Scan, shifts_mm: Tensor) -> Scan:
    shape = scan.voxels.shape
    lattice = np.indices((_LATTICE,) * 3).reshape(3, -1) * (np.array(shape)[:, None] - 1) / (_LATTICE - 1)
    points_mm = (scan.head_from_voxel[:3, :3] @ lattice + scan.head_from_voxel[:3, 3:]) / scan.size
    moved_mm = _sample(shifts_mm[None], torch.tensor(points_mm[None]).float())[0].numpy()
    sources = torch.tensor(lattice + scan.size * scan.voxel_from_head[:3, :3] @ moved_mm).float()
    sources = interpolate(sources.view(1, 3, *(_LATTICE,) * 3), shape, mode="trilinear", align_corners=True)
    voxels = map_coordinates(scan.voxels, sources[0].numpy(), np.float32, order=2)  # linear would blur the speckle
    return replace(scan, voxels=voxels.clip(0, 255).round().astype(np.uint8))
