"""What a curved probe does to a slice: sector, attenuation, bone shadow, thickness, gain, contact and noise."""

from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from numpy import float32, int32, uint32
from numpy.typing import ArrayLike

from sonoguide.geometry import Floats, Pixels, as_rigid
from sonoguide.imaging.source import BuiltInSource, ImageSource
from sonoguide.scans.kernel import kernel
from sonoguide.scans.scan import IMAGE_SIZE, MAX_IMAGE_SIDE, MM_PER_PIXEL, ImageSize, Scan, image_shape
from sonoguide.scans.threads import run_in_shares

_RAYS = 96
_NOISE_STARTS = 1 << 15
_BONE_LEVEL = 0.6  # of white: brighter echoes cast a shadow
_SHADOW_PER_MM = 0.12
_HALF_BRIGHT_MM = 70.0  # depth beyond the focus at which full attenuation halves the brightness
_FOCUS_MM = 50.0
_WHITE_GREY = 225.0
_DOUBLING_DB = 15.0  # the display is logarithmic: this much gain doubles the grey values


@dataclass(frozen=True)
class Beam:
    """The probe and its settings. Each field is one value, or one for each image."""

    face_mm: ArrayLike = 55.0  # from the probe's face down to the image's centre
    radius_mm: ArrayLike = 50.0  # of the curved face
    half_angle_deg: ArrayLike = 35.0
    attenuation: ArrayLike = 0.3  # 0 to 1: the fading with depth that the scanner leaves uncorrected
    shadow: ArrayLike = 0.3  # 0 to 1: behind bone
    thickness_mm: ArrayLike = 1.0
    gain_db: ArrayLike = 0.0
    contact: ArrayLike = 1.0  # 0 to 1: the share of the face that touches the skin, lost from the ends inwards
    noise: ArrayLike = 0.02  # of white

    @classmethod
    def random(cls, rng: np.random.Generator, count: int) -> Beam:
        """Plausible settings for `count` images."""
        return cls(
            face_mm=rng.uniform(35, 85, count),
            radius_mm=rng.uniform(30, 65, count),
            half_angle_deg=rng.uniform(26, 42, count),
            attenuation=rng.uniform(0, 0.8, count),
            shadow=rng.uniform(0, 0.8, count),
            thickness_mm=rng.uniform(0, 2.5, count),
            gain_db=rng.uniform(-8, 4, count),
            contact=np.minimum(rng.uniform(0.5, 4, count), 1),
            noise=rng.uniform(0, 0.05, count),
        )


def ultrasound(
    scan: Scan,
    poses: Floats,
    beam: Beam,
    size: ImageSize = IMAGE_SIZE,
    mm_per_pixel: float = MM_PER_PIXEL,
    rng: np.random.Generator | None = None,
    source: ImageSource | None = None,
) -> Pixels:
    """Sector images (..., rows, cols) at poses (..., 4, 4), with the beam running down each image."""
    poses = as_rigid(poses)
    layers = poses.reshape(-1, 1, 4, 4)
    if np.any(beam.thickness_mm):
        # Two layers at the Gauss points stand for the mean through the slab. Sliced in turn, they share the cache.
        gaps_mm = np.multiply.outer(beam.thickness_mm, [[-1], [1]]) / 12**0.5
        layers = np.repeat(layers, 2, axis=1)
        layers[..., :3, 3] += gaps_mm * layers[..., :3, 2]
    sliced = (source or BuiltInSource()).slice(scan, layers.reshape(-1, 4, 4), size, mm_per_pixel)
    sliced = sliced.reshape(*layers.shape[:2], *image_shape(size))
    images = apply_beam(sliced, beam, mm_per_pixel, np.random.default_rng(rng), scan.white)
    return images.reshape(*poses.shape[:-2], *images.shape[1:])


def apply_beam(
    slices: Pixels, beam: Beam, mm_per_pixel: ArrayLike, rng: np.random.Generator, white: float = 255.0
) -> Pixels:
    """Sector images from slices (N, rows, cols), or pairs to average (N, 2, rows, cols), whose bone is near `white`."""
    values = [mm_per_pixel, *(getattr(beam, field.name) for field in fields(beam))]
    settings = np.empty((len(slices), len(values)), float32)
    for column, value in enumerate(values):
        settings[:, column] = value
    starts = rng.integers(_NOISE_STARTS, size=len(slices))
    layers = slices if slices.ndim == 4 else slices[:, None]
    images = np.empty_like(layers[:, 0], np.uint8, order="C")
    run_in_shares(
        lambda part: _render(layers[part], settings[part], white, _noise(), starts[part], images[part]),
        len(slices),
        images.shape[1] * images.shape[2],
    )
    return images


