"""The colours and the type that all drawings share."""

from functools import cache

from PIL import ImageFont

type Colour = tuple[int, int, int]

BACKGROUND: Colour = (14, 18, 25)
RULE: Colour = (48, 57, 72)
TEXT: Colour = (232, 237, 244)
MUTED: Colour = (143, 155, 173)
PROBE: Colour = (255, 183, 64)
TARGET: Colour = (72, 219, 160)
ACCENT: Colour = (98, 178, 255)


@cache
def font(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own typeface, which is the same on every system."""
    return ImageFont.load_default(pixels)
