"""What a screen shows besides anatomy. A stock of each kind is drawn once, and kept on the device."""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from sonoguide.pose_model.network import SIDE
from sonoguide.pose_model.training.dice import Dice

_STOCK = 2048


def covered(dice: Dice, images: Tensor) -> Tensor:
    """The images with black margins, text and callipers."""
    shown, marks = _screens(dice.device)[:, dice.tensor(dice.host.integers(_STOCK, size=len(images)))]
    return torch.maximum(images * shown, marks)


def clutter(dice: Dice, count: int) -> Tensor:
    """Images with no anatomy: blank frames, noise, and rings and blobs that are as round and bright as a skull."""
    return _clutter(dice.device)[dice.tensor(dice.host.integers(_STOCK, size=count))]


@cache
def _screens(device: torch.device) -> Tensor:
    rng, screens = np.random.default_rng(0), np.zeros((2, _STOCK, SIDE, SIDE), np.uint8)
    for shown, marks in zip(*screens, strict=True):
        top, bottom, left, right = rng.integers(-30, 26, 4).clip(0)
        shown[top : SIDE - bottom, left : SIDE - right] = 1
        for _ in range(rng.integers(5)):
            x, y = map(int, rng.integers(-10, SIDE, 2))
            text = "".join(map(chr, rng.integers(43, 91, rng.integers(1, 9))))
            if max(abs(x - SIDE // 2), abs(y - SIDE // 2)) < SIDE // 3:
                text = "+"
            cv2.putText(marks, text, (x, y), cv2.FONT_HERSHEY_PLAIN, rng.uniform(0.3, 0.6), int(rng.integers(120, 256)))
    return torch.from_numpy(screens).to(device)


@cache
def _clutter(device: torch.device) -> Tensor:
    rng, images = np.random.default_rng(0), np.empty((_STOCK, SIDE, SIDE), np.uint8)
    for image in images:
        grain = SIDE >> rng.choice((0, 0, 1, 2, 3, 4, 5, 7))
        noise = rng.integers(0, rng.choice((1, 30, 120, 256)), (grain, grain), np.uint8)
        image[:] = cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        for _ in range(rng.integers(4) * rng.integers(2)):
            centre, radii = rng.integers(30, 98, 2).tolist(), rng.integers(8, 55, 2).tolist()
            grey, width = int(rng.integers(256)), int(rng.choice((-1, 2, 4)))
            cv2.ellipse(image, centre, radii, rng.uniform(0, 180), 0, rng.uniform(120, 500), grey, width)
    return torch.from_numpy(images).to(device)
