"""The devices' side of each protocol."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from sonoguide.files import SonoguideError
from sonoguide.haptics import handle, inverse3, pantograph
from sonoguide.haptics.driver import ZERO, Driver, Vector
from sonoguide.haptics.simulated.hand import STEP_S, Hand, HandModel

_DEVICE_ID = 0x0451
_INVERSE3_START_MM = (19.0, -153.0, 151.0)


class Firmware(ABC):
    request_bytes: ClassVar[dict[int, int]]  # by header; other bytes are skipped

    def __init__(self, hand: Hand) -> None:
        self.hand = hand
        self.force_n = ZERO  # held until it is replaced, as on the real devices
        self._pending = b""

    def receive(self, data: bytes) -> bytes:
        """The replies to the requests that `data` completes."""
        self._pending += data
        replies = b""
        while self._pending and len(self._pending) >= (size := self.request_bytes.get(self._pending[0], 1)):
            request, self._pending = self._pending[:size], self._pending[size:]
            if request[0] in self.request_bytes:
                replies += self.answer(request)
        return replies

    def advance_to(self, time_s: float) -> None:
        for _ in range(round((time_s - self.hand.time_s) / STEP_S)):
            self.hand.step(self.force_n)

    @abstractmethod
    def answer(self, request: bytes) -> bytes: ...


class Inverse3Firmware(Firmware):
    request_bytes: ClassVar = {inverse3.WAKE: 1, inverse3.FORCE: inverse3.FORCE_FRAME.size}

    def answer(self, request: bytes) -> bytes:
        if request[0] == inverse3.WAKE:
            self.force_n = ZERO
            return inverse3.IDENTITY_FRAME.pack(inverse3.IDENTITY, _DEVICE_ID, 4, 7, 1, b"sonoguide sim")
        self.force_n = inverse3.FORCE_FRAME.unpack(request)[1:]
        state = [value / 1000 for value in (*self.hand.position_mm, *self.hand.speed_mm_s)]
        return inverse3.STATE_FRAME.pack(inverse3.STATE, *state)


class HandleFirmware(Firmware):
    request_bytes: ClassVar = {handle.WAKE: 1, handle.STATUS: 1}

    def answer(self, request: bytes) -> bytes:
        if request[0] == handle.WAKE:
            return bytes([handle.IDENTITY]) + handle.FRAMES[handle.IDENTITY].pack(0, _DEVICE_ID, 1, 2, 3)
        status = handle.FRAMES[handle.STATUS].pack(_DEVICE_ID, 0, 1, *self.hand.quaternion, 1)
        return bytes([handle.STATUS, *status, self.hand.button])


class PantographFirmware(Firmware):
    request_bytes: ClassVar = {
        pantograph.RESET: 2,
        pantograph.SETUP: pantograph.SETUP_FRAME.size,
        pantograph.TORQUE: pantograph.TORQUE_FRAME.size,
    }

    def __init__(self, hand: Hand, build: pantograph.Build) -> None:
        super().__init__(hand)
        self._build = build

    def answer(self, request: bytes) -> bytes:
        if request[0] != pantograph.TORQUE:
            self.force_n = ZERO
            return b""
        _, device_id, torque2, torque1 = pantograph.TORQUE_FRAME.unpack(request)
        x, y, _ = self.hand.position_mm
        angles_deg = self._joint_deg(-x, -y, 1), self._joint_deg(-x - self._build.gap_mm, -y, -1)
        _, ((x1, y1), (x2, y2)) = pantograph.kinematics(angles_deg, self._build.gap_mm)
        per_torque = -1000 / (x1 * y2 - x2 * y1)
        self.force_n = (per_torque * (y2 * torque1 - y1 * torque2), per_torque * (x1 * torque2 - x2 * torque1), 0.0)
        return pantograph.ANGLES_FRAME.pack(device_id, *angles_deg[::-1])

    def _joint_deg(self, x_mm: float, y_mm: float, side: int) -> float:
        """The angle, in whole encoder counts, that puts the tip at (x, y) from a motor with the elbow outwards."""
        upper, fore, reach = pantograph.UPPER_ARM_MM, pantograph.FOREARM_MM, math.hypot(x_mm, y_mm)
        cosine = min(max((upper**2 + reach**2 - fore**2) / (2 * upper * reach), -0.999), 0.999)
        count_deg = 360 / self._build.counts_per_turn
        return count_deg * round(math.degrees(math.atan2(y_mm, x_mm) + side * math.acos(cosine)) / count_deg)


def firmware_for(driver: Driver, model: HandModel, seed: int) -> Firmware:
    """The device that `driver` speaks to, with a hand on it where it rests."""
    if isinstance(driver, inverse3.Inverse3):
        return Inverse3Firmware(Hand(model, _INVERSE3_START_MM, seed))
    if isinstance(driver, pantograph.Pantograph):
        (x, y), _ = pantograph.kinematics(driver.build.home_deg, driver.build.gap_mm)
        home_mm: Vector = (-x, -y, 0.0)
        return PantographFirmware(Hand(model, home_mm, seed), driver.build)
    raise SonoguideError(f"there is no simulated {driver.name}; choose inverse3 or a pantograph")
