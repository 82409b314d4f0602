"""Where on a picture of the phantom to name each structure."""

import cv2
import numpy as np

from sonoguide.geometry import Floats
from sonoguide.scans.phantom import Structure, slice_structures
from sonoguide.scans.scan import IMAGE_SIZE, MM_PER_PIXEL, Scan

_UNNAMED = (Structure.NONE, Structure.BRAIN, Structure.SUTURE)
_SMALLEST_MM2 = 4.0


def structure_names(scan: Scan, pose: Floats) -> list[tuple[str, float, float]]:
    """Each structure in view, with a point inside it in millimetres right of and below the pose's centre."""
    codes = slice_structures(scan, pose)
    areas_mm2 = np.bincount(codes.ravel(), minlength=len(Structure)) * MM_PER_PIXEL**2
    named = []
    for structure in Structure:
        if structure in _UNNAMED or areas_mm2[structure] < _SMALLEST_MM2:
            continue
        # Of a pair, name the one further from the probe, where sonographers read it.
        _, parts, stats, centres = cv2.connectedComponentsWithStats((codes == structure).view(np.uint8))
        areas = stats[1:, cv2.CC_STAT_AREA]
        part = 1 + np.where(areas >= areas.max() / 3, centres[1:, 1], -1).argmax()
        inside = np.argwhere(parts == part)[:, ::-1]
        point = inside[np.linalg.norm(inside - centres[part] - (0, 1), axis=1).argmin()]
        right_mm, down_mm = (point - (IMAGE_SIZE - 1) / 2) * MM_PER_PIXEL
        named.append((structure.display_name, float(right_mm), float(down_mm)))
    return named
