"""The servo loop in a process of its own, where slicing and the CNN cannot stall it."""

import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import Protocol

from sonoguide.haptics import handle
from sonoguide.haptics.child import Child, Parent
from sonoguide.haptics.driver import DeviceFault, Driver, open_port, release
from sonoguide.haptics.force_law import Cue
from sonoguide.haptics.servo import PERIOD_S, Limits, Report, Sample, Servo, fault_message

_CATCH_UP_S = 5 * PERIOD_S  # ticks missed by more than this are dropped
_FROZEN_AFTER_TIMEOUTS = 5


class ServoLink(Protocol):
    """A running servo loop and its clock. After a fault, `sample`, `send` and `report` raise DeviceFault."""

    def sample(self) -> Sample: ...
    def send(self, cue: Cue | None) -> None: ...
    def report(self) -> Report: ...
    def now_s(self) -> float: ...
    def sleep(self, seconds: float) -> None: ...
    def close(self) -> None: ...


class ServoProcess:
    def __init__(self, driver: Driver, port: str, handle_port: str | None, limits: Limits) -> None:
        setup = (driver, port, handle_port, limits)
        self.child = Child(__name__, setup, "the servo process", partial(_release_for_it, driver, port))
        self._call = partial(self.child.call, timeout_s=_FROZEN_AFTER_TIMEOUTS * limits.timeout_s)

    def sample(self) -> Sample:
        return self._call("sample")

    def send(self, cue: Cue | None) -> None:
        self._call("send", cue)

    def report(self) -> Report:
        return self._call("report")

    def now_s(self) -> float:
        return time.perf_counter()  # one clock for all processes

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))

    def close(self) -> None:
        self.child.close()


def _release_for_it(driver: Driver, port_name: str) -> None:
    """A device holds its last force, and a killed servo process cannot withdraw it."""
    with suppress(DeviceFault), open_port(port_name, driver.baud) as port:
        release(driver, port)


def _poll_handle(device: handle.Handle, servo: Servo, parent: Parent, faults: list[Exception]) -> None:
    try:
        while parent.waiting:
            time.sleep(handle.PERIOD_S)
            servo.grip = device.read()
    except Exception as error:
        faults.append(error)


def _run(parent: Parent) -> None:
    driver, port_name, handle_port, limits = parent.setup
    handle_faults: list[Exception] = []
    with ExitStack() as stack:
        servo = Servo(driver, stack.enter_context(open_port(port_name, driver.baud)), limits)
        stack.enter_context(servo.running())
        if handle_port:
            device = handle.Handle(open_port(handle_port), limits.timeout_s)
            servo.grip = device.read()
            threading.Thread(target=_poll_handle, args=(device, servo, parent, handle_faults), daemon=True).start()
        servo.tick(due_s := time.perf_counter())
        parent.serve(None, sample=servo.sample, report=servo.report, send=partial(setattr, servo, "cue"))
        while parent.waiting:
            if handle_faults:
                raise handle_faults[0]
            now_s = time.perf_counter()
            due_s = max(due_s + PERIOD_S, now_s - _CATCH_UP_S)
            time.sleep(max(due_s - now_s, 0))
            servo.tick(time.perf_counter())


if __name__ == "__main__":
    _parent = Parent()
    try:
        _run(_parent)
    except Exception as _error:
        _parent.farewell(fault_message(_error))
    else:
        _parent.farewell(f"the servo process stopped because {_parent.stop}")
