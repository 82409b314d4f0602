"""Where on a picture of the phantom to name each structure."""

import numpy as np

from sonoguide.drawing.overlays import heart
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
        if structure not in _UNNAMED and areas_mm2[structure] >= _SMALLEST_MM2:
            right_mm, down_mm = ((at - (IMAGE_SIZE - 1) / 2) * MM_PER_PIXEL for at in heart(codes == structure))
            named.append((structure.display_name, right_mm, down_mm))
    return named
