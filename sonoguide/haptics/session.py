"""A haptic device as the rest of the program sees it: the probe's motion in, advice out."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import numpy as np

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats
from sonoguide.haptics.calibration import Calibration
from sonoguide.haptics.coupling import Coupling, Motion, Surface
from sonoguide.haptics.devices import make_driver
from sonoguide.haptics.driver import DeviceFault, Driver
from sonoguide.haptics.force_law import MAX_FORCE_N, Cue
from sonoguide.haptics.servo import Limits, Report, Sample
from sonoguide.haptics.servo_process import ServoLink, ServoProcess

__all__ = ["HapticSession", "Motion", "Settings", "Surface"]

_UNSURE_GAIN = 0.3  # at no confidence; the guide needs some motion to become sure
_PULSE_REST_S = 2.0  # an arrival that flickers pulses once
_HIGHEST_LIMIT_N = 10.0


class Advice(Protocol):
    """What haptics uses of `Guide`'s advice."""

    @property
    def move(self) -> Floats: ...
    @property
    def arrived(self) -> bool: ...
    @property
    def is_brain(self) -> bool: ...
    @property
    def confidence(self) -> float: ...


@dataclass(frozen=True)
class Settings:
    max_force_n: float = MAX_FORCE_N
    scale: float = 0.5  # the probe's millimetres for one of the hand's
    lever: bool = False  # see Coupling; ignored with a handle that senses its orientation
    timeout_s: float = Limits().timeout_s

    def __post_init__(self) -> None:
        if not 0 < self.max_force_n <= _HIGHEST_LIMIT_N:
            raise SonoguideError(f"the force limit must be above 0 and at most 10 N, not {self.max_force_n:g}")
        if not 0.1 <= self.scale <= 2:
            raise SonoguideError(f"the haptic scale must be from 0.1 to 2, not {self.scale:g}")
        if not 0 < self.timeout_s < math.inf:
            raise SonoguideError(f"the device's timeout must be a positive time, not {self.timeout_s:g}")

    @property
    def limits(self) -> Limits:
        return Limits(self.max_force_n, self.timeout_s)


class HapticSession:
    """Call `read`, then `send`, once a frame. All force stops 100 ms after the last `send`.

    After a fault every call raises DeviceFault, and force stays off, until `restart`. Calls may come from any thread.
    """

    def __init__(
        self,
        driver: Driver,
        start_servo: Callable[[], ServoLink],
        *,
        name: str,
        senses_turns: bool,
        settings: Settings,
        calibration: Calibration | None = None,
    ) -> None:
        self.name, self.senses_turns = name, senses_turns
        self.clutch = False  # while True, or while the handle's button is down, the probe stays and the hand re-centres
        self.face_mm = 0.0  # from the probe's face, about which it turns, down to the image's centre
        self.fault: str | None = None
        self._strength = 1.0
        self._start_servo = start_servo
        lever = settings.lever and not senses_turns
        self._couple = partial(Coupling, driver, calibration or Calibration(), scale=settings.scale, lever=lever)
        self._unanswered: Sample | None = None  # read, and not yet followed by advice
        self._arrived_at_s = self._pulse_at_s = -math.inf
        self._lock = threading.RLock()
        self._start()

    @classmethod
    def open(
        cls,
        device: str | Driver,
        port: str,
        handle_port: str | None = None,
        settings: Settings | None = None,
        calibration: Calibration | None = None,
    ) -> Self:
        driver = make_driver(device) if isinstance(device, str) else device
        settings = settings or Settings()
        return cls(
            driver,
            partial(ServoProcess, driver, port, handle_port, settings.limits),
            name=f"{driver.name} on {port}",
            senses_turns=bool(handle_port),
            settings=settings,
            calibration=calibration,
        )

    @property
    def strength(self) -> float:
        """Of guidance, from 0 to 1. The belly stays as firm."""
        return self._strength

    @strength.setter
    def strength(self, strength: float) -> None:
        if not 0 <= strength <= 1:
            raise SonoguideError(f"the haptic strength must be from 0 to 1, not {strength:g}")
        self._strength = float(strength)

    def read(self) -> Motion:
        with self._device() as servo:
            self._unanswered = servo.sample()
            return self._coupling.motion(self._unanswered, self.clutch, self.face_mm)

    def send(self, advice: Advice | None, surface: Surface | None = None, age_s: float = 0.0) -> None:
        """Render advice and a surface that hold for the last `read`. `age_s` is how old the image already is."""
        with self._device() as servo:
            now_s = servo.now_s()
            sample, self._unanswered = self._unanswered or servo.sample(), None
            move, gain = None, 0.0
            if advice is not None and advice.is_brain and np.isfinite(advice.move + advice.confidence).all():
                gain = self._strength * float(np.interp(advice.confidence, (0, 1), (_UNSURE_GAIN, 1)))
                move = None if advice.arrived or not gain else advice.move
                if advice.arrived:
                    if now_s - self._arrived_at_s > _PULSE_REST_S:
                        self._pulse_at_s = now_s
                    self._arrived_at_s = now_s
            cue = Cue(now_s - max(age_s, 0), gain, pulse_at_s=self._pulse_at_s)
            servo.send(self._coupling.cue(cue, sample, self.clutch, self.face_mm, move, surface))

    def hold(self, sample: Sample) -> None:
        """In place of advice, a gentle spring to where the handle was at `sample`."""
        with self._device() as servo:
            servo.send(Cue(servo.now_s(), self._strength, sample.position_mm))

    def sample(self) -> Sample:
        """The device's own state, which unlike `read` moves no probe."""
        with self._device() as servo:
            return servo.sample()

    def report(self) -> Report:
        with self._device() as servo:
            return servo.report()

    def frames(self, seconds: float, rate_hz: float) -> Iterator[float]:
        """The time since the start, once a frame by the servo's clock. Frames that are missed are dropped."""
        start_s = due_s = self.servo.now_s()
        while (now_s := self.servo.now_s()) - start_s < seconds:
            yield now_s - start_s
            now_s = self.servo.now_s()
            due_s = max(due_s + 1 / rate_hz, now_s)
            self.servo.sleep(due_s - now_s)

    def restart(self) -> None:
        """Open the device again. Call it only when the user asks."""
        with self._lock:
            self.close()
            self._start()

    def close(self) -> None:
        with self._lock:
            self.fault = self.fault or f"{self.name} is closed"
            self.servo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        try:
            self.servo = self._start_servo()
            self._coupling = self._couple(self.servo.sample())
        except DeviceFault as fault:
            self.fault = f"cannot start {self.name}: {fault}"
            raise DeviceFault(self.fault) from None
        self.fault = None
        self._unanswered = None

    @contextmanager
    def _device(self) -> Iterator[ServoLink]:
        with self._lock:
            if self.fault is None:
                try:
                    yield self.servo
                    return
                except DeviceFault as fault:
                    self.fault = (
                        f"{self.name}: {fault}; force is stopped until you restart. "
                        "Switch the device off if it still pushes, and check its cables"
                    )
            raise DeviceFault(self.fault) from None
