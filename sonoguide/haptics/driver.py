"""What a device must provide, and the exchange of one force for one position."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Protocol

import serial

from sonoguide.files import SonoguideError

type Vector = tuple[float, float, float]
ZERO: Vector = (0.0, 0.0, 0.0)

READ_TIMEOUT_S = 0.02  # the longest that a force is left on while its reply is awaited
_FARTHEST_MM = 1000.0


class DeviceFault(SonoguideError):
    """The device, its cable or the servo process failed. Force stays off until the user restarts."""


class Port(Protocol):
    """The part of `serial.Serial` that drivers use. `read` gives up after `READ_TIMEOUT_S`."""

    @property
    def in_waiting(self) -> int: ...
    def read(self, size: int, /) -> bytes: ...
    def write(self, data: bytes, /) -> int | None: ...


class Driver(ABC):
    """The bytes of one kind of device. It answers each force with a reply of fixed length.

    Positions and forces are in the desk's axes: x to the user's right, y away from them, z up.
    """

    name: str
    reply_bytes: int
    planar = False  # True if it has no z
    baud = 115200
    centre_mm: Vector | None = None  # the middle of the workspace; None takes the point where the handle starts
    reach_mm = 150.0  # guidance never pulls farther than this from the centre

    @abstractmethod
    def wake(self, port: Port, timeout_s: float) -> None:
        """Make the device ready for forces, or raise DeviceFault."""

    @abstractmethod
    def encode(self, force_n: Vector) -> bytes:
        """The request for this force. For a zero force it must work before any reply has been decoded."""

    @abstractmethod
    def decode(self, reply: bytes) -> Vector:
        """The position in millimetres. Raise DeviceFault if the reply is not what the device should send."""


def open_port(name: str, baud: int = Driver.baud) -> serial.Serial:
    try:
        return serial.Serial(name, baud, timeout=READ_TIMEOUT_S, write_timeout=1.0, exclusive=True)
    except (OSError, ValueError) as error:
        raise DeviceFault(
            f"cannot open {name}: {error.__context__ or error}; `sonoguide haptics list` shows the ports, "
            "and you need permission to use one that no other program holds"
        ) from None


def read_patiently(port: Port, count: int, timeout_s: float) -> bytes:
    """Up to `count` bytes. Waits are counted, not timed, so a stall of this process is not blamed on the device."""
    data = b""
    for _ in range(math.ceil(timeout_s / READ_TIMEOUT_S)):
        if len(data) == count:
            break
        data += port.read(count - len(data))
    return data


def exchange(driver: Driver, port: Port, force_n: Vector, timeout_s: float) -> tuple[Vector, bool]:
    """Send a force. Return the position, and whether the reply was so late that the force had to be withdrawn."""
    size = driver.reply_bytes
    port.write(driver.encode(force_n))
    reply = port.read(size)
    late = len(reply) < size
    if late:
        port.write(driver.encode(ZERO))
        reply += read_patiently(port, 2 * size - len(reply), timeout_s)
        if len(reply) < 2 * size:
            raise DeviceFault("a reply was cut short or lost" if reply else "the device stopped answering")
        driver.decode(reply[:size])
    position_mm = driver.decode(reply[-size:])
    if port.in_waiting:
        raise DeviceFault("garbled reply: more bytes came than were asked for")
    if not math.hypot(*position_mm) < _FARTHEST_MM:
        raise DeviceFault("garbled reply: the position is impossible")
    return position_mm, late


def release(driver: Driver, port: Port) -> None:
    """Send zero force if the port still works, and give the device a moment to take it."""
    with suppress(OSError):
        port.write(driver.encode(ZERO))
        port.read(driver.reply_bytes)
