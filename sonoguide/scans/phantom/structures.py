"""The phantom's named structures, and slices of their map."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError
from sonoguide.geometry import Pixels
from sonoguide.scans.scan import IMAGE_SIZE, MM_PER_PIXEL, ImageSize, Scan, image_shape


class Structure(IntEnum):
    """The codes in `Scan.structures`."""

    NONE = 0
    SKULL = 1
    SUTURE = 2
    BRAIN = 3
    MIDLINE = 4
    CSP = 5
    FRONTAL_HORN = 6
    VENTRICLE = 7
    CHOROID_PLEXUS = 8
    THALAMUS = 9
    BRAINSTEM = 10
    CEREBELLUM = 11
    CISTERNA_MAGNA = 12
    SYLVIAN_FISSURE = 13
    ORBIT = 14

    @property
    def display_name(self) -> str:
        special = {Structure.CSP: "Cavum septi pellucidi", Structure.VENTRICLE: "Lateral ventricle"}
        return special.get(self, self.name.replace("_", " ").capitalize())


def slice_structures(
    scan: Scan, poses: ArrayLike, size: ImageSize = IMAGE_SIZE, mm_per_pixel: float = MM_PER_PIXEL
) -> Pixels:
    """The `Structure` code under each pixel of `scan.slice` with the same arguments."""
    if scan.structures is None:
        raise SonoguideError(f"{scan.name} has no map of structures; only a phantom has one")
    maps, shape = scan.voxel_from_pixel(poses, size, mm_per_pixel), image_shape(size)
    rows, cols = np.ogrid[: shape[0], : shape[1]]
    codes = np.empty((*maps.shape[:-2], *shape), np.uint8)
    for image in np.ndindex(maps.shape[:-2]):
        nearest = [(across * cols + (down * rows + start + 0.5)).astype(np.intp) for across, down, start in maps[image]]
        # The map's faces hold NONE, so clipping gives NONE outside it.
        codes[image] = scan.structures.take(np.ravel_multi_index(nearest, scan.structures.shape, mode="clip"))
    return codes
