"""Fields over an image, held at a coarse grid of knots, so that a warp or a change of gain costs little."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from sonoguide.geometry import Floats
from sonoguide.pose_model.network import SIDE, to_device
from sonoguide.pose_model.training.dice import Dice

KNOT_SPACING = 8
KNOTS = SIDE // KNOT_SPACING + 1

_STEPS_PX = np.arange(KNOTS) * KNOT_SPACING - (SIDE - 1) / 2
KNOTS_PX = np.stack(np.meshgrid(_STEPS_PX, _STEPS_PX)).reshape(2, -1)
_WAVES = 6


def knot_points(poses: Floats, scale: Floats, device: torch.device) -> Tensor:
    """Where the knots of images lie in the head: (N, 3, KNOTS * KNOTS)."""
    steps = to_device(poses[:, :3, :2] * scale[:, None, None], device)
    return steps @ to_device(KNOTS_PX, device) + to_device(poses[:, :3, 3:], device)


def at_pixels(fields: Tensor) -> Tensor:
    """Fields (..., KNOTS * KNOTS) interpolated to (..., SIDE, SIDE)."""
    shares = _shares(fields.device)
    rows = (fields.reshape(-1, KNOTS) @ shares.T).view(-1, KNOTS, SIDE)
    return torch.bmm(shares.expand(len(rows), -1, -1), rows).view(*fields.shape[:-1], SIDE, SIDE)


@cache
def _shares(device: torch.device) -> Tensor:
    return to_device((1 - np.abs(np.arange(SIDE)[:, None] / KNOT_SPACING - np.arange(KNOTS))).clip(0), device)


def smooth_field(dice: Dice, points: Tensor, outputs: int, wavelength: float) -> Tensor:
    """Random smooth functions of unit variance (N, outputs, P), at points (N, D, P)."""
    count, dimensions, _ = points.shape
    frequency = dice.normal(count, _WAVES, dimensions) * (2 * np.pi / wavelength / dimensions**0.5)
    waves = torch.baddbmm(dice.uniform(0, 2 * np.pi, count, _WAVES, 1), frequency, points).sin_()
    return dice.normal(count, outputs, _WAVES) * (2 / _WAVES) ** 0.5 @ waves


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    return ((values - start) / (end - start)).clamp_(0, 1)
