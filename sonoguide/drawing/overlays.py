"""Marks on an ultrasound picture: the suggested move, and the names of structures."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from scipy.optimize import linear_sum_assignment

from sonoguide.drawing.palette import ACCENT, BACKGROUND, TARGET, font
from sonoguide.drawing.strokes import arc, arrow, stroke, tint
from sonoguide.geometry import Floats, Pixels, as_rigid, transform_points, vector_from_move
from sonoguide.scans.phantom import Structure

LANDMARKS = {
    "tv": (Structure.FRONTAL_HORN, Structure.CSP, Structure.CHOROID_PLEXUS, Structure.VENTRICLE),
    "tt": (Structure.FRONTAL_HORN, Structure.CSP, Structure.SYLVIAN_FISSURE, Structure.THALAMUS),
    "tc": (Structure.CSP, Structure.THALAMUS, Structure.CEREBELLUM, Structure.CISTERNA_MAGNA),
}
_MAGNIFIED = 3  # arrows are this many times as long as the move
_LEAST_MM, _LEAST_DEG = 0.6, 1.2  # smaller parts of a move are not drawn


def as_rgb(image: Pixels) -> Pixels:
    """An RGB copy of a grey or RGB image."""
    return np.repeat(image[..., None], 3, axis=2) if image.ndim == 2 else image.copy()


def draw_move(image: Pixels, move: ArrayLike, mm_per_pixel: float) -> Pixels:
    """An RGB copy of an image, marked with a move in its own frame.

    A straight arrow is the slide within the plane, and curved ones are the turn. Out of the plane, each edge is marked
    as in a physics book: a cross where it should go away from the viewer, and a dot where it should come nearer.
    """
    picture, move = as_rgb(image), as_rigid(move, "the move")
    extent = np.array(picture.shape[1::-1])
    centre, width = (extent - 1) / 2, max(1, round(extent.min() / 140))
    vector = vector_from_move(move)
    if np.hypot(*vector[:2]) > _LEAST_MM:
        arrow(picture, [centre, centre + _MAGNIFIED * vector[:2] / mm_per_pixel], ACCENT, width)
    if abs(vector[5]) > _LEAST_DEG:
        sweep = _MAGNIFIED * np.clip(vector[5], -25, 25)
        for middle in (-45, 135):
            arrow(picture, arc(centre, 0.42 * extent.min(), middle - sweep / 2, middle + sweep / 2), ACCENT, width)
    edges = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)]) * 0.43 * extent
    away_mm = transform_points(move, np.pad(edges * mm_per_pixel, ((0, 0), (0, 1))))[:, 2]
    for edge, mm in zip(edges, away_mm, strict=True):
        if abs(mm) > _LEAST_MM:
            draw_through_mark(picture, centre + edge, width * (1.6 + 0.4 * min(abs(mm), 10)), away=mm > 0)
    return picture


def draw_through_mark(picture: Pixels, centre: Floats, radius: float, *, away: bool) -> None:
    """An arrow through the picture, seen from behind if it points away and from in front if not."""
    tint(picture, arc(centre, radius + 1), BACKGROUND)
    stroke(picture, arc(centre, radius), ACCENT, 1)
    if away:
        for diagonal in ((1, 1), (1, -1)):
            stroke(picture, centre + np.outer((-0.45, 0.45), diagonal) * radius, ACCENT, 1)
    else:
        tint(picture, arc(centre, 0.35 * radius), ACCENT)


def label_structures(image: Pixels, codes: Pixels, structures: Iterable[Structure]) -> Pixels:
    """An RGB copy of an image, with those of `structures` that show in `codes` named along its top and bottom."""
    picture = as_rgb(image)
    rows, cols = codes.shape
    shown = [structure for structure in structures if (codes == structure).any()]
    spots = np.reshape([heart(codes == structure) for structure in shown], (-1, 2))
    across = max(2, (len(shown) + 1) // 2)
    places = np.array([(cols * (n + 0.5) / across, rows * down) for down in (0.075, 0.925) for n in range(across)])
    # The shortest leaders in all never cross.
    places = places[linear_sum_assignment(np.linalg.norm(spots[:, None] - places, axis=-1))[1]]
    for spot, place in zip(spots, places, strict=True):
        stroke(picture, [place, spot], TARGET, 1)
        tint(picture, arc(spot, 2), TARGET)
    page = Image.fromarray(picture)
    pen, type_face = ImageDraw.Draw(page), font(max(10, cols // 34))
    for structure, place in zip(shown, places.tolist(), strict=True):
        name = structure.display_name
        left, top, right, bottom = pen.textbbox(place, name, type_face, anchor="mm")
        pen.rounded_rectangle((left - 6, top - 4, right + 6, bottom + 4), 4, BACKGROUND)
        pen.text(place, name, TARGET, type_face, anchor="mm")
    return np.array(page)


def heart(mask: np.ndarray) -> tuple[int, int]:
    """The (column, row) deepest within a mask, preferring the far hemisphere, which is the clearer."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    depth[len(depth) // 2 :] *= 2
    row, col = np.unravel_index(depth.argmax(), depth.shape)
    return int(col), int(row)
