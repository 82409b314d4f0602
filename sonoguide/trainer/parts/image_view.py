"""The ultrasound picture, with its depth scale."""

import base64
from collections.abc import Sequence

import cv2
from nicegui import ui

from sonoguide.geometry import Floats, Pixels

type Label = tuple[str, float, float]  # words, and their place in millimetres right of and below the picture's centre


def jpeg(image: Pixels) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 88))[1].tobytes()


def still(picture: bytes, description: str, kind: str = "jpeg") -> ui.element:
    """An encoded picture that does not change."""
    element = ui.element("img").classes("still")
    element.props.update(src=f"data:image/{kind};base64,{base64.b64encode(picture).decode()}", alt=description)
    return element


class ImageView(ui.element, component="image_view.js"):
    """Fills the room it is given. Children with the class `corner` (and `right`, `bottom`) lie over the picture."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[object, ...] = ()
        self.on("ready", lambda: self._shown and self.run_method("show", *self._shown))

    def show(
        self,
        image: Pixels,
        mm_per_pixel: float | None = None,
        *,
        top_mm: float = 0.0,
        labels: Sequence[Label] = (),
        outline_mm: Floats | None = None,
        answers: int | None = None,
    ) -> None:
        """Draw a grey image whose top edge is `top_mm` deep. Without `mm_per_pixel` it has no scale or overlays.

        `outline_mm` holds the points (P, 2) of a closed curve, placed as labels are.
        `answers` is the number of the `ProbePad` input that this picture results from.
        """
        outline = [] if outline_mm is None else outline_mm.round(1).tolist()
        frame = {"mmPerPixel": mm_per_pixel, "topMm": top_mm, "labels": labels, "outline": outline, "answers": answers}
        self._shown = base64.b64encode(jpeg(image)).decode(), frame
        self.run_method("show", *self._shown)
