"""The same servo, driver, bytes and hand on a virtual clock, which moves only when the caller sleeps.

It needs no pseudo-terminal, repeats exactly, and is as fast as the computer. It says nothing about real timing.
"""

from contextlib import ExitStack

from sonoguide.haptics import handle
from sonoguide.haptics.devices import make_driver
from sonoguide.haptics.driver import DeviceFault, Driver
from sonoguide.haptics.force_law import Cue
from sonoguide.haptics.servo import PERIOD_S, Limits, Report, Sample, Servo, fault_message
from sonoguide.haptics.session import HapticSession, Settings
from sonoguide.haptics.simulated.firmware import Firmware, HandleFirmware, firmware_for
from sonoguide.haptics.simulated.hand import Hand, HandModel


class MemoryPort:
    def __init__(self, firmware: Firmware) -> None:
        self.firmware = firmware
        self.unread = b""

    @property
    def in_waiting(self) -> int:
        return len(self.unread)

    def write(self, data: bytes) -> None:
        self.unread += self.firmware.receive(data)

    def read(self, size: int) -> bytes:
        data, self.unread = self.unread[:size], self.unread[size:]
        return data


class SteppedServo:
    def __init__(self, driver: Driver, port: MemoryPort, with_handle: bool, limits: Limits) -> None:
        self._firmware, self._servo = port.firmware, Servo(driver, port, limits)
        self._now_s = port.firmware.hand.time_s
        self._handle = handle.Handle(MemoryPort(HandleFirmware(port.firmware.hand)), 1) if with_handle else None
        self._handle_due_s = 0.0
        self._fault: str | None = None
        self._running = ExitStack()
        port.unread = b""
        self._running.enter_context(self._servo.running())
        self.sleep(PERIOD_S)

    def sample(self) -> Sample:
        return self._checked().sample()

    def send(self, cue: Cue | None) -> None:
        self._checked().cue = cue

    def report(self) -> Report:
        return self._checked().report()

    def now_s(self) -> float:
        return self._now_s

    def sleep(self, seconds: float) -> None:
        self._now_s += seconds
        while (tick_s := self._firmware.hand.time_s + PERIOD_S) <= self._now_s + 1e-9:
            self._firmware.advance_to(tick_s)
            if self._fault is None:
                self._tick(tick_s)

    def close(self) -> None:
        self._fault = self._fault or "the servo was closed"
        self._running.close()

    def _tick(self, tick_s: float) -> None:
        try:
            if self._handle and tick_s >= self._handle_due_s:
                self._servo.grip, self._handle_due_s = self._handle.read(), tick_s + handle.PERIOD_S
            self._servo.tick(tick_s)
        except Exception as error:
            self._fault = fault_message(error)
            self.close()

    def _checked(self) -> Servo:
        if self._fault:
            raise DeviceFault(self._fault)
        return self._servo


def stepped_session(
    device: str = "inverse3",
    with_handle: bool = False,
    settings: Settings | None = None,
    hand: HandModel | None = None,
    seed: int = 0,
    port_type: type[MemoryPort] = MemoryPort,
) -> tuple[HapticSession, Hand]:
    """A session whose time passes in `session.frames`, and the hand on its device."""
    driver, settings = make_driver(device), settings or Settings()
    port = port_type(firmware_for(driver, hand or HandModel(), seed))
    session = HapticSession(
        driver,
        lambda: SteppedServo(driver, port, with_handle, settings.limits),
        name=f"simulated {driver.name}",
        senses_turns=with_handle,
        settings=settings,
    )
    return session, port.firmware.hand
