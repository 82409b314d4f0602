"""Smooth lines and polygons on RGB arrays. Points are (column, row), and may fall between pixels."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sonoguide.drawing.palette import BACKGROUND, Colour
from sonoguide.geometry import Floats, Pixels

_FRACTION_BITS = 4


def stroke(picture: Pixels, points: ArrayLike, colour: Colour, width: int, *, closed: bool = False) -> None:
    cv2.polylines(picture, [_fixed_point(points)], closed, colour, width, cv2.LINE_AA, _FRACTION_BITS)


def tint(picture: Pixels, points: ArrayLike, colour: Colour, opacity: float = 1.0) -> None:
    """Fill a polygon."""
    filled = picture.copy()
    cv2.fillPoly(filled, [_fixed_point(points)], colour, cv2.LINE_AA, _FRACTION_BITS)
    cv2.addWeighted(filled, opacity, picture, 1 - opacity, 0, dst=picture)


def arrow(picture: Pixels, points: ArrayLike, colour: Colour, width: int) -> None:
    """A line through two or more points with a head at the last, edged so that it shows on any grey."""
    path = np.asarray(points, float)
    to_tip = np.linalg.norm(path - path[-1], axis=1)
    if to_tip[0] < 1:
        return
    length = min(4.0 * width + 2, to_tip[0])
    shaft = path[to_tip >= length]
    back = (shaft[-1] - path[-1]) * (length / np.linalg.norm(shaft[-1] - path[-1]))
    base, wing = path[-1] + back, back[::-1] * (0.5, -0.5)
    shaft, head = np.vstack([shaft, base]), [path[-1], base + wing, base - wing]
    stroke(picture, shaft, BACKGROUND, width + 2)
    stroke(picture, head, BACKGROUND, 2, closed=True)
    stroke(picture, shaft, colour, width)
    tint(picture, head, colour)


def arc(centre: ArrayLike, radius: float, first_deg: float = 0, last_deg: float = 360) -> Floats:
    """Points on a circle, clockwise on the picture from its right."""
    angles = np.radians(np.linspace(first_deg, last_deg, 33))
    return np.asarray(centre) + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _fixed_point(points: ArrayLike) -> NDArray[np.int32]:
    return np.rint(np.clip(points, -1e5, 1e5) * 2**_FRACTION_BITS).astype(np.int32)
