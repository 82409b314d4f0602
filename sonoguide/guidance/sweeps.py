"""What is kept of a sweep as it streams past: its best frame for each plane, and a figure."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sonoguide.drawing.head import draw_planes_in_head
from sonoguide.drawing.sheets import contact_sheet
from sonoguide.files import SonoguideError, unused_path, written_whole
from sonoguide.geometry import Floats, Pixels, scaled, standard_plane, twin
from sonoguide.guidance.placement import PLANE_NAMES, Placement
from sonoguide.pose_model.search import towards_head_mm
from sonoguide.scans.scan import Scan

_PANEL_PIXELS = 200
_PANEL_MM = 104.0
_MOST_ROWS = 12
_MOST_PLANES = 96


class BestFrames:
    """For each standard plane, the frame that is nearest to it when its own uncertainty is counted against it."""

    def __init__(self) -> None:
        self._costs = np.full(len(PLANE_NAMES), np.inf)
        self._best: dict[str, Placement] = {}

    def add(self, placed: Placement) -> None:
        if not placed.is_brain:
            return
        costs = np.hypot(placed.errors.distance, placed.sigma_deg / 10)
        self._best |= {PLANE_NAMES[at]: placed for at in np.flatnonzero(costs < self._costs)}
        self._costs = np.minimum(costs, self._costs)

    def save(self, folder: Path) -> Iterator[tuple[str, Placement, Path]]:
        """Write each as NAME-PLANE.png, under a name that is not taken."""
        for plane, placed in self._best.items():
            path = unused_path(folder / f"{placed.file.stem}-{plane}.png")
            with written_whole(path) as partial:
                partial.write_bytes(cv2.imencode(".png", placed.frame.shown)[1].tobytes())
            yield plane, placed, path


class _EvenSample(list):
    """Evenly spaced items from a stream of any length: all of them, or at least half of `most`."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most, self._count, self._stride = most, 0, 1

    def offer(self, item: object) -> None:
        if self._count % self._stride == 0:
            self.append(item)
        if len(self) > self._most:
            self[:], self._stride = self[::2], 2 * self._stride
        self._count += 1


class SweepFigure:
    """All the planes within the head; below that, frames beside the same plane of a reference scan."""

    def __init__(self, reference: Scan) -> None:
        self._reference = reference
        self._rows, self._planes = _EvenSample(_MOST_ROWS), _EvenSample(_MOST_PLANES)

    def add(self, placed: Placement) -> None:
        if placed.is_brain:
            self._rows.offer(placed)
            self._planes.offer(scaled(placed.pose, 1 / placed.size))

    def draw(self) -> Image.Image:
        if not self._rows:
            raise SonoguideError("no frame shows a brain, so there is nothing to draw")
        pictures, captions = zip(*(panel for placed in self._rows for panel in self._panels(placed)), strict=True)
        sheet = contact_sheet(pictures, captions, columns=6)
        head = draw_planes_in_head(np.array(self._planes), target=standard_plane("tv"), pixels=3 * _PANEL_PIXELS)
        figure = Image.new("RGB", (len(head) + sheet.width, max(len(head), sheet.height)), sheet.getpixel((0, 0)))
        figure.paste(Image.fromarray(head))
        figure.paste(sheet, (len(head), 0))
        return figure

    def _panels(self, placed: Placement) -> list[tuple[Pixels, str]]:
        """The frame about its head, the reference there, and the plane."""
        pose, reference, record = scaled(placed.pose, 1 / placed.size), self._reference, placed.record()
        to_head_mm = towards_head_mm(pose)
        pose[:3, 3] += pose[:3, :2] @ to_head_mm
        target, mm_per_pixel = standard_plane(record["plane"]), _PANEL_MM / _PANEL_PIXELS
        pose = twin(pose, pose[0, 1] < 0)  # the reference is seen from the side that it was scanned from
        seen = _crop(placed.frame.pixels, to_head_mm / placed.scale, mm_per_pixel / placed.scale)
        matching = reference.slice(scaled(pose, reference.size), _PANEL_PIXELS, mm_per_pixel * reference.size)
        return [
            (seen, f"{placed.file.name[-24:]}, frame {placed.index}"),
            (np.asarray(cv2.convertScaleAbs(matching, alpha=225 / reference.white), np.uint8), reference.name),
            (
                draw_planes_in_head(pose, target=target, pixels=_PANEL_PIXELS),
                f"{record['offset_mm']:.1f} mm and {record['tilt_deg']:.0f}° from {record['plane'].upper()}",
            ),
        ]


def _crop(picture: Pixels, centre_px: Floats, step_px: float) -> Pixels:
    """A panel about a point that is measured from the picture's centre."""
    corner_px = centre_px + (np.array(picture.shape[::-1]) - 1) / 2 - step_px * (_PANEL_PIXELS - 1) / 2
    smooth = cv2.GaussianBlur(picture, (0, 0), step_px / 3)
    matrix = np.column_stack([step_px * np.eye(2), corner_px])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(smooth, matrix, (_PANEL_PIXELS, _PANEL_PIXELS), flags=flags), np.uint8)
