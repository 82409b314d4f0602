"""Haply's wired handle, which senses its orientation and a button on a port of its own."""

import math
import struct
from typing import NamedTuple

from sonoguide.haptics.driver import DeviceFault, Port, read_patiently

WAKE, IDENTITY, STATUS, ERROR = 0x0A, 0xD0, 0xDA, 0xDF
PERIOD_S = 0.02
FRAMES = {  # what follows each header
    IDENTITY: struct.Struct("<BHBBB"),  # unused, id, model, hardware, firmware
    STATUS: struct.Struct("<HBB4fB"),  # id, error, attached, quaternion, the number of user bytes to come
    ERROR: struct.Struct("<HB"),  # id, code
}


class Grip(NamedTuple):
    quaternion: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)  # w, x, y, z
    button: bool = False


class Handle:
    def __init__(self, port: Port, timeout_s: float) -> None:
        self._port, self._timeout_s = port, timeout_s
        self._ask(WAKE, IDENTITY)

    def read(self) -> Grip:
        _, error, _, *quaternion, user_bytes = self._ask(STATUS, STATUS)
        user_data = self._take(user_bytes)
        if error:
            raise DeviceFault(f"the handle reports error {error}")
        if not abs(math.hypot(*quaternion) - 1) < 0.1:
            raise DeviceFault("garbled reply from the handle: the orientation is impossible")
        return Grip(tuple(quaternion), any(user_data[:1]))

    def _ask(self, request: int, expected: int) -> tuple:
        self._port.write(bytes([request]))
        while (header := self._take(1)[0]) in FRAMES:
            fields = FRAMES[header].unpack(self._take(FRAMES[header].size))
            if header == expected:
                return fields
            if header == ERROR:
                raise DeviceFault(f"the handle reports error {fields[1]}")
            if header == STATUS:  # sent before the wake-up arrived
                self._take(fields[-1])
        raise DeviceFault(f"garbled reply from the handle: it begins with {header:#04x}, not {expected:#04x}")

    def _take(self, count: int) -> bytes:
        if len(data := read_patiently(self._port, count, self._timeout_s)) < count:
            raise DeviceFault("the handle is not answering")
        return data
