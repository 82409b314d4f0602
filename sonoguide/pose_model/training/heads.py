"""A new head for every image, made by bending, mirroring and blending the few that there are.

Everything here is in the millimetres of a head of size 1. An image is sampled on a sheet through its knots.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Bools, Floats, rotation_from_vector
from sonoguide.pose_model.network import to_device
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.knots import at_pixels, ramp, smooth_field
from sonoguide.pose_model.training.volumes import volumes_on
from sonoguide.scans.scan import Scan


@dataclass(frozen=True)
class Variety:
    """How far made heads stray from the scans. Lengths are standard deviations."""

    brain_mm: float = 1.3  # alike in both hemispheres, so that asymmetry keeps meaning roll
    brain_size: float = 0.05  # within the skull
    asymmetry_mm: float = 0.35
    ripple_mm: float = 0.3  # of each knot by itself, which keeps a scan's speckle from being learned by heart
    skull_mm: float = 1.3  # the skull and what surrounds it move apart from the brain
    skull_deg: float = 4.0
    stretch: float = 0.05
    shear: float = 0.07
    swing: float = 0.15
    scanner: float = 0.65  # the strength of changes in gain, haze, speckle and grey map
    patchy: float = 0.2  # the gain of each knot by itself
    retextured: float = 0.4  # the share of images that take another's finest detail
    blended: float = 0.7  # the share of images made from two heads
    trimmed: float = 0.4  # the share of volumes that end near the head


class Heads:
    def __init__(self, scans: Sequence[Scan], chances: Floats, variety: Variety, device: torch.device) -> None:
        self.chances, self.variety = chances / chances.sum(), variety
        self.white = np.array([scan.white for scan in scans])
        self.volumes = volumes_on(device, [np.pad(scan.voxels, 1) for scan in scans])
        maps = np.array([scan.voxel_from_head[:3] * (scan.size, scan.size, scan.size, 1) for scan in scans])
        maps[..., 3] += 1
        self.voxel_from_head = maps

    def layers(
        self, dice: Dice, points: Tensor, warp: Floats, single: Bools, set_size: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Two slices (N, 2, SIDE, SIDE) for each sheet of knots, and the weights at the knots that blend them.

        Each run of `set_size` images is cut from one head. `warp` multiplies its bending, and a `single` head gets no
        second layer; both are taken from the run's first image.
        """

        def by_image(fields: Tensor) -> Tensor:
            return fields.unflatten(-1, (set_size, -1)).movedim(-2, 1).flatten(0, 1)

        rng, count = dice.host, len(points) // set_size
        points = points.unflatten(0, (count, set_size)).movedim(1, -2).flatten(-2)
        radius = skull_radius(points)
        bent = points + self._bend(dice, points, radius) * dice.tensor(warp[::set_size, None, None])
        chosen = rng.choice(len(self.chances), (count, 2), p=self.chances)
        maps = self.voxel_from_head[chosen]
        # The beam runs along +x in a scan. Mostly both layers are seen from one side, which may be either.
        side = rng.choice((-1, 1), (count, 1)) * np.where(rng.random((count, 2)) < (0, 0.2), -1, 1)
        maps[..., 0] *= side[..., None]
        knots = by_image(dice.tensor(maps[..., :3]) @ bent[:, None] + dice.tensor(maps[..., 3:]))
        blended = (rng.random(count) < self.variety.blended) & ~single[::set_size]
        used = np.where(np.c_[np.ones(count, bool), blended], chosen, -1).repeat(set_size, axis=0)
        slices = self.volumes.slice_bent(used.ravel(), knots.flatten(0, 1)).unflatten(0, (-1, 2))
        trimmed = dice.tensor(np.flatnonzero((rng.random(count) < self.variety.trimmed).repeat(set_size)))
        if len(trimmed):
            inside_mm = by_image(_inside_mm(dice, points))[trimmed]
            slices[trimmed] *= at_pixels(inside_mm).clamp_(0, 1)[:, None]
        share = _second_share(dice, points, radius) * dice.tensor(blended[:, None])
        return slices, by_image(torch.stack([1 - share, share], dim=1) / dice.tensor(self.white[chosen, None]))

    def _bend(self, dice: Dice, points: Tensor, radius: Tensor) -> Tensor:
        count, variety = len(points), self.variety
        x, y, _ = points.unbind(1)
        skull_share = ramp(radius, 0.6, 0.95)[:, None]
        brain = variety.brain_mm * smooth_field(dice, torch.cat([x.abs()[:, None], points[:, 1:]], dim=1), 3, 55)
        brain[:, 0] *= (x / 14).clamp(-1, 1)
        brain += variety.brain_size * dice.normal(count, 1, 1) * (1 - skull_share) * points
        brain += variety.asymmetry_mm * smooth_field(dice, points, 3, 60)
        turn_deg = dice.host.normal(0, variety.skull_deg, (count, 3)) * (0.7, 1, 0.8)
        skull = variety.skull_mm * smooth_field(dice, points, 3, 90)
        skull += dice.tensor(rotation_from_vector(turn_deg) - np.eye(3)) @ points
        skull += dice.tensor(dice.host.normal(0, variety.skull_mm, (count, 3, 1)) * [[0.3], [0.6], [1]])
        stretch = variety.stretch * dice.normal(count, 3, 1)
        bend = brain + skull_share * (skull - brain / 2)
        bend += (stretch - stretch.mean(1, keepdim=True)) * points + variety.ripple_mm * dice.normal(*points.shape)
        # An oblique beam shears the head along the midline, and turns the sector and its streaks against the head.
        shear, swing = dice.normal(2, count, 1)
        swing = swing * variety.swing * ramp(radius, 1.05, 1.5)
        bend[:, 0] -= swing * y
        bend[:, 1] += (variety.shear * shear + swing) * x
        return bend


def skull_radius(points: Tensor) -> Tensor:
    """0 in the middle of the head and 1 on the skull, for points (N, 3, P)."""
    centre, radii = to_device([SKULL_CENTRE_MM, SKULL_RADII_MM], points.device)[..., None]
    return ((points - centre) / radii).square().sum(1).sqrt()


def _second_share(dice: Dice, points: Tensor, radius: Tensor) -> Tensor:
    """How much of the second head shows at each knot: in patches, in one hemisphere, or outside the brain."""
    overall, patches, hemisphere, outside, surroundings = dice.normal(5, len(points), 1)
    logit = 1.5 * (patches * smooth_field(dice, points, 1, 60)[:, 0] + hemisphere * (points[:, 0] / 4).clamp(-1, 1))
    logit += overall + 4 * outside * ramp(radius, 0.75, 0.9) + 6 * surroundings * ramp(radius, 1.1, 1.25)
    return logit.sigmoid()


def _inside_mm(dice: Dice, points: Tensor) -> Tensor:
    """How far each knot lies within a few random walls, so that where a volume ends tells nothing of the head."""
    normals = dice.host.normal(size=(len(points), 4, 3))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    reach_mm = np.linalg.norm(normals * SKULL_RADII_MM, axis=-1) * dice.host.uniform(0.75, 1.6, normals.shape[:2])
    return (dice.tensor(reach_mm[..., None]) - dice.tensor(normals) @ points).amin(1)
