"""The Haply 2DIY Pantograph: a planar five-bar arm, whose kinematics the host works out."""

import math
import struct
from typing import NamedTuple

from sonoguide.haptics.driver import DeviceFault, Driver, Port, Vector

RESET, SETUP, TORQUE = 0x00, 0x01, 0x02
DEVICE_ID = 5
# Joint 1 is wired to the second port, so every pair on the wire has joint 2 first.
SETUP_FRAME = struct.Struct("<10B4f")
TORQUE_FRAME = struct.Struct("<BB2f")  # newton metres
ANGLES_FRAME = struct.Struct("<B2f")  # degrees
UPPER_ARM_MM, FOREARM_MM = 70.0, 90.0
MAX_TORQUE_NM = 0.123

type Pair = tuple[float, float]


class Build(NamedTuple):
    gap_mm: float  # between the two motors' shafts
    directions: tuple[int, int]
    home_deg: Pair
    counts_per_turn: float


BUILDS = {3: Build(38.0, (1, 1), (168.0, 12.0), 4880.0), 2: Build(0.0, (1, 0), (241.0, -61.0), 10752.0)}


def kinematics(angles_deg: Pair, gap_mm: float) -> tuple[Pair, tuple[Pair, Pair]]:
    """The tip in the arm's own axes, and its motion for each joint in millimetres a radian."""
    arm1, arm2 = (UPPER_ARM_MM * complex(math.cos(a), math.sin(a)) for a in map(math.radians, angles_deg))
    span = gap_mm + arm2 - arm1  # from elbow to elbow
    if not 0 < abs(span) < 2 * FOREARM_MM:
        raise DeviceFault("the joint angles are impossible: the arm must rest at its home position at the start")
    tip = arm1 + span / 2 + 1j * span * math.sqrt((FOREARM_MM / abs(span)) ** 2 - 0.25)
    fore1, fore2 = tip - arm1, tip - gap_mm - arm2
    # With one joint held, the tip swings about that joint's elbow, as far as keeps the other forearm's length.
    spread = _cross(fore1, fore2)
    by_joint1 = -1j * fore2 * _cross(arm1, fore1) / spread
    by_joint2 = 1j * fore1 * _cross(arm2, fore2) / spread
    return (tip.real, tip.imag), ((by_joint1.real, by_joint1.imag), (by_joint2.real, by_joint2.imag))


def _cross(a: complex, b: complex) -> float:
    return (a.conjugate() * b).imag


class Pantograph(Driver):
    """Version 3 is the plastic build and 2 has the metal plate. The arm points at the user, against the desk's y."""

    reply_bytes = ANGLES_FRAME.size
    planar = True
    reach_mm = 40.0

    def __init__(self, version: int = 3) -> None:
        self.name = f"Pantograph v{version}"
        self.build = BUILDS[version]
        self.centre_mm = (-self.build.gap_mm / 2, -95.0, 0.0)
        _, self._jacobian = kinematics(self.build.home_deg, self.build.gap_mm)

    def wake(self, port: Port, timeout_s: float) -> None:
        _, (way1, way2), (home1, home2), counts = self.build
        wiring = (0b11, way2, way1)  # the same for motors and encoders
        port.write(bytes([RESET, 0]))
        port.write(SETUP_FRAME.pack(SETUP, DEVICE_ID, *wiring, *wiring, 0, 0, home2, counts, home1, counts))

    def encode(self, force_n: Vector) -> bytes:
        torque1, torque2 = (-(dx * force_n[0] + dy * force_n[1]) / 1000 for dx, dy in self._jacobian)
        # The firmware clips each motor alone, which would turn the force. Adding 0.0 clears a negative zero.
        share = MAX_TORQUE_NM / max(abs(torque1), abs(torque2), MAX_TORQUE_NM)
        return TORQUE_FRAME.pack(TORQUE, DEVICE_ID, share * torque2 + 0.0, share * torque1 + 0.0)

    def decode(self, reply: bytes) -> Vector:
        device_id, angle2, angle1 = ANGLES_FRAME.unpack(reply)
        if device_id != DEVICE_ID:
            raise DeviceFault(f"garbled reply: it begins with {device_id:#04x}, not {DEVICE_ID:#04x}")
        if not math.hypot(angle1, angle2) < 720:
            raise DeviceFault("garbled reply: the joint angles are impossible")
        (x, y), self._jacobian = kinematics((angle1, angle2), self.build.gap_mm)
        return -x, -y, 0.0
