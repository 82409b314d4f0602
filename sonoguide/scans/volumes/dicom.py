"""A DICOM series, or one multi-frame DICOM file, as a volume."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import pixels
from pydicom.errors import InvalidDicomError
from pydicom.misc import is_dicom

from sonoguide.files import SonoguideError
from sonoguide.scans.nifti import check_volume_shape
from sonoguide.scans.volumes.dicom_geometry import Frames, frames_of, stack
from sonoguide.scans.volumes.itk import decode_dicom
from sonoguide.scans.volumes.volume import Volume, brightness

MAX_FOLDER_FILES = 50_000

type Headers = dict[Path, pydicom.Dataset]


def looks_like_dicom(path: Path) -> bool:
    return path.suffix.lower() == ".dcm" or is_dicom(path)


def read_dicom(path: Path, series: int | None = None, spacing_optional: bool = False) -> Volume:
    """The volume in one file, or in a folder and those within it. `series` counts from 1 among a folder's series."""
    headers = _choose_series(path, series) if path.is_dir() else {path: _header(path)}
    frames: list[Frames] = []
    for file, header in headers.items():
        with _reading(file):
            frames.append(frames_of(header, file, spacing_optional))
    count = sum(len(each.positions_mm) for each in frames)
    if count == 1:
        raise SonoguideError(
            f"{path} holds one 2D image; give the folder of its whole series, or place it with `sonoguide locate`. "
            "A vendor's private 3D data must first be exported as a Cartesian volume"
        )
    rows, cols = frames[0].shape
    check_volume_shape((cols, rows, count), path)
    order, axes_mm, origin_mm = stack(frames, path)
    slices: list[NDArray[Any]] = []
    for file, header in headers.items():
        with _reading(file):
            slices.extend(_grey_frames(file, header))
    if len(slices) != count:
        raise SonoguideError(f"{path} holds {len(slices)} frames, but its header places {count}; export it again")
    return Volume.from_lps(np.stack([slices[n] for n in order]), axes_mm, origin_mm, path)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote values, such as names
            yield
    except SonoguideError:
        raise
    except Exception as error:  # a damaged file surfaces as almost any exception
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise SonoguideError(f"cannot read {file} as DICOM ({cause}); copy or export it again") from error


def _header(file: Path) -> pydicom.Dataset:
    with _reading(file):
        return pydicom.dcmread(file, stop_before_pixels=True, force=True)


def _choose_series(folder: Path, series: int | None) -> Headers:
    found = list(_image_series(folder).values())
    if not found:
        raise SonoguideError(f"{folder} holds no DICOM images; give a DICOM series' folder, or a volume's own file")
    # Snapshots and reports often lie beside the volume.
    found = [headers for headers in found if _frame_count(headers) > 1] or found[:1]
    if series is None and len(found) == 1:
        return found[0]
    if series is None or not 1 <= series <= len(found):
        listed = "; ".join(
            f"{number}: {_frame_count(headers)} frames, from {next(iter(headers)).relative_to(folder)}"
            for number, headers in enumerate(found[:20], 1)
        )
        raise SonoguideError(f"{folder} holds {len(found)} series; choose one with --series N ({listed})")
    return found[series - 1]


def _image_series(folder: Path) -> dict[Any, Headers]:
    """Headers by series. A multi-frame file is a series of its own, and a second copy of a file is dropped."""
    files = []
    for file in folder.rglob("*"):
        files.append(file)
        if len(files) > MAX_FOLDER_FILES:
            raise SonoguideError(f"{folder} holds over {MAX_FOLDER_FILES:,} files; give the series' own folder")
    found: dict[Any, Headers] = defaultdict(dict)
    seen = set()
    for file in sorted(files):
        if file.name.startswith(".") or not file.is_file() or not looks_like_dicom(file):
            continue
        header = _header(file)
        with _reading(file):
            if "Rows" not in header:
                if (
                    file.suffix.lower() == ".dcm"
                    and "SOPClassUID" not in header
                    and "DirectoryRecordSequence" not in header
                ):
                    raise InvalidDicomError("it has no DICOM header")
                continue
            identity = header.get("SOPInstanceUID") or file, str(header.get("ImagePositionPatient"))
            if identity not in seen:
                seen.add(identity)
                several = _frame_count({file: header}) > 1
                found[file if several else (header.get("SeriesInstanceUID"), file.parent)][file] = header
    return found


def _frame_count(headers: Headers) -> int:
    return sum(int(header.get("NumberOfFrames") or 1) for header in headers.values())


def _grey_frames(file: Path, header: pydicom.Dataset) -> NDArray[Any]:
    """(frames, rows, cols), with larger values brighter."""
    colour = header.PhotometricInterpretation not in ("MONOCHROME1", "MONOCHROME2")
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax is None or not pixels.get_decoder(syntax).is_available:
        values = decode_dicom(file)
    else:
        values = pixels.pixel_array(pydicom.dcmread(file, force=True))
        if header.PhotometricInterpretation == "PALETTE COLOR":
            values = pixels.apply_color_lut(values, header)
        elif (header.get("RescaleSlope") or 1) != 1 or header.get("RescaleIntercept"):
            values = values * np.float32(header.get("RescaleSlope") or 1) + np.float32(
                header.get("RescaleIntercept") or 0
            )
        if header.PhotometricInterpretation == "MONOCHROME1":
            values = (2**header.BitsStored - 1) - values.astype(np.float32)
    return (brightness(values) if colour else values).reshape(-1, header.Rows, header.Columns)
