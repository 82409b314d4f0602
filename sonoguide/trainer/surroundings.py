"""Made-up maternal tissue that fills the learner's picture around the scanned head.

Without it the straight edges of the scan's box would show, and would give the planes away.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats, Pixels, rigid, transform_points
from sonoguide.imaging.belly import BELLY_RADIUS_MM
from sonoguide.scans.scan import ImageSize, Scan, image_shape

_KEPT_RADII_MM = np.array([37.0, 44.0, 37.0])  # all of the scan shows inside this ellipsoid, for a head of size 1
_FADE = 0.2  # and none of it this much further out
_COARSE = 8  # pixels to one point of the blend

_VOXEL_MM = np.array([1.6, 0.8, 1.6])  # speckle is finer along the beam
_SHAPE = (200, 240, 200)
_CORNER_MM = np.array([-160.0, -16.0, -160.0])
# Brightness, of white, by millimetres under the skin: skin, fat, muscle between its sheaths, then the womb.
_LAYERS = {0: 0.7, 7: 0.7, 9: 0.3, 13: 0.27, 14: 0.62, 15.5: 0.3, 19: 0.25, 20: 0.6, 22: 0.4, 60: 0.38, 130: 0.24}


@dataclass(frozen=True)
class Surrounded:
    """An `ImageSource` for one picture, whose poses are the layers of a slab. `in_belly` is its pose on the belly."""

    in_belly: Floats

    def slice(self, scan: Scan, poses: Floats, size: ImageSize, mm_per_pixel: float) -> Pixels:
        rows, cols = image_shape(size)
        right, down = (
            np.linspace(_COARSE - side, side - _COARSE, side // _COARSE) * mm_per_pixel / 2 for side in (cols, rows)
        )
        points = transform_points(poses[0], np.stack(np.broadcast_arrays(right, down[:, None], 0), axis=-1))
        from_centre_mm = points / scan.size - SKULL_CENTRE_MM
        outside = np.clip((np.linalg.norm(from_centre_mm / _KEPT_RADII_MM, axis=-1) - 1) / _FADE, 0, 1)
        layers = scan.slice(poses, size, mm_per_pixel)
        # A real scan is black beyond the sector in which it was taken.
        unscanned = cv2.resize(layers[0], outside.shape[::-1], interpolation=cv2.INTER_AREA) == 0
        unscanned &= np.linalg.norm(from_centre_mm / SKULL_RADII_MM, axis=-1) > 1
        outside = np.maximum(outside, np.minimum(cv2.GaussianBlur(2.5 * unscanned, (5, 5), 1), 1))
        kept, added = (
            cv2.resize(np.rint(share).astype(np.uint8), (cols, rows))
            for share in (255 - 255 * outside, scan.white * outside)
        )
        tissue = cv2.multiply(_tissue().slice(self.in_belly, size, mm_per_pixel), added, scale=1 / 255)
        return np.stack([cv2.add(cv2.multiply(layer, kept, scale=1 / 255), tissue) for layer in layers])


@cache
def _tissue() -> Scan:
    """A volume in the belly's frame, in which white is 255."""
    rng = np.random.default_rng(0)
    x, y, z = (
        corner + step * index
        for corner, step, index in zip(_CORNER_MM, _VOXEL_MM, np.indices(_SHAPE, sparse=True), strict=True)
    )
    squares = [np.square(along, dtype=np.float32) for along in (x, y - BELLY_RADIUS_MM, z)]
    under_mm = BELLY_RADIUS_MM - np.sqrt(squares[0] + squares[1] + squares[2])
    by_quarter_mm = 255 * np.interp(np.arange(700) / 4, list(_LAYERS), list(_LAYERS.values())).astype(np.float32)
    grey = by_quarter_mm.take((4 * under_mm).astype(np.intp), mode="clip")
    speckle = gaussian_filter(rng.standard_normal((64, 64, 64), np.float32), 0.55, mode="wrap")
    patches = gaussian_filter(rng.standard_normal((50, 50, 50), np.float32), 2.5, mode="wrap")
    for noise, strength in ((speckle, 0.26), (patches, 0.13)):  # tiles of unlike size hide each other's repeats
        grey *= np.pad(1 + strength * noise / noise.std(), [(0, side - len(noise)) for side in _SHAPE], mode="wrap")
    belly_from_voxel = rigid(np.diag(_VOXEL_MM), _CORNER_MM)
    return Scan(grey.clip(0, 255).astype(np.uint8), belly_from_voxel, name="tissue")
