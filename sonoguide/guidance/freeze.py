"""Telling a frozen picture from a live one."""

import math

import cv2
import numpy as np

from sonoguide.geometry import Pixels

FROZEN_S = 0.4  # longer than the slowest scanners hold one frame

_BLOCKS_DOWN = 120  # pixels are averaged in blocks, which removes a frame grabber's noise and leaves speckle
_CHANGE_GREY = 2
_CHANGED_SHARE = 0.015  # more than a clock or a cursor covers


class FreezeWatch:
    """A live picture keeps changing even under a still probe, since speckle and noise do."""

    def __init__(self) -> None:
        self._last_changed: np.ndarray | None = None
        self._changed_at_s = -math.inf

    def is_frozen(self, picture: Pixels, now_s: float) -> bool:
        block = max(min(picture.shape) // _BLOCKS_DOWN, 1)
        rows, cols = (side // block for side in picture.shape)
        blocks = cv2.resize(picture[: rows * block, : cols * block], (cols, rows), interpolation=cv2.INTER_AREA)
        last = self._last_changed
        if (
            last is None
            or last.shape != blocks.shape
            or (cv2.absdiff(last, blocks) > _CHANGE_GREY).mean() > _CHANGED_SHARE
        ):
            self._last_changed, self._changed_at_s = blocks, now_s
        return now_s - self._changed_at_s > FROZEN_S
