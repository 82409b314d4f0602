"""A small line chart of one error, step by step."""

import numpy as np
from PIL import Image, ImageDraw

from sonoguide.drawing.palette import BACKGROUND, MUTED, PROBE, RULE, TARGET, font
from sonoguide.drawing.strokes import arc, stroke, tint
from sonoguide.geometry import Floats, Pixels


def error_chart(name: str, unit: str, errors: Floats, tolerance: float, step: float, shape: tuple[int, int]) -> Pixels:
    """An RGB picture of `errors` as far as `step`, which may fall between two, above a band for the tolerance."""
    rows, cols = shape
    picture = np.full((rows, cols, 3), BACKGROUND, np.uint8)
    left, right, top, bottom = 5, cols - 6, 32, rows - 5
    highest = errors.max(initial=2 * tolerance)

    steps = np.append(np.arange(int(step) + 1), step)
    values = np.interp(steps, np.arange(len(errors)), errors)
    line = np.stack(
        [left + (right - left) * steps / max(len(errors) - 1, 1), bottom - (bottom - top) * values / highest], 1
    )
    limit = round(bottom - (bottom - top) * tolerance / highest)
    tint(picture, [(left, limit), (right, limit), (right, bottom), (left, bottom)], TARGET, 0.2)
    stroke(picture, [(left, top), (left, bottom), (right, bottom)], RULE, 1)
    colour = TARGET if values[-1] <= tolerance else PROBE
    stroke(picture, line, PROBE, 2)
    tint(picture, arc(line[-1], 3.5), colour)

    page = Image.fromarray(picture)
    pen = ImageDraw.Draw(page)
    pen.text((left, 20), name, MUTED, font(14), anchor="ls")
    pen.text((right, 20), f"{values[-1]:.1f}{unit}", colour, font(19), anchor="rs")
    return np.asarray(page)
