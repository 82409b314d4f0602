"""A volume to paint anatomy on, with shapes and brushes.

Lengths are head-frame millimetres of a head of size 1. Greys are those shown before shadows, haze and speckle.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sonoguide.geometry import Floats
from sonoguide.scans.phantom.noise import smooth_noise
from sonoguide.scans.phantom.structures import Structure

type Box = tuple[slice, ...]
_MARGIN_MM = 2.0  # around a shape, for its soft edge and its outline
_FAR = 9.0


class Shape(NamedTuple):
    """A solid within a box of the canvas."""

    box: Box
    distance: Floats  # roughly in millimetres from its surface, negative inside

    def grown(self, mm: float) -> Shape:
        return Shape(self.box, self.distance - mm)

    def without(self, distance: Floats) -> Shape:
        """What is left after cutting away another solid, given by its distances in the same box."""
        return Shape(self.box, np.maximum(self.distance, -distance))


class Surface(NamedTuple):
    """The voxels on a shape's surface, one entry each."""

    voxels: NDArray[np.intp]  # flat indices into the canvas
    x: Floats
    y: Floats
    z: Floats
    cover: Floats  # 1 in the middle of the surface, falling to 0 on either side
    facing: Floats  # 1 where the beam meets it squarely, 0 where it grazes


