"""Making one head: choose its size, paint it from the outside in, and scan it."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats, Pixels
from sonoguide.scans.phantom.brain import paint_brain
from sonoguide.scans.phantom.canvas import Canvas
from sonoguide.scans.phantom.echoes import scan_canvas
from sonoguide.scans.phantom.growth import REFERENCE_OUTER_LENGTH_MM, Biometry, median_biometry
from sonoguide.scans.phantom.skull import paint_scalp, paint_skull, shape_vault
from sonoguide.scans.phantom.surroundings import paint_face_and_neck, paint_womb

YOUNGEST_WEEKS, OLDEST_WEEKS = 18, 26
_STREAM = 5  # chosen so that the default head shows its landmarks plainly
_GRID_SHAPE = (192, 208, 184)
_VOXEL_MM = 0.52  # larger in proportion for heads above size 1; never smaller, so that the volume fills an image
_SPREAD = Biometry(0.03, 0.02, cerebellum=0.04, atrium=0.14, cisterna_magna=0.18, csp=0.14)  # relative SD


class Phantom(NamedTuple):
    voxels: Pixels
    head_from_voxel: Floats
    size: float
    structures: Pixels


def make_phantom(weeks: float = 22, seed: int = 0) -> Phantom:
    """A head scanned from its left side. The same age and seed give the same head."""
    if not (isinstance(weeks, Real) and YOUNGEST_WEEKS <= weeks <= OLDEST_WEEKS):
        raise SonoguideError(f"a phantom is {YOUNGEST_WEEKS} to {OLDEST_WEEKS} weeks old, not {weeks!r}")
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise SonoguideError(f"a phantom's seed is a whole number, 0 or more, not {seed!r}")
    rng = np.random.default_rng([int(seed), round(weeks * 7), _STREAM])
    measures_mm = median_biometry(float(weeks)) * (1 + rng.normal(size=len(_SPREAD)).clip(-2, 2) * _SPREAD)
    size = float(Biometry(*measures_mm).occipitofrontal / REFERENCE_OUTER_LENGTH_MM)
    biometry = Biometry(*(measures_mm / size).tolist())
    voxel_mm = _VOXEL_MM * max(size, 1)

    canvas = Canvas(_GRID_SHAPE, voxel_mm / size, rng)
    vault = shape_vault(canvas, biometry)
    paint_womb(canvas)
    paint_face_and_neck(canvas)
    paint_scalp(canvas, vault)
    paint_brain(canvas, vault, biometry, maturity=(weeks - YOUNGEST_WEEKS) / (OLDEST_WEEKS - YOUNGEST_WEEKS))
    paint_skull(canvas, vault)

    head_from_voxel = np.diag([voxel_mm, voxel_mm, voxel_mm, 1])
    head_from_voxel[:3, 3] = (1 - np.array(_GRID_SHAPE)) / 2 * voxel_mm
    return Phantom(scan_canvas(canvas, voxel_mm), head_from_voxel, size, canvas.structures)
