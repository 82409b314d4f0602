"""Image planes drawn within the head."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonoguide.drawing.figure import VIEW_FROM_HEAD, head_figure, to_picture
from sonoguide.drawing.palette import PROBE, TARGET, Colour
from sonoguide.drawing.strokes import stroke, tint
from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats, Pixels, as_rigid, scaled, transform_points

_MOST_SHEETS = 3  # more planes than this are drawn as outlines alone
_SHEET_MM = np.array([(-44, -36, 0), (44, -36, 0), (44, 36, 0), (-44, 36, 0)])
_PROBE_MM = np.array(
    [
        (-13, -37, 0),
        (0, -35, 0),
        (13, -37, 0),
        (13, -45, 0),
        (6, -52, 0),
        (6, -64, 0),
        (-6, -64, 0),
        (-6, -52, 0),
        (-13, -45, 0),
    ]
)


def draw_planes_in_head(
    poses: ArrayLike, *, size: float = 1.0, target: ArrayLike | None = None, pixels: int = 400
) -> Pixels:
    """A square RGB picture of one pose or many, in amber, and of `target`, in green, within a head of this size."""
    picture = head_figure(pixels).copy()
    planes = scaled(as_rigid(poses).reshape(-1, 4, 4), 1 / size)
    if target is not None:
        _draw_cut(picture, scaled(as_rigid(target, "the target"), 1 / size), TARGET)
    if len(planes) > _MOST_SHEETS:
        outlines = picture.copy()
        for outline in to_picture(_cuts(planes), pixels):
            stroke(outlines, outline, PROBE, 1)
        return np.asarray(cv2.addWeighted(picture, 0.4, outlines, 0.6, 0), np.uint8)
    for plane in planes:
        sheet, probe = (to_picture(transform_points(plane, points), pixels) for points in (_SHEET_MM, _PROBE_MM))
        tint(picture, sheet, PROBE, 0.1)
        stroke(picture, sheet, (150, 112, 50), 1, closed=True)
        _draw_cut(picture, plane, PROBE)
        tint(picture, probe, PROBE, 0.9)
    return picture


def _cuts(planes: Floats) -> Floats:
    """Points (..., P, 3) round the ellipses where planes cut the skull. A plane that misses it gives one point."""
    normal = planes[..., :3, 2] * SKULL_RADII_MM  # in the frame where the skull is a unit ball
    length = np.linalg.norm(normal, axis=-1, keepdims=True)
    height = np.vecdot(planes[..., :3, 3] - SKULL_CENTRE_MM, planes[..., :3, 2])[..., None] / length
    normal, first = normal / length, planes[..., :3, 0] / SKULL_RADII_MM
    first /= np.linalg.norm(first, axis=-1, keepdims=True)
    angles = np.linspace(0, 2 * np.pi, 73)[:, None]
    ring = np.cos(angles) * first[..., None, :] + np.sin(angles) * np.cross(normal, first)[..., None, :]
    radius = np.sqrt(np.maximum(1 - height**2, 0))
    return ((height * normal)[..., None, :] + radius[..., None] * ring) * SKULL_RADII_MM + SKULL_CENTRE_MM


def _draw_cut(picture: Pixels, plane: Floats, colour: Colour) -> None:
    """A tinted section through the skull, whose edge is bold on the side that faces the viewer."""
    cut = _cuts(plane)[:-1]
    outline = to_picture(cut, len(picture))
    tint(picture, outline, colour, 0.24)
    stroke(picture, outline, colour, 1, closed=True)
    in_front = (cut - SKULL_CENTRE_MM) / SKULL_RADII_MM**2 @ VIEW_FROM_HEAD[2] < 0
    first = -int((in_front & ~np.roll(in_front, 1)).argmax())
    stroke(picture, np.roll(outline, first, axis=0)[: in_front.sum()], colour, max(2, len(picture) // 170))
