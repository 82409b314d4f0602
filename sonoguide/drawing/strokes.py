"""Smooth lines and polygons on RGB arrays. Points are (column, row), and may fall between pixels."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sonoguide.drawing.palette import Colour
from sonoguide.geometry import Pixels

_FRACTION_BITS = 4


def stroke(picture: Pixels, points: ArrayLike, colour: Colour, width: int, *, closed: bool = False) -> None:
    cv2.polylines(picture, [_fixed_point(points)], closed, colour, width, cv2.LINE_AA, _FRACTION_BITS)


def tint(picture: Pixels, points: ArrayLike, colour: Colour, opacity: float = 1.0) -> None:
    """Fill a polygon."""
    filled = picture.copy()
    cv2.fillPoly(filled, [_fixed_point(points)], colour, cv2.LINE_AA, _FRACTION_BITS)
    cv2.addWeighted(filled, opacity, picture, 1 - opacity, 0, dst=picture)


def _fixed_point(points: ArrayLike) -> NDArray[np.int32]:
    return np.rint(np.clip(points, -1e5, 1e5) * 2**_FRACTION_BITS).astype(np.int32)
