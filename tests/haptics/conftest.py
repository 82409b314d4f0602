import os
import select
import struct
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from sonoguide.geometry import move_from_vector
from sonoguide.haptics.devices import make_driver
from sonoguide.haptics.simulated.firmware import HandleFirmware, firmware_for
from sonoguide.haptics.simulated.hand import HandModel
from sonoguide.haptics.simulated.stepped import MemoryPort, stepped_session

STEADY = HandModel(tremor_mm=0, tremor_deg=0)
_LAYOUTS = {"inverse3": (1, b"\x2a", "<3f"), "pantograph": (28, b"\x02\x05", "<2f")}  # start-up bytes, header, payload


def _efforts(sent, device="inverse3"):
    """Every force or torque in the bytes sent, which after the start-up must be nothing but whole requests."""
    start, header, payload = _LAYOUTS[device]
    frames = list(struct.iter_unpack(f"<{len(header)}s{payload[1:]}", bytes(sent)[start:]))
    assert all(frame[0] == header for frame in frames)
    return np.array([frame[1:] for frame in frames]).reshape(-1, int(payload[1]))


@pytest.fixture
def advise():
    def advice(*vector, arrived=False, is_brain=True, confidence=1.0):
        move = move_from_vector(np.pad(np.array(vector, float), (0, 6 - len(vector))))
        return SimpleNamespace(move=move, arrived=arrived, is_brain=is_brain, confidence=confidence)

    return advice


@pytest.fixture
def bench():
    """Makes a session on the virtual clock, with its hand, its port and the forces sent through it."""

    def make(device="inverse3", hand=STEADY, **options):
        rig = SimpleNamespace(sent=bytearray(), tamper=lambda reply: reply)

        class Recording(MemoryPort):
            def write(self, data):
                rig.port = self
                rig.sent += data
                self.unread += rig.tamper(self.firmware.receive(data))

        def run(seconds, advice=None, surface=None):
            """Send this for a while, and return the forces that it caused and the probe's motion."""
            first, moved = len(rig.forces()), np.zeros(6)
            for _ in rig.session.frames(seconds, 50):
                moved += rig.session.read().at_face
                rig.session.send(advice, surface() if callable(surface) else surface)
            return rig.forces()[first:], moved

        rig.session, rig.hand = stepped_session(device, hand=hand, port_type=Recording, **options)
        rig.forces, rig.run = lambda: _efforts(rig.sent, device), run
        return rig

    return make


class Wire:
    """Plays firmware on a pseudo-terminal and records what it is sent. Its hand moves only when the test says."""

    def __init__(self, firmware):
        import tty

        self.firmware, self.sent = firmware, bytearray()
        self.tamper = lambda reply: reply
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        self._finishing = self._unplugged = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not self._unplugged:
            finishing = self._finishing
            if select.select([self._master], [], [], 0.01)[0]:
                data = os.read(self._master, 4096)
                self.sent += data
                os.write(self._master, self.tamper(self.firmware.receive(data)))
            elif finishing:
                return

    def finish(self):
        """Everything that was sent, once the sender has ended."""
        self._finishing = True
        self._thread.join()
        return bytes(self.sent)

    def forces(self, device="inverse3"):
        return _efforts(self.finish(), device)

    def unplug(self):
        if not self._unplugged:
            self._unplugged = True
            self._thread.join()
            os.close(self._master)
            os.close(self._slave)


@pytest.fixture
def wire():
    if sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    wires = []

    def make(device="inverse3"):
        firmware = firmware_for(make_driver("inverse3" if device == "handle" else device), STEADY, 0)
        wires.append(Wire(HandleFirmware(firmware.hand) if device == "handle" else firmware))
        return wires[-1]

    yield make
    for made in wires:
        made.unplug()


@pytest.fixture
def until():
    def wait(condition, meanwhile=lambda: None):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            meanwhile()
            time.sleep(0.005)

    return wait
