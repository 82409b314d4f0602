"""Importing a user's volume: read it, align it, and write it with its sidecar and a picture."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from sonoguide.drawing.sheets import contact_sheet
from sonoguide.files import SonoguideError, StrPath, refuse_existing, written_whole
from sonoguide.geometry import SKULL_RADII_MM, standard_plane
from sonoguide.pose_model.align import Alignment, NoHeadError, Predictor, align
from sonoguide.pose_model.model import PoseModel
from sonoguide.scans.scan import Scan
from sonoguide.scans.sidecar import Sidecar, sidecar_path
from sonoguide.scans.volumes import Volume, read_volume

_FETAL_SIZES = (0.3, 1.7)  # about 13 weeks to term
_TRAINED_SIZES = (0.65, 1.25)  # about 18 to 26 weeks
_SIDECAR_SIZES = (0.1, 3.0)
_LEAST_INSIDE = 0.95
_SURE_AGREEMENT = 0.5
_PICTURE_SIDE = 384
_CAPTIONS = {
    "tv": "TV: midline level, face to the left; CSP and the ventricle's atrium",
    "tt": "TT: CSP and thalami, no cerebellum",
    "tc": "TC: CSP, cerebellum and cisterna magna",
}
_GIVE_VOXEL_SIZE = "give the true size with --voxel-mm"


class Imported(NamedTuple):
    scan: Path
    sidecar: Path
    picture: Path
    alignment: Alignment
    voxel_mm: list[float]
    warnings: list[str]


def import_scan(
    source: StrPath,
    out: StrPath,
    *,
    model: Predictor | None = None,
    voxel_mm: ArrayLike | None = None,
    series: int | None = None,
    weeks: float | None = None,
    fetus: str | None = None,
) -> Imported:
    """Write NAME.nii.gz, NAME.json and NAME.png, or none of them. Giving `voxel_mm` also vouches for it."""
    out, beside = Path(out), sidecar_path(out)
    picture = beside.with_suffix(".png")
    if not out.name.endswith((".nii.gz", ".nii")):
        raise SonoguideError(f"the output's name must end in .nii.gz or .nii, and {out} does not")
    if weeks is not None and not 5 <= weeks <= 45:
        raise SonoguideError(f"--weeks must be from 5 to 45, not {weeks:g}")
    for path in (out, beside, picture):
        refuse_existing(path)

    volume = read_volume(source, voxel_mm=voxel_mm, series=series)
    voxels = f"its voxels are {' x '.join(f'{side:.3g}' for side in volume.voxel_mm)} mm"
    try:
        found = align(volume, model or PoseModel.load())
    except NoHeadError as error:
        raise NoHeadError(
            f"found no fetal head in {source} ({error}); it needs a 3D ultrasound of a whole head at about 18 to 26 "
            f"weeks. If it is one, check the header: {voxels}; if not so, {_GIVE_VOXEL_SIZE}"
        ) from None
    least, most = _FETAL_SIZES if voxel_mm is None else _SIDECAR_SIZES
    if not least <= found.size <= most:
        raise SonoguideError(
            f"the voxel size of {source} is implausible: {voxels}, which makes the head {head_length_mm(found):.3g} mm "
            f"long (it is {2 * SKULL_RADII_MM[1]:g} at 23 weeks); {_GIVE_VOXEL_SIZE}"
        )

    sidecar = Sidecar(found.world_from_head, found.size, weeks, other={} if fetus is None else {"fetus": fetus})
    # The innermost file appears first, so the scan never stands without its sidecar.
    with written_whole(out) as scan_file, written_whole(picture) as picture_file:
        volume.save(scan_file)
        _standard_planes(volume, found).save(picture_file)
        sidecar.write(beside)
    warnings = _warnings(found, voxels, placeholder=voxel_mm is None and np.allclose(volume.voxel_mm, 1))
    return Imported(out, beside, picture, found, volume.voxel_mm.tolist(), warnings)


def head_length_mm(found: Alignment) -> float:
    return float(2 * SKULL_RADII_MM[1] * found.size)


def _warnings(found: Alignment, voxels: str, placeholder: bool) -> list[str]:
    checks = {
        f"{voxels}, as in a file that has lost its calibration; if so, {_GIVE_VOXEL_SIZE}": placeholder,
        f"the head's size is outside that of 18 to 26 weeks, which the model knows; {voxels}": (
            not _TRAINED_SIZES[0] <= found.size <= _TRAINED_SIZES[1]
        ),
        f"{1 - found.inside:.0%} of the head lies outside the volume; are its first or last slices missing?": (
            found.inside < _LEAST_INSIDE
        ),
        f"only {found.agreement:.0%} of the slices agree, so check the picture, and the header: {voxels}": (
            found.agreement < _SURE_AGREEMENT
        ),
    }
    return [text for text, applies in checks.items() if applies]


def _standard_planes(volume: Volume, found: Alignment) -> Image:
    scan = Scan(volume.voxels, np.linalg.solve(found.world_from_head, volume.world_from_voxel))
    poses = np.array([standard_plane(name, found.size) for name in _CAPTIONS])
    images = scan.slice(poses, _PICTURE_SIDE, 100 * found.size / _PICTURE_SIDE)
    brightened = np.minimum(images * (255 / scan.white), 255).astype(np.uint8)
    return contact_sheet(brightened, list(_CAPTIONS.values()))
