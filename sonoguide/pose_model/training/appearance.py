"""A new scanner for every image: uneven gain, haze, speckle, sharpness, grey map, and what covers the picture."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy import float32, int32, uint64

from sonoguide.geometry import Floats, Pixels
from sonoguide.pose_model.network import SIDE
from sonoguide.pose_model.training.heads import KNOT_SPACING, KNOTS, smooth_field
from sonoguide.scans.kernel import kernel

_TEXTURE_SIDE = 384
_GRAINS = ((0.3, 0.3), (0.9, 0.4), (0.4, 0.9), (1.6, 0.5), (0.8, 0.8), (2.5, 1.2))  # blur across and down, in pixels
_KNOT_PLACES = np.stack(np.meshgrid(*[np.linspace(0, 1, KNOTS, dtype=float32)] * 2)).reshape(1, 2, -1)


def develop(rng: np.random.Generator, layers: Pixels, weights: Floats, strength: float = 1.0) -> Pixels:
    """Images from two layers each (N, 2, SIDE, SIDE) and the weights at the knots that bring their sum's white to 1."""
    count = len(layers)
    amount = rng.uniform(0.2, 1.2, (count, 1)).astype(float32) * strength
    gain, haze, shade = smooth_field(rng, _KNOT_PLACES.repeat(count, axis=0), 3, 0.7).transpose(1, 0, 2)
    gain = np.exp(0.3 * amount * gain) * np.clip(3 + 1.5 * amount * shade, 0.1, 1)
    haze = np.maximum(0.07 * amount * haze + rng.normal(0, 0.03, (count, 1)) * amount, -0.06)
    fields = np.concatenate([weights * gain.reshape(count, 1, KNOTS, KNOTS), haze.reshape(count, 1, KNOTS, KNOTS)], 1)
    speckle = rng.uniform(-0.1, 0.3, count).clip(0) * strength
    sharpen = rng.uniform(-1, 0.7, count) * strength
    curve = rng.uniform(-0.8, 0.7, count) * strength
    settings = np.stack([speckle, sharpen, curve, rng.uniform(0.7, 1.25, count)], axis=1).astype(float32)
    patches = rng.integers((len(_GRAINS), _TEXTURE_SIDE - SIDE, _TEXTURE_SIDE - SIDE), size=(count, 3))
    images = np.empty((count, SIDE, SIDE), np.uint8)
    _develop(layers, fields.astype(float32), settings, _textures(), patches, images)
    return images


def cover(rng: np.random.Generator, image: Pixels) -> None:
    """Add what a scanner's screen has, in place: black margins, text, and callipers."""
    top, bottom, left, right = rng.integers(-30, 26, 4).clip(0)
    image[:top] = image[SIDE - bottom :] = image[:, :left] = image[:, SIDE - right :] = 0
    for _ in range(rng.integers(5)):
        x, y = map(int, rng.integers(-10, SIDE, 2))
        text = "".join(map(chr, rng.integers(43, 91, rng.integers(1, 9))))
        if max(abs(x - SIDE // 2), abs(y - SIDE // 2)) < SIDE // 3:
            text = "+"
        cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_PLAIN, rng.uniform(0.3, 0.6), int(rng.integers(120, 256)))


def clutter(rng: np.random.Generator, count: int) -> Pixels:
    """Images with no anatomy: blank frames, noise, and rings and blobs that are as round and bright as a skull."""
    images = np.empty((count, SIDE, SIDE), np.uint8)
    for image in images:
        grain = SIDE >> rng.choice((0, 0, 1, 2, 3, 4, 5, 7))
        noise = rng.integers(0, rng.choice((1, 30, 120, 256)), (grain, grain), np.uint8)
        image[:] = cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        for _ in range(rng.integers(4) * rng.integers(2)):
            centre, radii = rng.integers(30, 98, 2).tolist(), rng.integers(8, 55, 2).tolist()
            grey, width = int(rng.integers(256)), int(rng.choice((-1, 2, 4)))
            cv2.ellipse(image, centre, radii, rng.uniform(0, 180), 0, rng.uniform(120, 500), grey, width)
    return images


@cache
def _textures() -> Floats:
    white = np.random.default_rng(0).standard_normal((_TEXTURE_SIDE, _TEXTURE_SIDE), float32)
    grains = [cv2.GaussianBlur(white, (0, 0), sigmaX=across, sigmaY=down) for across, down in _GRAINS]
    return np.array([grain / grain.std() for grain in grains])


@kernel
def _develop(layers: Pixels, fields: Floats, settings: Floats, textures: Floats, patches: Any, images: Pixels) -> None:
    lines, mixed = np.empty((3, KNOTS, SIDE), float32), np.zeros((SIDE + 2, SIDE + 2), float32)
    shares = (np.arange(KNOT_SPACING) / KNOT_SPACING).astype(float32)
    zero, one = float32(0), float32(1)
    for n in range(len(images)):
        speckle, sharpen, curve, brightness = settings[n]
        for field in range(3):
            for line in range(KNOTS):
                for knot in range(KNOTS - 1):
                    left, right = fields[n, field, line, knot], fields[n, field, line, knot + 1]
                    for col in range(uint64(KNOT_SPACING)):
                        lines[field, line, uint64(knot * KNOT_SPACING) + col] = left + shares[col] * (right - left)
        for row in range(SIDE):
            line, share, out = row // KNOT_SPACING, shares[row % KNOT_SPACING], mixed[row + 1, 1:]
            for col in range(SIDE):
                first = lines[0, line, col] + share * (lines[0, line + 1, col] - lines[0, line, col])
                second = lines[1, line, col] + share * (lines[1, line + 1, col] - lines[1, line, col])
                haze = lines[2, line, col] + share * (lines[2, line + 1, col] - lines[2, line, col])
                echo = first * float32(layers[n, 0, row, col]) + second * float32(layers[n, 1, row, col])
                out[col] = echo + haze * min(echo * float32(40), one)  # no haze outside the sector
        for row in range(SIDE):
            grain = textures[patches[n, 0], patches[n, 1] + row, patches[n, 2] :]
            above, here, below, out_row = mixed[row], mixed[row + 1], mixed[row + 2], images[n, row]
            for col in range(SIDE):
                around = (above[col + 1] + below[col + 1] + here[col] + here[col + 2]) * float32(0.25)
                echo = max(here[col + 1] + sharpen * float32(0.8) * (here[col + 1] - around), zero)
                echo = min(max(brightness * (echo + speckle * grain[col] * np.sqrt(echo) * float32(0.55)), zero), one)
                out_row[col] = int32(float32(255) * (echo + curve * echo * (one - echo)))
