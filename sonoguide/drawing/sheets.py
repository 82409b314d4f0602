"""Many images on one page."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from sonoguide.drawing.palette import BACKGROUND, TEXT, font
from sonoguide.files import SonoguideError
from sonoguide.geometry import Pixels

_GAP = 4
_LINE_HEIGHT = 15


def contact_sheet(
    images: Sequence[Pixels] | Pixels, captions: Sequence[str] | None = None, columns: int = 8
) -> Image.Image:
    """Grey or RGB images in rows, each above its caption. A caption may have several lines."""
    if not len(images) or columns < 1:
        raise SonoguideError("a contact sheet needs at least one image and one column")
    if captions is not None and len(captions) != len(images):
        raise SonoguideError(f"{len(images)} images need as many captions, not {len(captions)}")
    lines = 0 if captions is None else max(caption.count("\n") + 1 for caption in captions)
    image_height, width = (max(image.shape[axis] for image in images) for axis in (0, 1))
    height, columns = image_height + lines * _LINE_HEIGHT, min(columns, len(images))
    rows = -(-len(images) // columns)
    sheet = Image.new("RGB", (columns * (width + _GAP) + _GAP, rows * (height + _GAP) + _GAP), BACKGROUND)
    for n, image in enumerate(images):
        cell = Image.new("RGB", (width, height), BACKGROUND)  # it clips a long caption
        cell.paste(Image.fromarray(np.asarray(image)))
        if captions is not None:
            ImageDraw.Draw(cell).text((1, image_height + 1), captions[n], TEXT, font(11), spacing=3)
        sheet.paste(cell, (_GAP + n % columns * (width + _GAP), _GAP + n // columns * (height + _GAP)))
    return sheet
