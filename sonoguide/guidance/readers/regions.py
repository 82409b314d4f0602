"""Where the ultrasound is on a DICOM screen, and the size of its pixels."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from sonoguide.geometry import Pixels

_TWO_DIMENSIONAL = 1  # RegionSpatialFormat
_CENTIMETRES = 3  # PhysicalUnitsXDirection and PhysicalUnitsYDirection
_TISSUE_OR_FLOW = (1, 2)  # RegionDataType
_PLAUSIBLE_MM = (0.005, 2.0)

type Box = tuple[slice, slice]  # rows, cols


@dataclass(frozen=True)
class Layout:
    pixel_shape: tuple[float, float] = (1, 1)  # width and height
    in_mm: bool = False  # or only in proportion
    boxes: tuple[Box, ...] = ()  # none where they are unknown

    def blanked(self, picture: Pixels) -> Pixels:
        """The screen with everything but the ultrasound black. It keeps its shape, and so its centre."""
        if not self.boxes:
            return picture
        kept = np.zeros_like(picture)
        for box in self.boxes:
            kept[box] = picture[box]
        return kept


def read_layout(header: Dataset) -> Layout:
    """From the calibrated 2D regions; with none, from Pixel Spacing; with neither, only the pixels' shape.

    A region that overruns the picture was written before the picture was shrunk or cropped. Then no stated size can be
    trusted. Of regions with different scales, the largest counts.
    """
    regions = [region for region in header.get("SequenceOfUltrasoundRegions") or () if _is_calibrated_2d(region)]
    if not regions:
        spacing = _pair(header.get("PixelSpacing"))
        if spacing and spacing != (1, 1) and _plausible(spacing):  # converters write 1 for unknown
            return Layout(spacing, in_mm=True)
    elif all(_fits(region, header) for region in regions):
        spacing = _spacing_mm(max(regions, key=_area))
        alike = [region for region in regions if np.allclose(_spacing_mm(region), spacing, rtol=0.01)]
        return Layout(spacing, in_mm=True, boxes=tuple(map(_box, alike)))
    return Layout(_pair(header.get("PixelAspectRatio")) or (1, 1))


def _is_calibrated_2d(region: Dataset) -> bool:
    return (
        region.get("RegionSpatialFormat") == _TWO_DIMENSIONAL
        and region.get("RegionDataType", 1) in _TISSUE_OR_FLOW
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and _plausible(_spacing_mm(region))
    )


def _spacing_mm(region: Dataset) -> tuple[float, float]:
    return 10 * abs(region.get("PhysicalDeltaX") or 0), 10 * abs(region.get("PhysicalDeltaY") or 0)


def _plausible(spacing_mm: tuple[float, float]) -> bool:
    return all(_PLAUSIBLE_MM[0] <= side <= _PLAUSIBLE_MM[1] for side in spacing_mm)


def _box(region: Dataset) -> Box:
    left, top, right, bottom = (region.get(f"RegionLocation{end}") or 0 for end in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
    return slice(top, bottom + 1), slice(left, right + 1)


def _area(region: Dataset) -> int:
    rows, cols = _box(region)
    return (rows.stop - rows.start) * (cols.stop - cols.start)


def _fits(region: Dataset, header: Dataset) -> bool:
    """With one pixel to spare, since some scanners give the end of a region rather than its last pixel."""
    sides = zip(_box(region), (header.Rows, header.Columns), strict=True)
    return all(span.start + 1 < span.stop <= side + 1 for span, side in sides)


def _pair(down_across: object) -> tuple[float, float] | None:
    """A pixel's width and height from a field that gives its height first."""
    sides = np.atleast_1d(np.asarray(down_across or (), dtype=float))
    return (float(sides[1]), float(sides[0])) if sides.shape == (2,) and (sides > 0).all() else None
