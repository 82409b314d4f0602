"""A glassy fetal head, seen from above its left cheek, as the backdrop for planes."""

from functools import lru_cache

import cv2
import numpy as np

from sonoguide.drawing.palette import BACKGROUND, Colour
from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats, Pixels, rotation_from_vector

# Rows are the picture's right, its down, and away from the viewer.
VIEW_FROM_HEAD = (
    rotation_from_vector((20, 0, 0)) @ rotation_from_vector((0, -22, 0)) @ [[0, -1, 0], [0, 0, -1], [1, 0, 0]]
)
VIEW_CENTRE_MM = np.array([0.0, 0, -9])
VIEW_WIDTH_MM = 120.0
_GRID = (160, 160, 72)  # across, down, deep

# Ellipsoids, as (x, y, z, and three radii); those off the midline have a mirror image too.
_SKIN = [
    (*SKULL_CENTRE_MM, *(SKULL_RADII_MM + 1.5)),
    (0, -6, -12, 24, 26, 20),
    (0, 17, -23, 22, 18, 19),
    (0, 23, -39, 11, 10, 7.5),  # chin
    (0, 36.5, -24, 3.6, 4.2, 3.8),  # nose
    (0, 33, -33.5, 6, 3, 2.2),  # lips
    (24.5, -4, -22, 2.5, 4.5, 7),  # ear
    (0, -6, -48, 15, 17, 32),  # neck
]
_VENTRICLES = [
    (5, 17, 0, 1.6, 5, 2.6),
    (5, 8, 4, 1.6, 6, 2),
    (7, -2, 4.5, 2, 6, 2),
    (11, -13, 0, 3, 7, 4),
    (14, -5, -9, 1.6, 5, 2.4),
]
_CEREBELLUM = [(6, -19, -16, 6, 6, 5)]


def to_picture(points_mm: Floats, pixels: int) -> Floats:
    """(column, row) of points in a head of size 1."""
    return (points_mm - VIEW_CENTRE_MM) @ VIEW_FROM_HEAD[:2].T * (pixels / VIEW_WIDTH_MM) + (pixels - 1) / 2


@lru_cache(maxsize=4)
def head_figure(pixels: int) -> Pixels:
    """The RGB picture, read-only."""
    picture = np.full((pixels, pixels, 3), BACKGROUND, np.float32)
    fade = np.clip(np.linspace(7.5, -0.6, pixels), 0, 1)[:, None]  # the neck dissolves at the bottom
    layers: list[tuple[list, float, Colour, float]] = [
        (_SKIN, 1.3, (150, 176, 214), 0.8),
        (_VENTRICLES, 1.0, (120, 185, 255), 0.42),
        (_CEREBELLUM, 0.6, (200, 165, 245), 0.42),
    ]
    for ellipsoids, blend_mm, colour, opacity in layers:
        cover, light = _render(ellipsoids, blend_mm, pixels)
        picture += (cover * fade * opacity)[..., None] * (light[..., None] * colour - picture)
    figure = picture.clip(0, 255).astype(np.uint8)
    figure.flags.writeable = False
    return figure


def _render(ellipsoids: list, blend_mm: float, pixels: int) -> tuple[Floats, Floats]:
    """The outline and the lighting of ellipsoids melted together."""
    axes = (((np.arange(count) + 0.5) / count - 0.5).astype(np.float32) * VIEW_WIDTH_MM for count in _GRID)
    down, across, deep = np.ix_(*axes)
    rows = np.unique([(side * x, *rest) for x, *rest in ellipsoids for side in (-1, 1)], axis=0).astype(np.float32)
    view, middle = VIEW_FROM_HEAD.astype(np.float32), VIEW_CENTRE_MM.astype(np.float32)
    density = np.full(_GRID, 1e-12, np.float32)
    for row in rows:
        centre, radii = view @ (row[:3] - middle), row[3:]
        reach = radii.max() * (1 + 6 * blend_mm / radii.min())
        box = tuple(
            slice(*at.ravel().searchsorted([c - reach, c + reach]))
            for at, c in ((down, centre[1]), (across, centre[0]))
        )
        offsets = across[:, box[1]] - centre[0], down[box[0]] - centre[1], deep - centre[2]
        squared = sum((a * offsets[0] + b * offsets[1] + c * offsets[2]) ** 2 for a, b, c in (view / radii).T)
        density[box] += np.exp(np.maximum((1 - np.sqrt(squared)) * (radii.min() / blend_mm), -30))
    inside_mm = np.log(density) * blend_mm

    deepest = inside_mm.max(axis=2)
    hit = np.maximum((inside_mm >= np.minimum(deepest, 0)[..., None]).argmax(axis=2), 1)[..., None]
    before, after = (np.take_along_axis(inside_mm, at, 2)[..., 0] for at in (hit - 1, hit))
    depth = (hit[..., 0] - np.clip(after / np.maximum(after - before, 1e-6), 0, 1)) * _GRID[0] / _GRID[2]
    slope_down, slope_across = np.gradient(cv2.GaussianBlur(depth, (0, 0), 0.8))
    square_on = 1 / np.sqrt(1 + slope_down**2 + slope_across**2)
    lamp = np.maximum((0.7 - 0.45 * slope_across - 0.55 * slope_down) * square_on, 0)
    light = 0.2 + 0.36 * lamp**2 + 0.5 * (1 - square_on) ** 2
    edge_mm, shade = (cv2.resize(field, (pixels, pixels), interpolation=cv2.INTER_CUBIC) for field in (deepest, light))
    return np.clip(0.5 + edge_mm * (pixels / VIEW_WIDTH_MM), 0, 1), np.asarray(shade, float)
