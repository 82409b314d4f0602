"""Image planes drawn within the head."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonoguide.drawing.figure import VIEW_FROM_HEAD, head_figure, to_picture
from sonoguide.drawing.palette import ACCENT, PROBE, TARGET, Colour
from sonoguide.drawing.strokes import arc, arrow, stroke, tint
from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats, Pixels, as_rigid, scaled, transform_points

_MOST_SHEETS = 3  # more planes than this are drawn as outlines alone
_SHEET_MM = np.array([(-44, -36, 0), (44, -36, 0), (44, 36, 0), (-44, 36, 0)])
# The probe's face and handle, each a convex solid through oval sections of (v, half width in u, half width in n).
_PROBE_PARTS_MM = [((-36, 11, 3.5), (-40, 12, 4.5), (-45, 7, 4)), ((-44, 5.5, 3.6), (-58, 4.5, 3.4), (-60, 3, 2.2))]
_PROBE_COLOURS = [(226, 232, 240), (176, 186, 202)]


def draw_planes_in_head(
    poses: ArrayLike,
    *,
    size: float = 1.0,
    target: ArrayLike | None = None,
    move: ArrayLike | None = None,
    pixels: int = 400,
) -> Pixels:
    """A square RGB picture of one pose or many, in amber, and of `target`, in green, within a head of this size.

    Arrows show where `move` would take each corner of the image.
    """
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
        corners = to_picture(transform_points(plane, _SHEET_MM), pixels)
        tint(picture, corners, PROBE, 0.1)
        stroke(picture, corners, (150, 112, 50), 1, closed=True)
        _draw_cut(picture, plane, PROBE)
        _draw_probe(picture, plane)
        if move is not None:
            moved = transform_points(plane @ scaled(as_rigid(move, "the move"), 1 / size), _SHEET_MM)
            for ends in zip(corners, to_picture(moved, pixels), strict=True):
                arrow(picture, ends, ACCENT, 2)
    return picture


def _draw_probe(picture: Pixels, plane: Floats) -> None:
    """The probe at the top of the image: solid on the near side of the head, and faint behind it."""
    in_front = VIEW_FROM_HEAD[2] @ plane[:3, 1] > -0.3
    across, through = arc((0, 0), 1).T
    parts = list(zip(_PROBE_PARTS_MM, _PROBE_COLOURS, strict=True))
    for sections, colour in parts if in_front else parts[::-1]:
        rings = [np.stack([wide * across, np.full_like(across, v), thick * through], 1) for v, wide, thick in sections]
        points = to_picture(transform_points(plane, np.vstack(rings)), len(picture))
        tint(picture, cv2.convexHull(points.astype(np.float32))[:, 0], colour, 1.0 if in_front else 0.35)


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
