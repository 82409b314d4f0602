"""A frame from a real scanner: grey, with square pixels, whatever it came as."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats, Pixels, move_from_vector

MIN_SIDE, MAX_SIDE = 16, 8192

_NEUTRAL = 128  # the chroma of grey
_CHROMA_SLACK = 14  # further than this from the picture's own tint, a pixel is an overlay
_LIT = 24  # darker pixels carry no tint


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: Pixels  # the echoes alone
    mm_per_pixel: float | None = None
    seconds: float | None = None  # since the start of its clip; None for a still picture
    tracker_pose: Floats | None = None  # `tracker_from_image`, of the picture's centre
    colour: Pixels | None = None  # as the scanner showed it, in OpenCV's order (BGR), unless that was grey

    @classmethod
    def of(
        cls,
        picture: NDArray[Any],
        pixel_shape: tuple[float, float] = (1, 1),
        *,
        in_mm: bool = False,
        bgr: bool = False,
        seconds: float | None = None,
    ) -> Frame:
        """From a grey or RGB picture of any depth. `pixel_shape` is a pixel's width and height."""
        picture = _square_pixels(eight_bit(picture), *pixel_shape)
        mm_per_pixel = min(pixel_shape) if in_mm else None
        if picture.ndim == 2:
            return cls(picture, mm_per_pixel, seconds)
        colour: Any = picture if bgr else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        return cls(_echo_grey(colour), mm_per_pixel, seconds, colour=colour)

    @property
    def shown(self) -> Pixels:
        """For people to look at: grey or BGR."""
        return self.pixels if self.colour is None else self.colour

    def cropped(self, left: int, top: int, width: int, height: int) -> Frame:
        rows, cols = self.pixels.shape
        if left + width > cols or top + height > rows:
            raise SonoguideError(f"the crop {left},{top},{width},{height} overruns the picture, {cols} x {rows}")
        pose = self.tracker_pose
        if pose is not None and self.mm_per_pixel:
            shift_px = np.array([left + (width - cols) / 2, top + (height - rows) / 2, 0, 0, 0, 0])
            pose = pose @ move_from_vector(shift_px * self.mm_per_pixel)
        box = np.s_[top : top + height, left : left + width]
        colour = None if self.colour is None else self.colour[box]
        return replace(self, pixels=self.pixels[box], colour=colour, tracker_pose=pose)


def check_sides(rows: float, cols: float) -> None:
    if not (MIN_SIDE <= rows <= MAX_SIDE and MIN_SIDE <= cols <= MAX_SIDE):
        raise SonoguideError(
            f"the picture is {cols:.0f} x {rows:.0f} pixels; each side must be from {MIN_SIDE} to {MAX_SIDE}"
        )


def eight_bit(values: NDArray[Any]) -> Pixels:
    """Integers within 0 to 255 as they are, and anything else stretched over that range."""
    if values.dtype == np.uint8:
        return values
    finite = np.nan_to_num(values.astype(np.float32), nan=0, posinf=0, neginf=0)
    low, high = finite.min(initial=0), finite.max()
    if values.dtype.kind in "iu" and low == 0 and high <= 255:
        return values.astype(np.uint8)
    return np.rint((finite - low) * (255 / (high - low or 1))).astype(np.uint8)


def _echo_grey(colour: Pixels) -> Pixels:
    """The echoes of a colour picture.

    A tint over the whole image, such as sepia, is only brightness. Any other colour (Doppler, callipers, menus) hides
    the echo under it, and is painted over with the grey around it.
    """
    luma_chroma = cv2.cvtColor(colour, cv2.COLOR_BGR2YCrCb)
    grey: Any = cv2.extractChannel(luma_chroma, 0)
    echo = cv2.inRange(luma_chroma, *_tint_bounds(luma_chroma))
    return grey if cv2.countNonZero(echo) == echo.size else _painted_over(grey, echo)


def _tint_bounds(luma_chroma: NDArray[Any]) -> tuple[Any, Any]:
    """The box in YCrCb that holds grey and the tint, which is stronger at some brightnesses than at others."""
    rows, cols = luma_chroma.shape[:2]
    step = 1 + max(rows, cols) // 64
    sample = luma_chroma[rows // 8 : rows - rows // 8 : step, cols // 8 : cols - cols // 8 : step].reshape(-1, 3)
    lit = sample[sample[:, 0] > _LIT, 1:]
    tint = np.median(lit, axis=0) - _NEUTRAL if len(lit) else np.zeros(2)
    strongest = 5 * tint * (np.abs(tint).max() > 3)
    low, high = _NEUTRAL + np.minimum(strongest, 0) - _CHROMA_SLACK, _NEUTRAL + np.maximum(strongest, 0) + _CHROMA_SLACK
    return (0, *low.tolist()), (255, *high.tolist())


def _painted_over(grey: Pixels, echo: NDArray[Any]) -> Pixels:
    """`grey` with the pixels outside the mask `echo` replaced by the mean of the echoes near them."""
    rows, cols = grey.shape
    echo = cv2.erode(echo, np.ones((3, 3), np.uint8))  # compression smears an overlay's edge
    step = 1 + max(rows, cols) // 160
    weight = echo[::step, ::step].astype(np.float32)
    total = weight * grey[::step, ::step]
    near_total, near_weight = (cv2.blur(part, (3, 3)) + cv2.blur(part, (21, 21)) / 64 for part in (total, weight))
    filled: Any = cv2.resize((near_total / (near_weight + 1e-3)).astype(np.uint8), (cols, rows))
    cv2.copyTo(grey, echo, filled)
    return filled


def _square_pixels(picture: Pixels, width: float, height: float) -> Pixels:
    """A picture whose pixels are `width` by `height`, stretched so that they are square."""
    rows, cols = np.multiply(picture.shape[:2], (height, width)) / min(width, height)
    check_sides(rows, cols)
    if (round(rows), round(cols)) == picture.shape[:2]:
        return picture
    return np.asarray(cv2.resize(picture, (round(cols), round(rows))), np.uint8)
