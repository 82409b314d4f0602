"""Recording a live session, when that is asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from sonoguide.files import SonoguideError, written_whole
from sonoguide.geometry import Pixels
from sonoguide.guidance.readers.video import USUAL_FRAME_RATE, quieten_opencv

_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
_LONGEST_PAUSE_S = 1.0


@contextmanager
def recording(path: Path) -> Iterator[Callable[[Pixels, float], None]]:
    """Yields `add(picture, now_s)`. The video is kept however the block ends, unless it has no frames."""
    if path.suffix.lower() not in _CODECS:
        raise SonoguideError(f"cannot record to {path}: the name must end in {' or '.join(_CODECS)}")
    ending: BaseException | None = None
    with written_whole(path) as partial:
        partial.touch()
        video = _Video(partial)
        try:
            yield video.add
        except BaseException as error:
            ending = error
        finally:
            video.writer.release()
        if video.size is None:
            raise ending or SonoguideError(f"no frame came, so {path} was not written")
    if ending:
        raise ending


class _Video:
    """Frames are repeated or left out so that it plays in real time. All take the size of the first."""

    def __init__(self, path: Path) -> None:
        quieten_opencv()
        self.path, self.writer = path, cv2.VideoWriter()
        self.size: tuple[int, int] | None = None
        self._written_until_s = 0.0

    def add(self, picture: Pixels, now_s: float) -> None:
        if self.size is None:
            size = picture.shape[1], picture.shape[0]
            codec = cv2.VideoWriter.fourcc(*_CODECS[self.path.suffix.lower()])
            if not self.writer.open(str(self.path.absolute()), cv2.CAP_FFMPEG, codec, USUAL_FRAME_RATE, size):
                raise SonoguideError(f"cannot record pictures of {size[0]} x {size[1]} as {self.path.suffix}")
            self.size = size
        if now_s - self._written_until_s > _LONGEST_PAUSE_S or not self._written_until_s:
            self._written_until_s = now_s - 0.5 / USUAL_FRAME_RATE
        sized = cv2.resize(picture, self.size)
        coloured = sized if sized.ndim == 3 else cv2.cvtColor(sized, cv2.COLOR_GRAY2BGR)
        while self._written_until_s < now_s:
            self.writer.write(coloured)
            self._written_until_s += 1 / USUAL_FRAME_RATE