class Canvas:
    """Grey, loss, reverberation and structure at each voxel of a grid centred on the head frame's origin."""

    def __init__(self, shape: tuple[int, int, int], step_mm: float, rng: np.random.Generator) -> None:
        self.shape, self.step_mm, self.rng = shape, step_mm, rng
        self.axes = [((np.arange(side) - (side - 1) / 2) * step_mm).astype(np.float32) for side in shape]
        self.grey = np.zeros(shape, np.float32)
        self.loss = np.zeros(shape, np.float32)  # of the logarithm of the greys behind, per millimetre
        self.ringing = np.zeros(shape, np.float32)  # haze shed onto what lies behind, per millimetre
        self.structures = np.zeros(shape, np.uint8)
        self.mottle = smooth_noise(rng, shape, (1.3 / step_mm, 3.2 / step_mm, 3.2 / step_mm))  # varies greys
        self.wobble = smooth_noise(rng, shape, (4.5 / step_mm,) * 3)  # varies shapes
        # The curved probe's centre, from which every ray starts.
        self.apex = (-rng.uniform(75, 125) * np.array([1, rng.normal(0, 0.09), rng.normal(0, 0.08)])).tolist()

    def vary(self, value: float, share: float = 0.12) -> float:
        """`value`, more or less."""
        return value * self.rng.uniform(1 - share, 1 + share)

    def box(self, low: ArrayLike, high: ArrayLike) -> Box:
        corners = zip(self.axes, np.asarray(low), np.asarray(high), strict=True)
        return tuple(slice(*axis.searchsorted([start, stop])) for axis, start, stop in corners)

    def coordinates(self, box: Box) -> tuple[Floats, ...]:
        """x, y and z in a box, shaped to broadcast."""
        return np.ix_(*(axis[part] for axis, part in zip(self.axes, box, strict=True)))

    def ellipsoid(self, centre: ArrayLike, radii: ArrayLike, rough_mm: float = 0.25) -> Shape:
        return self.blobs(np.concatenate([centre, radii])[None], rough_mm)

    def tube(self, knots: ArrayLike, rough_mm: float = 0.25) -> Shape:
        """An ellipsoid swept through rows of (x, y, z, and three radii)."""
        path = np.asarray(knots, float)
        strides = np.linalg.norm(np.diff(path[:, :3], axis=0) / (path[1:, 3:] + path[:-1, 3:]) * 2, axis=1)
        along = np.concatenate([[0], strides.cumsum()])
        stops = np.linspace(0, along[-1], int(along[-1] / 0.45) + 2)
        path = np.stack([np.interp(stops, along, column) for column in path.T], axis=1)
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
        return self.blobs(path, rough_mm)

    def blobs(self, ellipsoids: ArrayLike, rough_mm: float = 0.25) -> Shape:
        """The union of ellipsoids, given as rows of (x, y, z, and three radii)."""
        rows = np.asarray(ellipsoids, np.float32)
        centres, radii = rows[:, :3], rows[:, 3:]
        thinnest = float(radii.min(axis=1).mean())
        reach = radii + np.maximum(_MARGIN_MM, radii * min(_MARGIN_MM / thinnest, 0.5))
        box = self.box((centres - reach).min(axis=0), (centres + reach).max(axis=0))
        squared = np.full(self.grey[box].shape, (1 + _FAR / thinnest) ** 2, np.float32)
        for centre, radius, extent in zip(centres, radii, reach, strict=True):
            own = self.box(centre - extent, centre + extent)
            x, y, z = (((at - c) / r) ** 2 for at, c, r in zip(self.coordinates(own), centre, radius, strict=True))
            part = squared[within(own, box)]
            np.minimum(part, x + (y + z), out=part)
        return Shape(box, (np.sqrt(squared) - 1) * thinnest + rough_mm * self.wobble[box])

    def fill(
        self,
        shape: Shape,
        grey: float,
        structure: Structure | None = None,
        *,
        soft_mm: float = 0.6,
        mottled: float = 0.08,
        loss: float = 0,
    ) -> None:
        cover = np.clip(0.5 - shape.distance * (1 / soft_mm), 0, 1)
        under = self.grey[shape.box]
        under += cover * (self.mottle[shape.box] * (grey * mottled) + grey - under)
        if loss:
            self.loss[shape.box] += loss * cover
        if structure is not None:
            self.structures[shape.box][shape.distance < 0] = structure

    def surface(self, shape: Shape, width_mm: float) -> Surface:
        near = np.abs(shape.distance) < width_mm * 1.2
        near[[0, -1]] = near[:, [0, -1]] = near[..., [0, -1]] = False
        at, distance = np.flatnonzero(near), shape.distance.ravel()
        strides = near.shape[1] * near.shape[2], near.shape[2], 1
        slope = [distance.take(at + stride) - distance.take(at - stride) for stride in strides]
        i, j, k = (index + part.start for index, part in zip(np.unravel_index(at, near.shape), shape.box, strict=True))
        x, y, z = self.axes[0].take(i), self.axes[1].take(j), self.axes[2].take(k)
        ray = x - self.apex[0], y - self.apex[1], z - self.apex[2]
        steepness = np.sqrt(_dot(slope, slope)) + 1e-6
        across = distance.take(at) / np.minimum(steepness, 2.4 * self.step_mm) * (2 * self.step_mm / width_mm)
        cover = np.maximum(1 - across**2, 0) ** 2
        facing = np.abs(_dot(slope, ray)) / (steepness * np.sqrt(_dot(ray, ray)))
        return Surface((i * self.shape[1] + j) * self.shape[2] + k, x, y, z, cover, facing)

    def reflect(
        self,
        surface: Surface,
        grey: Floats | float,
        where: Floats | float = 1.0,
        *,
        matt: float = 0.1,
        gloss: int = 4,
        patchy: float = 0.2,
    ) -> None:
        """Brighten a surface: fully where it faces the beam, and by the share `matt` where the beam grazes it."""
        flat = self.grey.ravel()
        under = flat.take(surface.voxels)
        strength = surface.cover * where * (matt + (1 - matt) * surface.facing**gloss)
        bright = grey * (1 + patchy * (0.9 * self.mottle.take(surface.voxels) + 0.4 * self.wobble.take(surface.voxels)))
        flat[surface.voxels] = under + strength * np.maximum(bright - under, 0)


def within(inner: Box, outer: Box) -> Box:
    """Where a box lies in the array of a box that holds it."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def ramp(value: Floats, zero: float, one: float) -> Floats:
    """0 at `zero` and beyond, 1 at `one` and beyond, and linear between."""
    return np.clip((value - zero) / (one - zero), 0, 1)


def _dot(a: Sequence[Floats], b: Sequence[Floats]) -> Floats:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
