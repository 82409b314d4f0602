"""A live session: the newest frame in; advice out, to the hand first and then to whoever is watching."""

import gc
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from sonoguide.geometry import Pixels
from sonoguide.guidance.live import LiveGuide, State, Update
from sonoguide.guidance.sources.feed import Arrival, Feed, Source
from sonoguide.haptics.driver import DeviceFault
from sonoguide.haptics.session import HapticSession

STOPPED_S = 0.3  # without a frame, after which the advice is withdrawn; force stops sooner by itself


class Output(NamedTuple):
    update: Update
    number: int | None = None  # of the frame; None when none came
    lag_s: float = 0.0  # from the frame's arrival to its advice


@dataclass
class LiveSession:
    source: Source
    guide: LiveGuide
    haptics: HapticSession | None = None  # a fault stops the force and stays in `haptics.fault`; the words go on
    mm_per_pixel: float | None = None  # instead of the source's own
    crop: tuple[int, int, int, int] | None = None  # left, top, width, height
    record: Callable[[Pixels, float], None] | None = None

    def __post_init__(self) -> None:
        self.plane = self.guide.plane  # another thread may change it

    def outputs(self) -> Generator[Output]:
        """One for each frame that is used, and one every STOPPED_S while none comes, until the source ends."""
        self.guide.warm_up()
        gc.freeze()  # a full collection of all that torch and numba have made would cost several frames
        try:
            with Feed(self.source) as feed, suppress(EOFError):
                while True:
                    if (arrival := feed.take(STOPPED_S)) is None:
                        self._render(None)
                        yield Output(Update(State.NO_SIGNAL))
                        continue
                    yield (output := self._answer(arrival))
                    if self.record and output.update.frame:
                        self.record(output.update.frame.shown, arrival.time)
        finally:
            self._render(None)

    def _answer(self, arrival: Arrival) -> Output:
        if self.plane != self.guide.plane:
            self.guide.restart(self.plane)
        frame = replace(arrival.frame, mm_per_pixel=self.mm_per_pixel or arrival.frame.mm_per_pixel)
        update = self.guide.see(frame.cropped(*self.crop) if self.crop else frame, arrival.time)
        output = Output(update, arrival.number, time.monotonic() - arrival.time)
        self._render(output)
        return output

    def _render(self, output: Output | None) -> None:
        if self.haptics is None:
            return
        with suppress(DeviceFault):
            if output is None:
                self.haptics.send(None)
            else:
                self.haptics.face_mm = output.update.face_mm
                self.haptics.send(output.update.advice, age_s=output.lag_s)
