"""A volume in its source's world coordinates. It holds nothing else from the source, so no identifier can leak."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np
from isal.igzip import IGzipFile
from numpy.typing import ArrayLike, NDArray

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats, Pixels
from sonoguide.scans.nifti import to_grey

_RAS_FROM_LPS = np.diag([-1.0, -1, 1, 1])


class Volume(NamedTuple):
    voxels: Pixels
    world_from_voxel: Floats  # affine, from indices (i, j, k) into RAS millimetres

    @classmethod
    def from_lps(cls, values: NDArray[Any], axes_mm: Floats, origin_mm: ArrayLike, name: object) -> Volume:
        """From DICOM's and ITK's conventions: values [k, j, i] or [k, j, i, colour], and axes as columns in LPS."""
        lps_from_voxel = np.eye(4)
        lps_from_voxel[:3, :3], lps_from_voxel[:3, 3] = axes_mm, origin_mm
        if not np.isfinite(lps_from_voxel).all() or np.linalg.matrix_rank(axes_mm) < 3:
            raise SonoguideError(f"{name} has no usable voxel size or orientation in its header")
        return cls(to_grey(brightness(values) if values.ndim == 4 else values).T, _RAS_FROM_LPS @ lps_from_voxel)

    @property
    def voxel_mm(self) -> Floats:
        return np.linalg.norm(self.world_from_voxel[:3, :3], axis=0)

    def with_voxel_mm(self, voxel_mm: ArrayLike) -> Volume:
        """The same voxels, directions and origin, with another spacing: one value, or one an axis."""
        return self._replace(world_from_voxel=self.world_from_voxel * np.append(np.divide(voxel_mm, self.voxel_mm), 1))

    def save(self, path: Path) -> None:
        """Write NAME.nii.gz or NAME.nii with a fresh header."""
        image = nibabel.Nifti1Image(self.voxels, self.world_from_voxel)
        image.header.set_xyzt_units("mm")
        image.set_sform(self.world_from_voxel, "scanner")
        directions = self.world_from_voxel[:3, :3] / self.voxel_mm
        if np.allclose(directions.T @ directions, np.eye(3), atol=1e-4):  # a qform cannot hold sheared axes
            image.set_qform(self.world_from_voxel, "scanner")
        with path.open("wb") as file:
            # nibabel's own gzip would take most of a large import's time.
            zipped = IGzipFile("", "wb", 1, file, mtime=0) if path.suffix == ".gz" else nullcontext(file)
            with zipped as stream:
                image.to_stream(stream)


def brightness(colours: NDArray[Any]) -> NDArray[Any]:
    """The brightest of red, green and blue, which keeps the order of a scanner's tinted grey map."""
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def clip_error(name: object) -> SonoguideError:
    return SonoguideError(
        f"{name} is a clip of 2D frames, not a 3D volume; `sonoguide locate` places a clip's frames in the brain"
    )
