"""A 3D scan in the head frame, and its slices."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import STANDARD_PLANES, Floats, Pixels, as_rigid, standard_plane
from sonoguide.scans.kernel import PackedVolume
from sonoguide.scans.nifti import check_volume_shape, read_nifti
from sonoguide.scans.sidecar import Sidecar, sidecar_path

IMAGE_SIZE = 128
MM_PER_PIXEL = 0.75
MAX_IMAGE_SIDE = 8192

ImageSize = int | tuple[int, int]  # a square's side, or (rows, cols)


def image_shape(size: ImageSize) -> tuple[int, int]:
    rows, cols = size if isinstance(size, tuple | list) else (size, size)
    if not all(isinstance(side, int | np.integer) and 1 <= side <= MAX_IMAGE_SIDE for side in (rows, cols)):
        raise SonoguideError(f"the image size must be a whole number from 1 to {MAX_IMAGE_SIDE}, not {size!r}")
    return int(rows), int(cols)


@dataclass(frozen=True, eq=False)
class Scan:
    """A volume of grey values with a fetal head at a known place in it."""

    voxels: Pixels = field(repr=False)
    head_from_voxel: Floats = field(repr=False)  # affine, from indices (i, j, k) into head-frame millimetres
    size: float = 1.0  # the head's length relative to the reference head
    weeks: float | None = None
    planes: dict[str, Floats] = field(default_factory=dict, repr=False)  # annotated; they replace the defaults
    name: str = "scan"
    path: Path | None = None
    structures: Pixels | None = field(default=None, repr=False)  # a phantom's structure code at each voxel

    def __post_init__(self) -> None:
        check_volume_shape(self.voxels.shape, self.name)
        if self.voxels.dtype != np.uint8 or self.voxels.ndim != 3:
            raise SonoguideError(f"a scan's voxels must be a 3D uint8 array, not {self.voxels.dtype}")

    @classmethod
    def load(cls, path: StrPath) -> Scan:
        """Read NAME.nii.gz or NAME.nii with its sidecar NAME.json."""
        path = Path(path)
        if not path.exists():
            raise SonoguideError(f"no such scan: {path}")
        voxels, world_from_voxel = read_nifti(path)
        beside = sidecar_path(path)
        if not beside.exists():
            raise SonoguideError(f"{path} is not aligned: {beside.name} is missing; make it with `sonoguide import`")
        sidecar = Sidecar.read(beside)
        head_from_voxel = np.linalg.solve(sidecar.world_from_head, world_from_voxel)
        return cls(voxels, head_from_voxel, sidecar.size, sidecar.weeks, sidecar.planes, beside.stem, path.absolute())

    @classmethod
    def phantom(cls, weeks: float = 22, seed: int = 0) -> Scan:
        """A synthetic fetal head of 18 to 26 weeks, different for each seed."""
        from sonoguide.scans.phantom import make_phantom

        head = make_phantom(weeks, seed)
        name = f"phantom-{weeks:g}w-{seed}"
        return cls(head.voxels, head.head_from_voxel, head.size, weeks, name=name, structures=head.structures)

    @cached_property
    def packed(self) -> PackedVolume:
        return PackedVolume(self.voxels)

    @cached_property
    def voxel_from_head(self) -> Floats:
        return np.linalg.inv(self.head_from_voxel)

    @cached_property
    def white(self) -> float:
        """The grey value of bright bone, which differs from scan to scan."""
        sample = self.voxels[::3, ::3, ::3]
        return float(np.percentile(sample[sample > 0], 99.5)) if sample.any() else 255.0

    def plane(self, name: str) -> Floats:
        """The pose of a plane annotated in this scan, or else of a standard one."""
        if name in self.planes:
            return self.planes[name]
        if name not in STANDARD_PLANES:
            known = ", ".join({**STANDARD_PLANES, **self.planes})
            raise SonoguideError(f"{self.name} has no plane {name!r}; choose from {known}")
        return standard_plane(name, self.size)

    def voxel_from_pixel(self, poses: ArrayLike, size: ImageSize, mm_per_pixel: float) -> Floats:
        """Maps (..., 3, 3) from a pixel's (col, row, 1) to voxel coordinates."""
        rows, cols = image_shape(size)
        if not 0 < mm_per_pixel < np.inf:
            raise SonoguideError(f"mm_per_pixel must be a positive number, not {mm_per_pixel!r}")
        image_from_pixel = np.array([[1, 0, (1 - cols) / 2], [0, 1, (1 - rows) / 2], [0, 0, 0], [0, 0, 1]])
        image_from_pixel[:2] *= mm_per_pixel
        return self.voxel_from_head[:3] @ as_rigid(poses) @ image_from_pixel

    def slice(self, poses: ArrayLike, size: ImageSize = IMAGE_SIZE, mm_per_pixel: float = MM_PER_PIXEL) -> Pixels:
        """Images (..., rows, cols) at poses (..., 4, 4): trilinear, 0 outside the volume, with no effects."""
        maps, shape = self.voxel_from_pixel(poses, size, mm_per_pixel), image_shape(size)
        return self.packed.slice(maps.reshape(-1, 3, 3), *shape).reshape(*maps.shape[:-2], *shape)
