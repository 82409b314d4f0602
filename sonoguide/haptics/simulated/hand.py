"""A hand that does not know the way."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from sonoguide.geometry import Floats, rotation_from_vector, vector_from_rotation
from sonoguide.haptics.driver import ZERO, Vector

STEP_S = 0.001
_TREMOR_HZ = (8.0, 12.0)
_WRIST_S = 0.4  # the time constant with which it follows the screen
_WRIST_TICKS = 10


@dataclass(frozen=True)
class HandModel:
    """A mass and a damper, held by the grip to where the handle was a moment ago: the arm gives way, but late."""

    mass_kg: float = 0.5
    damping_n_s_m: float = 8.0
    grip_n_m: float = 80.0
    delay_s: float = 0.15  # also the time that it takes to react to the screen
    tremor_mm: float = 0.3  # the standard deviation on each axis
    tremor_deg: float = 0.5


class Hand:
    """It moves only under the device's force, unless it is told to `push` or `watch`. Vectors are in desk axes."""

    def __init__(self, model: HandModel, start_mm: Vector, seed: int = 0) -> None:
        self.model = model
        self.button = False
        self.steady_mm = start_mm  # its position without the tremor
        self.speed_mm_s = self._push_n = ZERO
        self._ticks = 0
        self._past_mm = deque([start_mm], maxlen=round(model.delay_s / STEP_S) + 1)
        self._rotation = np.eye(3)
        self._aim: Floats | None = None
        self._seen: deque[tuple[float, Floats | None]] = deque()
        rng = np.random.default_rng(seed)
        self._tremors = np.stack([math.tau * rng.uniform(*_TREMOR_HZ, 6), rng.uniform(0, math.tau, 6)], 1).tolist()

    @property
    def time_s(self) -> float:
        return self._ticks * STEP_S

    @property
    def position_mm(self) -> Vector:
        (x, y, z), size = self.steady_mm, self.model.tremor_mm
        return x + size * self._tremor(0), y + size * self._tremor(1), z + size * self._tremor(2)

    @property
    def quaternion(self) -> tuple[float, ...]:
        tremor = rotation_from_vector([self.model.tremor_deg * self._tremor(axis) for axis in (3, 4, 5)])
        half_turn = np.radians(vector_from_rotation(self._rotation @ tremor)) / 2
        half_angle = np.linalg.norm(half_turn)
        return math.cos(half_angle), *(half_turn * np.sinc(half_angle / np.pi)).tolist()

    def push(self, force_n: Vector) -> None:
        """Push of its own accord, until told otherwise."""
        self._push_n = force_n

    def watch(self, turn_deg: Vector | None) -> None:
        """See on the screen a turn about the handle's own axes, which the wrist follows after its delay."""
        aim = None if turn_deg is None else self._rotation @ rotation_from_vector(turn_deg)
        self._seen.append((self.time_s + self.model.delay_s, aim))

    def step(self, force_n: Vector) -> None:
        model, states = self.model, []
        for at, speed, held_at, force, push in zip(
            self.steady_mm, self.speed_mm_s, self._past_mm[0], force_n, self._push_n, strict=True
        ):
            total_mn = 1000 * (force + push) + model.grip_n_m * (held_at - at) - model.damping_n_s_m * speed
            speed += total_mn / model.mass_kg * STEP_S
            states.append((at + speed * STEP_S, speed))
        (x, dx), (y, dy), (z, dz) = states
        self.steady_mm, self.speed_mm_s = (x, y, z), (dx, dy, dz)
        self._past_mm.append(self.steady_mm)
        self._ticks += 1
        if self._ticks % _WRIST_TICKS == 0:
            self._turn_wrist()

    def _turn_wrist(self) -> None:
        while self._seen and self._seen[0][0] <= self.time_s:
            _, self._aim = self._seen.popleft()
        if self._aim is not None:
            turn_deg = vector_from_rotation(self._rotation.T @ self._aim)
            self._rotation = self._rotation @ rotation_from_vector(turn_deg * (_WRIST_TICKS * STEP_S / _WRIST_S))

    def _tremor(self, axis: int) -> float:
        rate, phase = self._tremors[axis]
        return math.sqrt(2) * math.sin(rate * self._ticks * STEP_S + phase)
