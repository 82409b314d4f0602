"""The Haply Inverse3: three axes of force and position."""

import math
import struct

from sonoguide.haptics.driver import DeviceFault, Driver, Port, Vector, read_patiently

WAKE, IDENTITY, FORCE, STATE = 0x0A, 0x0B, 0x2A, 0x2B
IDENTITY_FRAME = struct.Struct("<BHBBB16s")  # id, model, hardware, firmware, UUID
FORCE_FRAME = struct.Struct("<B3f")  # newtons
STATE_FRAME = struct.Struct("<B6f")  # metres, then metres a second


class Inverse3(Driver):
    name = "Inverse3"
    reply_bytes = STATE_FRAME.size

    def wake(self, port: Port, timeout_s: float) -> None:
        port.write(bytes([WAKE]))
        reply = read_patiently(port, IDENTITY_FRAME.size, timeout_s)
        if len(reply) < IDENTITY_FRAME.size or reply[0] != IDENTITY:
            raise DeviceFault("what answered is not an Inverse3" if reply else "nothing answered the wake-up")

    def encode(self, force_n: Vector) -> bytes:
        return FORCE_FRAME.pack(FORCE, *force_n)

    def decode(self, reply: bytes) -> Vector:
        header, x, y, z, *velocity = STATE_FRAME.unpack(reply)
        if header != STATE:
            raise DeviceFault(f"garbled reply: it begins with {header:#04x}, not {STATE:#04x}")
        if not math.isfinite(sum(velocity)):
            raise DeviceFault("garbled reply: the velocity is impossible")
        return 1000 * x, 1000 * y, 1000 * z
