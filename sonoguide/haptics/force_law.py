"""What the hand feels: the force for one tick of the servo loop.

Everything is in the driver's axes, in millimetres at the handle, newtons and seconds. Vectors are tuples,
because NumPy takes longer to start an operation than Python takes to finish one on three numbers.
"""

import math
from typing import NamedTuple

from sonoguide.haptics.driver import ZERO, Vector

MAX_FORCE_N = 3.0
STALE_S = 0.1
FADE_S = 1.0
RUNAWAY_MM_S = 1000.0  # only a dropped handle or a corrupt reading moves faster

GUIDANCE_N = 1.0
SLEW_N_S = 20.0
DEAD_ZONE_MM = 0.4  # well inside what the guide needs before it says that it has arrived
FULL_PULL_MM = 8.0
GUIDANCE_DAMPING_N_S_MM = 0.003

TAP_N, TAP_HZ = 0.5, 3.0
STIR_N, STIR_HZ = 0.25, 2.0
PULSE_N, PULSE_HZ, PULSE_S = 0.3, 10.0, 0.2

SURFACE_N_MM = 0.5
SURFACE_DAMPING_N_S_MM = 0.015
SURFACE_RISE_MM_S = 20.0


class Cue(NamedTuple):
    """What to render until the next one comes."""

    made_at_s: float
    gain: float = 0.0  # of all guidance, from 0 to 1
    anchor_mm: Vector | None = None  # where the pull leads
    tap: Vector = ZERO  # the way to tilt the probe's tail; at most 1 long
    stir: tuple[Vector, Vector] = (ZERO, ZERO)  # a force that circles from the first to the second shows a spin
    pulse_at_s: float = -math.inf
    surface: tuple[Vector, float] | None = None  # the outward unit normal, and the skin's height along it


def gate(force_n: Vector, max_force_n: float) -> Vector:
    """The last check before the port: zero unless finite, and shortened to the limit."""
    if not 0 < math.hypot(*force_n) < math.inf:
        return ZERO
    return _at_most(force_n, max_force_n * (1 - 1e-6))  # rounding to float32 must not carry it over


class ForceLaw:
    def __init__(self) -> None:
        self.stop()

    def stop(self) -> Vector:
        """Drop to zero at once. Guidance fades in afresh."""
        self._fade, self._guidance_n = 0.0, ZERO
        self._sunk_mm = math.inf
        return ZERO

    def force_n(self, cue: Cue | None, now_s: float, step_s: float, position_mm: Vector, speed_mm_s: Vector) -> Vector:
        if cue is None or not now_s - cue.made_at_s <= STALE_S or math.hypot(*speed_mm_s) > RUNAWAY_MM_S:
            return self.stop()
        contact_n, normal = self._contact(cue, step_s, position_mm, speed_mm_s)
        if cue.gain > 0:
            self._fade = min(self._fade + step_s / FADE_S, 1.0)
            wanted_n = _guidance_n(cue, now_s, position_mm, speed_mm_s)
            wanted_n = _add(wanted_n, normal, max(-_dot(wanted_n, normal), 0.0))  # never into the belly
            change_n = _add(_scaled(wanted_n, cue.gain * self._fade), self._guidance_n, -1)
            self._guidance_n = _add(self._guidance_n, _at_most(change_n, SLEW_N_S * step_s))
            if not math.isfinite(sum(self._guidance_n)):
                return self.stop()
        else:
            self._fade, self._guidance_n = 0.0, ZERO
        return _add(self._guidance_n, normal, contact_n)

    def _contact(self, cue: Cue, step_s: float, position_mm: Vector, speed_mm_s: Vector) -> tuple[float, Vector]:
        """The belly's push and its direction, both zero when the probe is off the skin."""
        if cue.surface is None:
            self._sunk_mm = math.inf
            return 0.0, ZERO
        normal, height_mm = cue.surface
        depth_mm = height_mm - _dot(position_mm, normal)
        # A surface that appears with the handle already under it would kick. It starts at the handle, and rises.
        self._sunk_mm = max(min(self._sunk_mm - SURFACE_RISE_MM_S * step_s, depth_mm), 0.0)
        depth_mm -= self._sunk_mm
        if depth_mm <= 0:
            return 0.0, ZERO
        return max(SURFACE_N_MM * depth_mm - SURFACE_DAMPING_N_S_MM * _dot(speed_mm_s, normal), 0.0), normal


def _guidance_n(cue: Cue, now_s: float, position_mm: Vector, speed_mm_s: Vector) -> Vector:
    force_n = _scaled(speed_mm_s, -GUIDANCE_DAMPING_N_S_MM)
    if cue.anchor_mm is not None:
        way_mm = _add(cue.anchor_mm, position_mm, -1)
        if (distance_mm := math.hypot(*way_mm)) > DEAD_ZONE_MM:
            pull_n = GUIDANCE_N * min((distance_mm - DEAD_ZONE_MM) / (FULL_PULL_MM - DEAD_ZONE_MM), 1.0)
            force_n = _add(force_n, way_mm, pull_n / distance_mm)
    # The cues for rotation average to nothing, so they do not slide the probe. A tap is a sharp push, slowly undone.
    if cue.tap != ZERO:
        phase = math.tau * TAP_HZ * now_s
        wave = (4 * math.cos(phase) + 2 * math.cos(2 * phase) + math.cos(3 * phase)) / 7
        force_n = _add(force_n, cue.tap, TAP_N * wave)
    if cue.stir[0] != ZERO:
        phase = math.tau * STIR_HZ * now_s
        force_n = _add(_add(force_n, cue.stir[0], STIR_N * math.cos(phase)), cue.stir[1], STIR_N * math.sin(phase))
    if 0 <= (since_s := now_s - cue.pulse_at_s) < PULSE_S:
        force_n = _add(force_n, (0.0, 1.0, 0.0), PULSE_N * math.sin(math.tau * PULSE_HZ * since_s))
    return _at_most(force_n, GUIDANCE_N)


def _add(a: Vector, b: Vector, times: float = 1.0) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


def _scaled(a: Vector, factor: float) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _at_most(a: Vector, longest: float) -> Vector:
    length = math.hypot(*a)
    return _scaled(a, longest / length) if length > longest else a
