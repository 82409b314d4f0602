"""A guided episode as a film: the ultrasound image, the plane within the head, the next move and the errors."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from sonoguide.drawing.chart import error_chart
from sonoguide.drawing.head import draw_planes_in_head
from sonoguide.drawing.overlays import LANDMARKS, as_rgb, draw_move, draw_through_mark, label_structures
from sonoguide.drawing.palette import ACCENT, BACKGROUND, MUTED, PROBE, TARGET, TEXT, font
from sonoguide.geometry import (
    PLANE_TOLERANCE,
    Floats,
    Pixels,
    invert,
    move_from_vector,
    plane_errors,
    twin,
    vector_from_move,
)
from sonoguide.imaging.effects import Beam, ultrasound
from sonoguide.scans.phantom import slice_structures
from sonoguide.scans.scan import Scan

_PAGE = (490, 860)  # rows, columns
_SCREEN, _SCREEN_AT = (400, 500), (46, 14)
_HEAD_PIXELS, _HEAD_AT = 336, (40, 519)
_CHART, _CHARTS_AT = (104, 156), ((376, 528), (376, 694))
_SCREEN_HEIGHT_MM = 86.0  # for a head of size 1
_FRAMES = 27  # about this many in all, so that short episodes glide and long ones still make a small file
_STEP_S, _FIRST_S, _LAST_S = 0.5, 1.2, 3.0
_FULL_NAMES = {"tv": "transventricular", "tt": "transthalamic", "tc": "transcerebellar"}


@dataclass(frozen=True)
class EpisodeFilm:
    """What happened in an episode. Where it is `mirrored`, the poses are in the mirrored head."""

    scan: Scan
    plane: str  # a standard one
    poses: Floats  # (N, 4, 4): where each image was taken
    arrived: bool  # as the guide said at the last image
    mirrored: bool = False

    def frames(self) -> tuple[list[Pixels], list[float]]:
        """RGB frames, and how many seconds each should show."""
        last = len(self.poses) - 1
        per_step = int(np.clip(_FRAMES // max(last, 1), 1, 5))
        steps = np.arange(last * per_step + 1) / per_step
        seconds = [_STEP_S / max(per_step, 2)] * len(steps)
        seconds[0], seconds[-1] = _FIRST_S, _LAST_S
        return [self.frame(step) for step in steps], seconds

    def frame(self, step: float) -> Pixels:
        """The page at `step`, which may fall part of the way through a move."""
        done, target = int(step), self.scan.plane(self.plane)
        move = None if done == len(self.poses) - 1 else invert(self.poses[done]) @ self.poses[done + 1]
        pose = self.poses[done]
        if move is not None:
            pose = pose @ move_from_vector(vector_from_move(move) * (step - done))
        errors = plane_errors(self.poses, target)
        reached = self.arrived and bool(errors.on_target[-1])

        page = np.full((*_PAGE, 3), BACKGROUND, np.uint8)
        _paste(page, self._screen(pose, move, reached), _SCREEN_AT)
        head = draw_planes_in_head(pose, size=self.scan.size, target=target, move=move, pixels=_HEAD_PIXELS)
        _paste(page, head, _HEAD_AT)
        _paste(page, error_chart("Offset", " mm", errors.offset_mm, PLANE_TOLERANCE[0], step, _CHART), _CHARTS_AT[0])
        _paste(page, error_chart("Tilt", "°", errors.tilt_deg, PLANE_TOLERANCE[1], step, _CHART), _CHARTS_AT[1])
        return self._with_words(page, done, move, reached)

    def _screen(self, pose: Floats, move: Floats | None, reached: bool) -> Pixels:
        size, in_scan = self.scan.size, twin(pose, self.mirrored)
        mm_per_pixel = _SCREEN_HEIGHT_MM * size / _SCREEN[0]
        face_mm, radius_mm = 37 * size, 42 * size
        beam = Beam(face_mm, radius_mm, half_angle_deg=35, shadow=0.1, thickness_mm=0.6, noise=0)
        image = ultrasound(self.scan, in_scan, beam, _SCREEN, mm_per_pixel)
        rows, cols = np.ogrid[: _SCREEN[0], : _SCREEN[1]]
        apex_row = _SCREEN[0] / 2 - (face_mm + radius_mm) / mm_per_pixel
        image[np.hypot(rows - apex_row, cols - _SCREEN[1] / 2) > _SCREEN[0] - apex_row] = 0  # the sector's curved end
        if move is not None:
            return draw_move(image, move, mm_per_pixel)
        if reached and self.scan.structures is not None:
            codes = slice_structures(self.scan, in_scan, _SCREEN, mm_per_pixel)
            return label_structures(image, codes, LANDMARKS[self.plane])
        return as_rgb(image)

    def _with_words(self, page: Pixels, done: int, move: Floats | None, reached: bool) -> Pixels:
        left, baseline, name = _SCREEN_AT[1], 474, self.plane.upper()
        if move is not None:
            draw_through_mark(page, np.array([378, baseline - 5]), 6, away=True)
            draw_through_mark(page, np.array([442, baseline - 5]), 6, away=False)
        picture = Image.fromarray(page)
        pen = ImageDraw.Draw(picture)
        pen.text((left, 31), f"Finding the {_FULL_NAMES[self.plane]} plane", TEXT, font(20), anchor="ls")
        pen.text((left + _SCREEN[1], 31), f"Step {done}", MUTED, font(15), anchor="rs")
        for column, colour, words in ((610, PROBE, "Image"), (700, TARGET, f"{name} plane")):
            pen.line((column, 26, column + 16, 26), colour, 3)
            pen.text((column + 23, 31), words, MUTED, font(14), anchor="ls")
        if move is not None:
            mm, degrees = np.linalg.norm(vector_from_move(move).reshape(2, 3), axis=1)
            pen.text(
                (left, baseline), f"Suggested: move {mm:.1f} mm, turn {degrees:.1f}°", ACCENT, font(17), anchor="ls"
            )
            pen.text((390, baseline), "away", MUTED, font(14), anchor="ls")
            pen.text((454, baseline), "towards", MUTED, font(14), anchor="ls")
        elif reached:
            pen.text((left, baseline), f"Arrived at the {name} plane", TARGET, font(17), anchor="ls")
        else:
            words = f"Stopped off the {name} plane" if self.arrived else "Out of steps"
            pen.text((left, baseline), words, PROBE, font(17), anchor="ls")
        return np.asarray(picture)


def _paste(page: Pixels, part: Pixels, at: tuple[int, int]) -> None:
    page[at[0] : at[0] + part.shape[0], at[1] : at[1] + part.shape[1]] = part