@cache
def _noise() -> Floats:
    """Rayleigh noise to read from at random places, which is far cheaper than drawing it for each pixel."""
    return np.random.default_rng(0).rayleigh(0.8, _NOISE_STARTS + MAX_IMAGE_SIDE).astype(float32)


@kernel
def _render(layers: Pixels, settings: Floats, white: float, noise: Floats, starts: np.ndarray, images: Pixels) -> None:
    _, rows, cols = images.shape
    one, zero = float32(1), float32(0)
    across = np.linspace(-1, 1, _RAYS).astype(float32)
    carried, blurred, crossed = np.empty(_RAYS, float32), np.empty(_RAYS + 1, float32), np.empty(_RAYS, float32)
    echo, between = np.zeros(cols + 1, float32), np.empty(cols, float32)  # rays outside the image read the last echo
    places = np.empty(max(cols, _RAYS), uint32)
    before, after = np.empty(cols, float32), np.empty(cols, float32)
    centred = (np.arange(cols) - (cols - 1) / 2).astype(float32)
    for n in range(len(images)):
        pixel_mm, face_mm, radius_mm, half_angle_deg, attenuation, shadow, _, gain_db, contact, noise_level = settings[
            n
        ]
        spread = float32(np.tan(np.radians(half_angle_deg)))
        gain = float32(_WHITE_GREY * 2 ** (gain_db / _DOUBLING_DB))
        fading, opacity = float32(attenuation / _HALF_BRIGHT_MM), float32(shadow * _SHADOW_PER_MM * pixel_mm)
        for ray in range(_RAYS):
            carried[ray] = min(max((float32(1.2) * contact - abs(across[ray])) * float32(5), zero), one)
        start = starts[n]
        for row in range(rows):
            below_apex_mm = float32(face_mm + radius_mm + (row - (rows - 1) / 2) * pixel_mm)
            if below_apex_mm <= 0:
                images[n, row] = 0
                continue
            half_width_px = below_apex_mm * spread / pixel_mm
            for col in range(cols):
                echo[col] = (float32(layers[n, 0, row, col]) + float32(layers[n, -1, row, col])) * float32(0.5 / white)
            blurred[0], blurred[_RAYS - 1], blurred[_RAYS] = carried[0], carried[-1], carried[-1]
            for ray in range(_RAYS - 2):
                blurred[ray + 1] = (carried[ray] + carried[ray + 1] + carried[ray + 2]) * float32(1 / 3)
            # Scattered reads get loops of their own, so that the arithmetic about them vectorises.
            if below_apex_mm > radius_mm:
                for ray in range(_RAYS):
                    places[ray] = min(uint32(int32(across[ray] * half_width_px + float32(cols / 2))), uint32(cols))
                for ray in range(_RAYS):
                    crossed[ray] = echo[places[ray]]
                for ray in range(_RAYS):
                    bone = (crossed[ray] - float32(_BONE_LEVEL)) * float32(1 / (1 - _BONE_LEVEL))
                    carried[ray] *= one - opacity * min(max(bone, zero), one)
            middle = float32((_RAYS - 1) / 2)
            for col in range(cols):
                place = min(max(centred[col] * (middle / half_width_px) + middle, zero), middle + middle)
                places[col], between[col] = int32(place), place - np.floor(place)
            for col in range(cols):
                left = places[col]
                before[col], after[col] = blurred[left], blurred[left + uint32(1)]
            start = (start * 20077 + 12345) % _NOISE_STARTS
            hiss, out = noise[start : start + cols], images[n, row]
            for col in range(cols):
                depth_mm = np.sqrt((centred[col] * pixel_mm) ** 2 + below_apex_mm**2) - radius_mm
                lit = before[col] + between[col] * (after[col] - before[col])
                faded = lit / (one + fading * (depth_mm - float32(_FOCUS_MM)))
                grey = gain * (echo[col] * min(faded, float32(1.15)) + noise_level * hiss[col])
                inside = min(min(depth_mm / pixel_mm, half_width_px - abs(centred[col])) + float32(0.5), one)
                out[col] = int32(min(max(grey, zero), float32(255)) * max(inside, zero) + float32(0.5))
