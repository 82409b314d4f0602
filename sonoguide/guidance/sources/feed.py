"""The newest frame of a source. Frames that nobody took in time are dropped, never queued."""

import threading
import time
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple, Protocol, Self

from sonoguide.guidance.frames import Frame


class Source(Protocol):
    trouble: str | None  # why no frames are coming, if it knows

    def frames(self, stop: threading.Event) -> Generator[Frame]:
        """Each frame as it happens, until the source ends or soon after `stop` is set."""
        ...


class Arrival(NamedTuple):
    frame: Frame
    number: int  # counts dropped frames too
    time: float  # by `time.monotonic`


class Feed:
    """Reads a source on a thread, within a `with` block."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._stop = threading.Event()
        self._changed = threading.Condition()
        self._newest: Arrival | None = None
        self._ended = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._read, name="sonoguide-feed", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(timeout=3)  # a driver may block in a read for longer

    def take(self, timeout_s: float) -> Arrival | None:
        """The newest frame not yet taken, or None if none comes in time. EOFError once the source has ended."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._ended, timeout_s)
            newest, self._newest = self._newest, None
            if newest is None and self._ended:
                raise self._error or EOFError
            return newest

    def _read(self) -> None:
        try:
            with closing(self.source.frames(self._stop)) as frames:
                for number, frame in enumerate(frames):
                    with self._changed:
                        self._newest = Arrival(frame, number, time.monotonic())
                        self._changed.notify()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()
