"""Still and animated pictures, through Pillow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from sonoguide.files import SonoguideError
from sonoguide.guidance.frames import Frame, check_sides

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp", ".jp2", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP", "JPEG2000", "PPM")
_USUAL_FRAME_MS = 1000 / 30


def is_picture(path: Path) -> bool:
    try:
        with Image.open(path, formats=_FORMATS):
            return True
    except UnidentifiedImageError:
        return False


def read_picture(path: Path) -> Iterator[Frame]:
    """One frame, or each page of a TIFF or an animation. Dots per inch say nothing of the body, and are ignored."""
    if not is_picture(path):
        raise SonoguideError("it is damaged, or not the picture that its name says")
    with Image.open(path, formats=_FORMATS) as picture:
        if picture.format == "MPO" or not getattr(picture, "is_animated", False):  # MPO: a JPEG with its preview
            yield Frame.of(_as_shown(picture))
            return
        seconds = 0.0
        for page in ImageSequence.Iterator(picture):
            yield Frame.of(_as_shown(page), seconds=seconds)
            seconds += (page.info.get("duration") or _USUAL_FRAME_MS) / 1000


def _as_shown(picture: Image.Image) -> np.ndarray:
    """Upright, and on black where it is transparent."""
    check_sides(picture.height, picture.width)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode in ("I", "F") or picture.mode.startswith("I;"):
        return np.asarray(picture)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return np.asarray(picture if picture.mode in ("L", "RGB") else picture.convert("RGB"))
