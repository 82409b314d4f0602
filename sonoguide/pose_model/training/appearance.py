"""A new scanner for every image: uneven gain, haze, speckle, sharpness and grey map."""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sonoguide.pose_model.network import SIDE, to_device
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.heads import Variety
from sonoguide.pose_model.training.knots import KNOTS_PX, at_pixels, smooth_field

_BLACK = 1e-12  # torch's square root takes eight times as long over exact zeros
_TEXTURE_SIDE = 384
_GRAINS = ((0.3, 0.3), (0.9, 0.4), (0.4, 0.9), (1.6, 0.5), (0.8, 0.8), (2.5, 1.2))  # blur across and down, in pixels


def develop(dice: Dice, layers: Tensor, weights: Tensor, variety: Variety, vigour: float) -> Tensor:
    """uint8 images from layers (N, L, SIDE, SIDE), and the weights at the knots that bring their sum's white to 1."""
    count, strength = len(layers), vigour * variety.scanner
    amount = dice.uniform(0.2, 1.2, count, 1) * strength
    gain, haze, shade = smooth_field(dice, dice.tensor(KNOTS_PX).expand(count, -1, -1), 3, 0.7 * SIDE).unbind(1)
    gain = (amount * (0.3 * gain + variety.patchy * dice.normal(*gain.shape))).exp()
    gain *= (3 + 1.5 * amount * shade).clamp(0.1, 1)
    haze = (amount * (0.07 * haze + 0.03 * dice.normal(count, 1))).clamp(min=-0.06)
    echo = at_pixels(weights * gain[:, None]).mul_(layers).sum(1)
    in_sector = (echo * 40).clamp_(max=1)
    echo.addcmul_(at_pixels(haze), in_sector)

    # Some images trade their finest detail for their neighbour's.
    detail, retextured = _detail(echo), dice.tensor(dice.host.random((count, 1, 1)) < variety.retextured * vigour)
    echo.addcmul_(detail, torch.where(retextured, -1, dice.uniform(-0.8, 0.55, count, 1, 1) * strength))
    borrowed = detail.roll(1, 0).clamp_(-0.06, 0.06).mul_(in_sector)
    echo.addcmul_(borrowed, retextured * dice.uniform(0.3, 1.5, count, 1, 1)).clamp_(min=_BLACK)

    patches = dice.host.integers((len(_GRAINS), _TEXTURE_SIDE - SIDE, _TEXTURE_SIDE - SIDE), size=(count, 3))
    speckle = _speckle_patches(dice.device)[*dice.tensor(patches.T)].mul_(echo.sqrt())
    echo.addcmul_(speckle, dice.uniform(-0.055, 0.165, count, 1, 1).clamp(min=0) * strength)
    echo.mul_(dice.uniform(0.7, 1.25, count, 1, 1)).clamp_(0, 1)
    echo.addcmul_(echo * (1 - echo), (dice.uniform(-0.8, 0.7, count, 1, 1) * strength).clamp(-1, 1))
    return echo.mul_(255).byte()


def _detail(images: Tensor) -> Tensor:
    """What a 3 x 3 binomial blur takes away."""
    summed = pad(images, (1, 1, 1, 1), "replicate")
    for _ in range(2):
        summed = summed[:, 1:] + summed[:, :-1]
        summed = summed[..., 1:] + summed[..., :-1]
    return images.sub(summed, alpha=1 / 16)


@cache
def _speckle_patches(device: torch.device) -> Tensor:
    """By grain, top and left."""
    white = np.random.default_rng(0).standard_normal((_TEXTURE_SIDE, _TEXTURE_SIDE), np.float32)
    grains = [cv2.GaussianBlur(white, (0, 0), sigmaX=across, sigmaY=down) for across, down in _GRAINS]
    return to_device([grain / grain.std() for grain in grains], device).unfold(1, SIDE, 1).unfold(2, SIDE, 1)
