"""Folders of real 2D pictures with a table of labels, for training and for scoring."""

import csv
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import STANDARD_PLANES, Floats, Pixels
from sonoguide.scans.nifti import to_grey

PATIENT_GROUPS = 4

_ELLIPSE_COLUMNS = ("centre_x_px", "centre_y_px", "semi_major_px", "semi_minor_px", "angle_deg")


@dataclass(frozen=True, eq=False)
class Ellipse:
    """The skull's outline, as drawn for the head circumference."""

    centre_px: Floats  # from the picture's centre
    perimeter_px: float
    angle_deg: float  # of the long axis, clockwise from the right


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    pixels: Pixels
    collection: str  # its folder's name
    patient: str
    plane: str
    plane_named: bool  # or else assumed from the ellipse
    mm_per_pixel: float | None
    ellipse: Ellipse | None

    @property
    def group(self) -> int:
        """Which of four fixed groups its patient is in. Splits leave a group out."""
        return zlib.crc32(self.patient.encode()) % PATIENT_GROUPS


def read_labelled_pictures(folder: StrPath) -> list[LabelledPicture]:
    """The pictures that `folder`/labels.csv lists. docs/pose-model.md describes its columns."""
    table = Path(folder) / "labels.csv"
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise SonoguideError(f"cannot read {table} as UTF-8 text: {error}") from error
    reader = csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:3]).count))
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    header = [name.lower() for name in rows[0][1]] if rows else []
    if "file" not in header or len(rows) < 2:
        raise SonoguideError(f"{table} must start with a header that has a 'file' column, and list a picture")
    pictures = []
    for line, row in rows[1:]:
        try:
            if any(row[len(header) :]):
                raise ValueError("it has more cells than the header")
            pictures.append(
                _picture(table.parent, {name: cell for name, cell in zip(header, row, strict=False) if cell})
            )
        except (OSError, ValueError) as error:
            raise SonoguideError(f"{table}, line {line}: {error}") from error
    return pictures


def _picture(folder: Path, row: dict[str, str]) -> LabelledPicture:
    if "file" not in row:
        raise ValueError("it names no file")
    path = folder / row["file"].replace("\\", "/")
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
        pixels = to_grey(np.asarray(upright if upright.getbands() in (("I",), ("F",)) else upright.convert("L")))
    ellipse = None
    if any(name in row for name in _ELLIPSE_COLUMNS):
        x, y, major, minor, angle_deg = (_number(row, name, positive="semi" in name) for name in _ELLIPSE_COLUMNS)
        perimeter = np.pi * (3 * (major + minor) - np.sqrt((3 * major + minor) * (major + 3 * minor)))  # Ramanujan
        ellipse = Ellipse((x, y) - (np.array(pixels.shape[::-1]) - 1) / 2, perimeter, angle_deg)
    plane = row.get("plane", "tt" if ellipse else "").lower()
    if plane not in STANDARD_PLANES:
        raise ValueError(f"'plane' must be one of {', '.join(STANDARD_PLANES)}, not {plane!r}")
    mm_per_pixel = _number(row, "mm_per_pixel", positive=True) if "mm_per_pixel" in row else None
    patient = row.get("patient", path.stem.split("_")[0])
    return LabelledPicture(pixels, folder.resolve().name, patient, plane, "plane" in row, mm_per_pixel, ellipse)


def _number(row: dict[str, str], name: str, positive: bool) -> float:
    try:
        value = float(row[name])
    except KeyError, ValueError:
        value = np.nan
    if not np.isfinite(value) or (positive and value <= 0):
        kind = "a positive number" if positive else "a number"
        raise ValueError(f"{name!r} must be {kind} with a decimal point, not {row.get(name, '')!r}")
    return value
