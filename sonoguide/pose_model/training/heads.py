"""A new head for every image, made by bending, mirroring and blending the few that there are.

Everything here is in the millimetres of a head of size 1. An image is sampled on a sheet through a grid of knots,
so a warp costs only its value at the knots.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy import float32

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Bools, Floats, Pixels, rotation_from_vector
from sonoguide.pose_model.network import SIDE
from sonoguide.pose_model.training.volumes import volumes_on
from sonoguide.scans.scan import Scan

KNOT_SPACING = 8
KNOTS = SIDE // KNOT_SPACING + 1

_STEPS_PX = np.arange(KNOTS) * KNOT_SPACING - (SIDE - 1) / 2
_KNOTS_PX = np.stack(np.meshgrid(_STEPS_PX, _STEPS_PX)).reshape(2, -1)


@dataclass(frozen=True)
class Variety:
    """How far made heads stray from the scans. Lengths are standard deviations."""

    brain_mm: float = 1.3  # alike in both hemispheres, so that asymmetry keeps meaning roll
    asymmetry_mm: float = 0.35
    skull_mm: float = 1.3  # the skull and what surrounds it move apart from the brain
    skull_deg: float = 4.0
    stretch: float = 0.05
    shear: float = 0.07
    swing: float = 0.15
    scanner: float = 0.65  # the strength of changes in gain, haze, speckle and grey map
    blended: float = 0.7  # the share of images made from two heads


class Heads:
    def __init__(
        self, scans: Sequence[Scan], chances: Floats, variety: Variety, device: torch.device | None = None
    ) -> None:
        self.chances, self.variety = chances / chances.sum(), variety
        self.white = np.array([scan.white for scan in scans], float32)
        # Sampling repeats the edge voxels, so give each volume a black edge.
        self.volumes = volumes_on(device, [np.pad(scan.voxels, 1) for scan in scans])
        maps = np.array([scan.voxel_from_head[:3] * (scan.size, scan.size, scan.size, 1) for scan in scans], float32)
        maps[..., 3] += 1
        self.voxel_from_head = maps

    def layers(
        self, rng: np.random.Generator, points: Floats, warp: Floats, single: Bools, set_size: int = 1
    ) -> tuple[Pixels, Floats]:
        """Two slices (N, 2, SIDE, SIDE) for each sheet of knots, and the weights (N, 2, KNOTS, KNOTS) that blend them.

        Each run of `set_size` images is cut from one head. `warp` multiplies its bending, and a `single` head gets no
        second layer; both are taken from the run's first image.
        """
        count = len(points) // set_size
        points = points.reshape(count, set_size, 3, -1).swapaxes(1, 2).reshape(count, 3, -1)
        radius = skull_radius(points)
        bent = points + self._bend(rng, points, radius) * warp[::set_size, None, None].astype(float32)
        chosen = rng.choice(len(self.chances), (count, 2), p=self.chances)
        maps = self.voxel_from_head[chosen]
        # The beam runs along +x in a scan. Mostly both layers are seen from one side, which may be either.
        side = rng.choice((-1, 1), (count, 1)) * np.where(rng.random((count, 2)) < (0, 0.2), -1, 1)
        maps[..., 0] *= side[..., None]
        knots = (maps[..., :3] @ bent[:, None] + maps[..., 3:]).reshape(count, 2, 3, set_size, KNOTS, KNOTS)
        knots = np.moveaxis(knots, 3, 1).reshape(-1, 2, 3, KNOTS, KNOTS)
        blended = (rng.random(count) < self.variety.blended) & ~single[::set_size]
        slices = np.zeros((len(knots), 2, SIDE, SIDE), np.uint8)
        used = np.where(np.c_[np.ones(count, bool), blended], chosen, -1).repeat(set_size, axis=0)
        slices[used >= 0] = self.volumes.slice_bent(used[used >= 0], knots[used >= 0], KNOT_SPACING)
        share = (_second_share(rng, points, radius) * blended[:, None]).reshape(-1, KNOTS, KNOTS)
        white = self.white[chosen].repeat(set_size, axis=0)
        return slices, np.stack([1 - share, share], axis=1) / white[..., None, None]

    def _bend(self, rng: np.random.Generator, points: Floats, radius: Floats) -> Floats:
        count, variety = len(points), self.variety
        folded = points.copy()
        folded[:, 0] = np.abs(folded[:, 0])
        brain = variety.brain_mm * smooth_field(rng, folded, 3, 55)
        brain[:, 0] *= np.clip(points[:, 0] / 14, -1, 1)
        brain += variety.asymmetry_mm * smooth_field(rng, points, 3, 60)
        turn_deg = rng.normal(0, variety.skull_deg, (count, 3)) * (0.7, 1, 0.8)
        turn = (rotation_from_vector(turn_deg) - np.eye(3)).astype(float32)
        skull = variety.skull_mm * smooth_field(rng, points, 3, 90) + turn @ points
        skull += (rng.normal(0, variety.skull_mm, (count, 3, 1)) * [[0.3], [0.6], [1]]).astype(float32)
        stretch = rng.normal(0, variety.stretch, (count, 3, 1)).astype(float32)
        stretch -= stretch.mean(axis=1, keepdims=True)
        outwards = ramp(radius, 0.6, 0.95)[:, None]
        bend = brain + outwards * (skull - brain / 2) + stretch * points
        # An oblique beam shears the head along the midline, and turns the sector and its streaks against the head.
        shear, swing = rng.standard_normal((2, count, 1), float32)
        swing = swing * variety.swing * ramp(radius, 1.05, 1.5)
        bend[:, 0] -= swing * points[:, 1]
        bend[:, 1] += (variety.shear * shear + swing) * points[:, 0]
        return bend


def knot_points(poses: Floats, scale: Floats) -> Floats:
    """Where the knots of images lie in the head: (N, 3, KNOTS * KNOTS)."""
    return (poses[:, :3, :2] * scale[:, None, None] @ _KNOTS_PX + poses[:, :3, 3:]).astype(float32)


def skull_radius(points: Floats) -> Floats:
    """0 in the middle of the head and 1 on the skull, for points (N, 3, P)."""
    relative = (points - SKULL_CENTRE_MM[:, None].astype(float32)) / SKULL_RADII_MM[:, None].astype(float32)
    return np.sqrt(np.einsum("nap,nap->np", relative, relative))


def smooth_field(rng: np.random.Generator, points: Floats, outputs: int, wavelength: float, waves: int = 6) -> Floats:
    """Random smooth functions of unit variance (N, outputs, P), at points (N, D, P)."""
    count, dimensions, _ = points.shape
    wavenumber = float32(2 * np.pi / wavelength / dimensions**0.5)
    frequency = rng.standard_normal((count, waves, dimensions), float32) * wavenumber
    phase = rng.random((count, waves, 1), float32) * float32(2 * np.pi)
    amplitude = rng.standard_normal((count, outputs, waves), float32) * float32((2 / waves) ** 0.5)
    return amplitude @ np.sin(frequency @ points + phase)


def _second_share(rng: np.random.Generator, points: Floats, radius: Floats) -> Floats:
    """How much of the second head shows at each knot: in patches, in one hemisphere, or outside the brain."""
    count = len(points)
    patches, hemisphere, outside, surroundings = rng.standard_normal((4, count, 1), float32)
    logit = 1.5 * patches * smooth_field(rng, points, 1, 60)[:, 0] + 1.5 * hemisphere * np.clip(points[:, 0] / 4, -1, 1)
    logit += 4 * outside * ramp(radius, 0.75, 0.9) + 6 * surroundings * ramp(radius, 1.1, 1.25)
    return 0.5 + 0.5 * np.tanh(logit / 2 + rng.standard_normal((count, 1), float32) / 2)


def ramp(values: Floats, start: float, end: float) -> Floats:
    return np.clip((values - start) / (end - start), 0, 1)
