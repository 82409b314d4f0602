"""One tick of the servo loop, and the record of its timing. The caller supplies the clock."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sonoguide.haptics.driver import ZERO, DeviceFault, Driver, Port, Vector, exchange, release
from sonoguide.haptics.force_law import MAX_FORCE_N, Cue, ForceLaw, gate
from sonoguide.haptics.handle import Grip

PERIOD_S = 0.001
_SPEED_FILTER_S = 0.003
_BIN_S = 1e-5


class Limits(NamedTuple):
    max_force_n: float = MAX_FORCE_N
    timeout_s: float = 1.0  # of silence, before a fault; force is withdrawn long before


class Sample(NamedTuple):
    """The device's newest state, in its driver's axes."""

    position_mm: Vector
    force_n: Vector
    grip: Grip


class Report(NamedTuple):
    """The servo loop's record since it started. A period runs from one force sent to the next."""

    ticks: int
    rate_hz: float
    median_period_ms: float
    p99_period_ms: float
    longest_period_ms: float
    jitter_ms: float  # the periods' standard deviation
    late_replies: int
    mean_force_n: float
    largest_force_n: float


class Servo:
    def __init__(self, driver: Driver, port: Port, limits: Limits) -> None:
        self.cue: Cue | None = None
        self.grip = Grip()
        self._driver, self._port, self._limits = driver, port, limits
        self._law = ForceLaw()
        self._position_mm = self._speed_mm_s = self._force_n = ZERO
        self._last_s: float | None = None
        self._periods: Counter[int] = Counter()
        self._late_replies = 0
        self._total_force_n = self._largest_force_n = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Wake the device. Its first force is zero, and so is its last, however the block ends."""
        self._driver.wake(self._port, self._limits.timeout_s)
        try:
            self._position_mm, _ = exchange(self._driver, self._port, ZERO, self._limits.timeout_s)
            yield
        finally:
            release(self._driver, self._port)

    def tick(self, now_s: float) -> None:
        period_s = PERIOD_S if self._last_s is None else now_s - self._last_s
        self._last_s = now_s
        # After a stall, the fade and the slew limit move on by one tick and not by the whole stall.
        force_n = self._law.force_n(self.cue, now_s, min(period_s, PERIOD_S), self._position_mm, self._speed_mm_s)
        force_n = gate(force_n, self._limits.max_force_n)
        position_mm, late = exchange(self._driver, self._port, force_n, self._limits.timeout_s)
        if late:
            force_n = self._law.stop()
            self._late_replies += 1
        x, y, z = (
            (speed * _SPEED_FILTER_S + new - old) / (_SPEED_FILTER_S + period_s)
            for speed, new, old in zip(self._speed_mm_s, position_mm, self._position_mm, strict=True)
        )
        self._position_mm, self._speed_mm_s, self._force_n = position_mm, (x, y, z), force_n
        self._periods[round(period_s / _BIN_S)] += 1
        self._total_force_n += (length_n := math.hypot(*force_n))
        self._largest_force_n = max(self._largest_force_n, length_n)

    def sample(self) -> Sample:
        return Sample(self._position_mm, self._force_n, self.grip)

    def report(self) -> Report:
        bins, counts = np.array(sorted(dict(self._periods).items())).T
        periods_ms, ticks = bins * _BIN_S * 1000, int(counts.sum())
        mean_ms = float(np.average(periods_ms, weights=counts))
        median_ms, p99_ms = np.quantile(periods_ms, [0.5, 0.99], weights=counts, method="inverted_cdf").tolist()
        jitter_ms = math.sqrt(np.average((periods_ms - mean_ms) ** 2, weights=counts))
        timing = (1000 / mean_ms, median_ms, p99_ms, float(periods_ms[-1]), jitter_ms)
        return Report(ticks, *timing, self._late_replies, self._total_force_n / ticks, self._largest_force_n)


def fault_message(error: BaseException) -> str:
    """The cause of a stop, in the user's terms."""
    if isinstance(error, DeviceFault):
        return str(error)
    if isinstance(error, OSError):
        return "the connection was lost, as when a cable is pulled"
    return f"the servo loop failed ({type(error).__name__}: {error})"
