"""The simulated device on pseudo-terminals, in real time and in a process of its own. Windows has none."""

import os
import select
import sys
import time
from functools import partial
from typing import Self

from sonoguide.files import SonoguideError
from sonoguide.haptics.child import Child, Parent
from sonoguide.haptics.devices import make_driver
from sonoguide.haptics.driver import Vector
from sonoguide.haptics.simulated.firmware import HandleFirmware, firmware_for
from sonoguide.haptics.simulated.hand import HandModel


class SimulatedDevice:
    """Open `port`, and `handle_port` for the orientation handle, as you would a real device's."""

    def __init__(self, device: str = "inverse3", hand: HandModel | None = None, seed: int = 0) -> None:
        if sys.platform == "win32":
            raise SonoguideError("the simulated device needs a pseudo-terminal, which Windows lacks; run it in WSL")
        self._child = Child(__name__, firmware_for(make_driver(device), hand or HandModel(), seed), "the simulator")
        self.port, self.handle_port = self._child.greeting

    def push(self, force_n: Vector) -> None:
        self._child.call("push", force_n)

    def watch(self, turn_deg: Vector | None) -> None:
        self._child.call("watch", turn_deg)

    def press_button(self, down: bool) -> None:
        self._child.call("press_button", down)

    def force_n(self) -> Vector:
        """The force that the device is holding."""
        return self._child.call("force_n")

    def close(self) -> None:
        """As when the cable is pulled."""
        self._child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _run(parent: Parent) -> None:
    import tty

    device, hand = parent.setup, parent.setup.hand
    firmware, names = {}, []
    for part in (device, HandleFirmware(hand)):
        master, slave = os.openpty()  # the slave stays open here, so that drivers may come and go
        tty.setraw(slave)
        firmware[master] = part
        names.append(os.ttyname(slave))
    controls = {"push": hand.push, "watch": hand.watch, "press_button": partial(setattr, hand, "button")}
    parent.serve(names, force_n=lambda: device.force_n, **controls)
    start_s = time.perf_counter()
    while parent.waiting:
        ready, _, _ = select.select(list(firmware), [], [], 0.05)
        device.advance_to(time.perf_counter() - start_s)
        for master in ready:
            os.write(master, firmware[master].receive(os.read(master, 4096)))


if __name__ == "__main__":
    _parent = Parent()
    _run(_parent)
    _parent.farewell(f"the simulator stopped because {_parent.stop}")
