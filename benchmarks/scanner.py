"""A simulated clinic scanner: its screen, and its OpenIGTLink output on loopback."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np
import pyigtl

from sonoguide.geometry import Floats, Pixels, move_from_vector
from sonoguide.imaging.effects import Beam, apply_beam
from sonoguide.scans.scan import Scan

ROWS, COLS = 600, 800

_SECTOR = np.s_[50:550, 70:730]  # centred on the screen
_COARSENESS = 2  # screen pixels across each simulated one, which is still finer than the scans
_SETTINGS = ("OB 2/3 Trim", "C5-1", "28 Hz", "Gn 54", "DR 61", "Map 3", "P Med")


@dataclass
class Screen:
    """Shows a scan as a scanner would: a sector within margins, with a banner, text, a clock and scales."""

    scan: Scan
    mm_per_pixel: float = 0.24
    tint: tuple[float, float, float] = (1, 1, 1)
    seed: int = 0

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(self.seed)
        self._tissue = _maternal_tissue(self._rng, self.scan.white)
        self._colours = (np.arange(256)[:, None, None] * self.tint).astype(np.uint8)
        self._furniture = _furniture(self.mm_per_pixel)

    def show(self, pose: Floats, beam: Beam, seconds: float = 0.0) -> Pixels:
        """The RGB screen when the middle of the picture is at `pose`."""
        screen = self._furniture.copy()
        rows, cols = screen[_SECTOR].shape[:2]
        shape, mm_per_pixel = (rows // _COARSENESS, cols // _COARSENESS), self.mm_per_pixel * _COARSENESS
        gap = np.outer([-1, 1], np.eye(6)[2]) * float(beam.thickness_mm) / 12**0.5
        layers = self.scan.slice(pose @ move_from_vector(gap), shape, mm_per_pixel)
        # The scans end just outside the skull, and a real sector is full.
        layers = np.where(layers == 0, self._tissue[: shape[0], : shape[1]], layers)
        echo = apply_beam(layers[None], beam, mm_per_pixel, self._rng, self.scan.white)[0]
        echo = cv2.LUT(cv2.cvtColor(cv2.resize(echo, (cols, rows)), cv2.COLOR_GRAY2RGB), self._colours)
        screen[_SECTOR] = np.maximum(screen[_SECTOR], echo)
        _write(screen, f"10:{int(seconds) // 60:02}:{int(seconds) % 60:02}", (700, 24))
        return screen


def _maternal_tissue(rng: np.random.Generator, white: float) -> Pixels:
    patches, speckle = (cv2.GaussianBlur(rng.normal(size=(ROWS, COLS)), (0, 0), blur) for blur in (14, 0.8))
    level = np.clip(0.25 + 0.13 * patches / patches.std(), 0.02, 0.6) * (1 + 0.25 * speckle / speckle.std())
    return np.clip(level * white, 0, 255).astype(np.uint8)


def _furniture(mm_per_pixel: float) -> Pixels:
    screen = np.zeros((ROWS, COLS, 3), np.uint8)
    screen[:38] = (38, 62, 104)
    _write(screen, "SIMULATED SCANNER    ID 0000-0000    MI 1.1  TIB 0.2", (12, 24))
    for line, words in enumerate(_SETTINGS):
        _write(screen, words, (10, 70 + 22 * line))
    _write(screen, "+ BPD 5.41 cm   GA 22w3d", (560, 580), (255, 230, 40))
    screen[70:230, 745:760] = np.linspace(255, 0, 160)[:, None, None]
    for row in np.arange(50, 550, 10 / mm_per_pixel).astype(int):
        screen[row : row + 2, 778:788] = 255
    cv2.circle(screen, (290, 62), 7, (60, 200, 220), -1)
    return screen


def _write(screen: Pixels, words: str, at: tuple[int, int], colour: tuple[int, ...] = (235, 235, 235)) -> None:
    cv2.putText(screen, words, at, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


@contextmanager
def igtl_server(port: int = 0) -> Iterator[pyigtl.OpenIGTLinkServer]:
    """A pyigtl server on loopback, with its address in `url`."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    server = pyigtl.OpenIGTLinkServer(port, local_server=True, start_now=False)
    for number, handler in handlers.items():  # pyigtl takes them over, and never gives them back
        signal.signal(number, handler)
    server.url = "igtl://{}:{}".format(*server.server_address)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.stop()
