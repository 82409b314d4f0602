"""Reading a NIfTI volume as grey values."""

import math
import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats, Pixels

MAX_VOXELS = 800**3
MAX_SIDE_VOXELS = 4096

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def check_volume_shape(shape: tuple[int, ...], name: object) -> None:
    """Refuse what is not one 3D volume within the limits. The shape can come from a header."""
    shown = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape[:3]) < 2 or math.prod(shape[3:]) != 1:
        raise SonoguideError(f"{name} is not one 3D volume: its shape is {shown}")
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_SIDE_VOXELS:
        raise SonoguideError(
            f"{name} has {shown} voxels; the limit is {MAX_VOXELS:,} in all and {MAX_SIDE_VOXELS} a side, so crop it"
        )


def to_grey(values: NDArray[Any]) -> Pixels:
    """Whole numbers within 0 to 255 as they are, anything else rescaled to that range. NaN becomes black."""
    if values.dtype == np.uint8:
        return values
    finite = np.isfinite(values)
    if not finite.any():
        return np.zeros(values.shape, np.uint8)
    known = values if finite.all() else values[finite]
    low, high = float(known.min()), float(known.max())
    if low >= 0 and high <= 255 and (values.dtype.kind != "f" or (high > 1 and (known == known.round()).all())):
        low, high = 0, 255
    grey = np.subtract(values, low, dtype=np.float32)
    grey *= 255 / (high - low or 1)
    grey[~finite] = 0
    return np.rint(grey, out=grey).astype(np.uint8)


def read_nifti(path: Path) -> tuple[Pixels, Floats]:
    """The grey values and `world_from_voxel`, into RAS millimetres."""
    try:
        image = nibabel.load(path, mmap=False)
        if not isinstance(image, nibabel.Nifti1Image):
            raise ImageFileError("it is another format")
        check_volume_shape(image.shape, path)
        if image.get_data_dtype().kind not in "uif":
            raise SonoguideError(f"{path} does not hold grey values; convert it with `sonoguide import`")
        values = np.asarray(image.dataobj).reshape(image.shape[:3])
    except (OSError, EOFError, zlib.error, ImageFileError, HeaderDataError) as error:
        cause = str(error).splitlines()[0]
        raise SonoguideError(f"cannot read {path} as NIfTI ({cause}); other formats need `sonoguide import`") from error
    world_from_voxel = np.array(image.affine, dtype=np.float64)
    world_from_voxel[:3] *= _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    if not np.isfinite(world_from_voxel).all() or np.linalg.matrix_rank(world_from_voxel[:3, :3]) < 3:
        raise SonoguideError(f"{path} has no usable voxel size or orientation in its header")
    return to_grey(values), world_from_voxel
