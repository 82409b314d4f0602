"""A clip played in real time."""

import threading
import time
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from sonoguide.guidance.frames import Frame
from sonoguide.guidance.readers.files import read_frames
from sonoguide.guidance.readers.video import USUAL_FRAME_RATE


@dataclass
class Playback:
    path: Path
    loop: bool = False
    trouble: str | None = None

    def __post_init__(self) -> None:
        next(read_frames(self.path))  # a bad file is refused before anything else starts

    def frames(self, stop: threading.Event) -> Generator[Frame]:
        while True:
            start = None
            for frame in read_frames(self.path):
                seconds = frame.seconds or 0
                start = time.monotonic() - seconds if start is None else start
                if stop.wait(start + seconds - time.monotonic()):
                    return
                yield frame
            if not self.loop or stop.wait(1 / USUAL_FRAME_RATE):
                return
