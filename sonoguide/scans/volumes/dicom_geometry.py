"""Where DICOM frames lie, in LPS millimetres, and whether they stack into one even grid."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats
from sonoguide.scans.nifti import check_volume_shape
from sonoguide.scans.volumes.volume import clip_error

_OFF_GRID = 0.2  # of the step between slices; positions are often rounded
_CENTIMETRES = 3  # an ultrasound region's code for its unit
_TIMING = ("FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate")


class Frames(NamedTuple):
    """The frames of one file."""

    shape: tuple[int, int]  # rows, cols
    in_plane_mm: Floats  # (frames, 2, 3): the step to the next column, and to the next row
    positions_mm: Floats  # (frames, 3), of the first pixel
    numbered: int | None  # for a lone slice without a position: its place in the series, counted in `step_mm`
    step_mm: float


def frames_of(header: Dataset, file: Path, spacing_optional: bool) -> Frames:
    """With `spacing_optional`, a spacing that the header lacks is 1 mm, for the caller to replace."""
    if "Rows" not in header:
        raise SonoguideError(f"cannot read {file} as a DICOM image; give the series' folder, or copy the file again")
    count = int(header.get("NumberOfFrames") or 1)
    if count > 1:
        check_volume_shape((header.Columns, header.Rows, count), file)
    places = [_places(header, frame) for frame in range(count)]
    positions = [_find(each, "ImagePositionPatient", "ImagePositionVolume") for each in places]
    placed = all(position is not None for position in positions)
    offsets_mm, step_mm = header.get("GridFrameOffsetVector"), _find(places[0], "SpacingBetweenSlices")
    if count > 1 and placed and "PerFrameFunctionalGroupsSequence" not in header:
        placed = False  # the file's one position is its first frame's
    if count > 1 and not (placed or offsets_mm or step_mm) and any(tag in header for tag in _TIMING):
        raise clip_error(file)

    spacing_mm = _find(places[0], "PixelSpacing") or _region_spacing_mm(header)
    lone = count == 1 and not placed
    step_mm = step_mm or (_find(places[0], "SliceThickness") if lone else None)
    known = bool(spacing_mm and (placed or offsets_mm or step_mm))
    directions = [
        _find(each, "ImageOrientationPatient", "ImageOrientationVolume") or (1, 0, 0, 0, 1, 0) for each in places
    ]
    along = np.array(directions, float).reshape(count, 2, 3)
    in_plane_mm = along * np.array(spacing_mm or (1, 1), float)[::-1, None]  # Pixel Spacing lists the rows' first
    if not placed:
        depths_mm = np.array(offsets_mm, float) if offsets_mm else np.arange(count) * float(step_mm or 1)
        positions = np.array(positions[0] or (0, 0, 0), float) + np.outer(depths_mm - depths_mm[0], np.cross(*along[0]))
    numbered = int(header.get("InstanceNumber") or 0) if lone else None
    usable_step_mm = float(step_mm or 1) if known or spacing_optional else np.nan
    return Frames((header.Rows, header.Columns), in_plane_mm, np.array(positions, float), numbered, usable_step_mm)


def _places(header: Dataset, frame: int) -> list[Dataset]:
    """Where a frame's attributes may be, the most specific first."""
    per_frame, shared = header.get("PerFrameFunctionalGroupsSequence"), header.get("SharedFunctionalGroupsSequence")
    groups = ([per_frame[frame]] if per_frame else []) + list(shared or [])
    macros = [element for group in groups for element in group if element.VR == "SQ" and not element.is_private]
    return [item for macro in macros for item in macro.value] + [header]


def _find(places: list[Dataset], *keywords: str) -> Any:
    return next((value for keyword in keywords for place in places if (value := place.get(keyword))), None)


def _region_spacing_mm(header: Dataset) -> tuple[float, float] | None:
    """Ultrasound keeps its pixel size in its regions, in centimetres."""
    for region in header.get("SequenceOfUltrasoundRegions") or []:
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES:
            return 10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX)
    return None


def stack(files: list[Frames], name: Path) -> tuple[NDArray[np.intp], Floats, Floats]:
    """The frames' order in the volume, its three voxel axes as columns, and its origin."""
    if any(np.isnan(each.step_mm) for each in files):
        raise SonoguideError(
            f"{name} does not say how large its voxels are; if it is a stack of parallel slices give "
            "--voxel-mm X Y Z, and if it is a clip use `sonoguide locate`"
        )
    in_plane_mm = np.concatenate([each.in_plane_mm for each in files])
    if len({each.shape for each in files}) > 1 or np.ptp(in_plane_mm, axis=0).max() > 1e-3 * np.abs(in_plane_mm).max():
        raise SonoguideError(f"the slices of {name} differ in size or direction; export them as one Cartesian volume")
    normal = np.cross(*in_plane_mm[0])
    normal /= np.linalg.norm(normal) or 1
    positions_mm = np.concatenate([each.positions_mm + (each.numbered or 0) * each.step_mm * normal for each in files])
    order = np.argsort(positions_mm @ normal)
    positions_mm = positions_mm[order]
    _check_even(positions_mm, normal, name)
    step_mm = (positions_mm[-1] - positions_mm[0]) / (len(order) - 1)  # off the normal in a sheared series
    return order, np.stack([*in_plane_mm[0], step_mm], axis=1), positions_mm[0]


def _check_even(positions_mm: Floats, normal: Floats, name: Path) -> None:
    gaps_mm = np.diff(positions_mm @ normal)
    if gaps_mm.max() < 1e-6:
        raise clip_error(name)
    if gaps_mm.min() < 1e-3 * gaps_mm.max():
        raise SonoguideError(f"{name} has several slices at one position, as in a 4D scan; export one volume of it")
    usual_mm = np.quantile(gaps_mm, 0.5, method="lower")
    skipped = np.maximum(np.rint(gaps_mm / usual_mm).astype(int) - 1, 0)
    if skipped.any():
        raise SonoguideError(
            f"{name} is missing {skipped.sum()} of its slices, the first after slice {skipped.nonzero()[0][0] + 1} "
            f"of {len(positions_mm)}; copy or export the whole series again"
        )
    even_mm = np.linspace(positions_mm[0], positions_mm[-1], len(positions_mm))
    if np.linalg.norm(positions_mm - even_mm, axis=1).max() > _OFF_GRID * usual_mm:
        raise SonoguideError(f"the slices of {name} are unevenly spaced; export them as one Cartesian volume")
