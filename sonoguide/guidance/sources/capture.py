"""A scanner's video output, through a frame grabber."""

import threading
from collections.abc import Generator

import cv2

from sonoguide.files import SonoguideError
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.readers.video import quieten_opencv

_RETRY_S = 0.5


class Capture:
    """A device that must be there at the start, and is opened again whenever it is lost after that."""

    def __init__(self, device: int | str, size: tuple[int, int] | None = None) -> None:
        self._device, self._size = device, size
        self.trouble: str | None = None
        quieten_opencv()
        grabber = self._open()
        opened = grabber.isOpened()
        grabber.release()  # or it would fill its buffers with frames that are stale by the time they are read
        if not opened:
            raise SonoguideError(f"cannot open capture device {device}; is it plugged in, and free of other programs?")

    def frames(self, stop: threading.Event) -> Generator[Frame]:
        while not stop.is_set():
            grabber = self._open()
            try:
                while not stop.is_set() and (read := grabber.read())[0]:
                    self.trouble = None
                    yield Frame.of(read[1], bgr=True)
            finally:
                grabber.release()
            self.trouble = f"capture device {self._device} gives no picture; trying again"
            stop.wait(_RETRY_S)

    def _open(self) -> cv2.VideoCapture:
        grabber = cv2.VideoCapture(self._device)
        grabber.set(cv2.CAP_PROP_BUFFERSIZE, 2)  # one to fill while the other is read
        if self._size:
            grabber.set(cv2.CAP_PROP_FRAME_WIDTH, self._size[0])
            grabber.set(cv2.CAP_PROP_FRAME_HEIGHT, self._size[1])
        return grabber
