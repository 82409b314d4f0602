"""How the handle and the probe are joined: the handle's motion moves the probe, and advice becomes a cue.

The handle stands for the probe's face. Held upright, the image's u is to the user's right, v is down and n is away.
A gesture is a 6 x 3 matrix from a shift of the handle along u, v, n to the probe's motion at its pivot.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.geometry import (
    Floats,
    cross_matrix,
    invert,
    move_from_vector,
    rigid,
    vector_from_move,
    vector_from_rotation,
)
from sonoguide.haptics.calibration import Calibration, grip_rotation
from sonoguide.haptics.driver import Driver, Vector
from sonoguide.haptics.force_law import DEAD_ZONE_MM, Cue
from sonoguide.haptics.servo import Sample

DESK_FROM_IMAGE = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])

_LEVER_DEG_PER_PROBE_MM = 2.0  # so that a whole step of either kind takes the same motion of the hand
_GESTURE_DWELL_S = 0.4
_GESTURE_SHARE = 0.6  # gestures with like needs take turns, so that the probe keeps near the advised path
_RECENTRE_FROM, _RECENTRE_TO = 0.8, 0.25  # shares of the reach
_TURN_CUE_DEG = (2.0, 10.0)  # from nothing to its full strength


class Surface(NamedTuple):
    """The belly under the probe."""

    gap_mm: float  # the face's height above the skin; negative when pressed in
    normal: ArrayLike = (0.0, -1.0, 0.0)  # outward, in the image's frame

    @property
    def outward(self) -> Floats:
        return np.divide(self.normal, np.linalg.norm(np.asarray(self.normal)))


class Motion(NamedTuple):
    """How the hand has moved the probe since the last reading."""

    move: Floats  # 4 x 4, in the image's frame
    at_face: Floats  # the same about the probe's face: mm along u, v, n, then degrees about them
    force_n: Floats  # now felt, along u, v, n
    gesture: str  # slide, tilt, spin, or centre while the clutch is in

    @property
    def clutched(self) -> bool:
        return self.gesture == "centre"


def _gestures(scale: float, planar: bool) -> dict[str, Floats]:
    slide, tilt, spin = np.zeros((3, 6, 3))
    lever = scale * _LEVER_DEG_PER_PROBE_MM
    slide[0, 0] = slide[2, 2] = scale
    tilt[5, 0], tilt[3, 2] = lever, -lever  # the handle is the probe's tail
    spin[4, 0] = lever  # the handle is a crank on the probe's far side
    if planar:
        spin[1, 2] = -scale  # with no z, drawing the handle in presses the probe
    else:
        slide[1, 1] = tilt[1, 1] = spin[1, 1] = scale
    return {"slide": slide, "tilt": tilt, "spin": spin, "centre": np.zeros((6, 3))}


class Coupling:
    """With `lever`, the guide switches the handle between gestures, so that a pull alone can lead every motion.

    Those turns pivot on the image's centre, which keeps the head in view and each gesture apart from the others.
    Without it the handle always slides the probe, the pivot is the face, and taps and stirring show the turns.
    """

    def __init__(self, driver: Driver, calibration: Calibration, first: Sample, scale: float, lever: bool) -> None:
        self._driver, self._calibration, self._lever = driver, calibration, lever
        self._gestures = _gestures(scale, driver.planar)
        self._shift_for = {name: np.linalg.pinv(matrix) for name, matrix in self._gestures.items()}
        centres = (calibration.centre_mm, driver.centre_mm, first.position_mm)
        self._centre_mm = np.array(next(centre for centre in centres if centre is not None))
        self._upright = grip_rotation(first)
        self._read = first
        self._clutched = False
        self._gesture, self._gesture_since_s = "slide", -np.inf

    def motion(self, sample: Sample, clutch: bool, face_mm: float) -> Motion:
        before, self._read = self._read, sample
        was_clutched, self._clutched = self._clutched, clutch or sample.grip.button
        gesture = "centre" if was_clutched or self._clutched else self._gesture
        at_pivot = np.zeros(6)
        if was_clutched or self._clutched:
            self._upright = grip_rotation(sample)
        axes_before, axes = self._device_from_image(before), self._device_from_image(sample)
        if gesture != "centre":
            at_pivot = self._gestures[gesture] @ (np.subtract(sample.position_mm, before.position_mm) @ axes_before)
            at_pivot[3:] += vector_from_rotation(axes_before.T @ axes)
        move = _seen_from_above(move_from_vector(at_pivot), -self._pivot_mm(face_mm))
        return Motion(move, vector_from_move(_seen_from_above(move, face_mm)), sample.force_n @ axes, gesture)

    def cue(
        self, cue: Cue, sample: Sample, clutch: bool, face_mm: float, move: Floats | None, surface: Surface | None
    ) -> Cue:
        """`cue` with the pull, rotation cue and surface for a move advised when the handle was at `sample`."""
        position_mm, axes = np.array(sample.position_mm), self._device_from_image(sample)
        outward_mm = position_mm - self._centre_mm
        out_share = float(np.linalg.norm(outward_mm)) / self._driver.reach_mm
        if move is None:
            self._gesture = "slide"
        else:
            wanted = vector_from_move(_seen_from_above(move, self._pivot_mm(face_mm)))
            if surface is not None and surface.gap_mm < 0:  # a gesture must not wait for a press that is never led
                wanted[:3] -= surface.outward * min(float(wanted[:3] @ surface.outward), 0)
            if self._lever:
                self._choose_gesture(wanted, out_share, cue.made_at_s)
        if clutch or sample.grip.button or self._gesture == "centre":
            return cue._replace(gain=1.0, anchor_mm=_vector(self._centre_mm))
        if surface is not None and not self._driver.planar:
            cue = cue._replace(surface=self._plane(surface, position_mm, axes, face_mm))
        if move is None:
            return cue
        shift_mm = axes @ self._shift_for[self._gesture] @ wanted
        if out_share > 1:
            shift_mm -= outward_mm * max(shift_mm @ outward_mm, 0) / (outward_mm @ outward_mm)
        cue = cue._replace(anchor_mm=_vector(position_mm + shift_mm))
        return cue if self._lever else _with_turn_cue(cue, wanted[3:], axes)

    def _choose_gesture(self, wanted: Floats, out_share: float, now_s: float) -> None:
        needs_mm = {name: np.linalg.norm(shift_for @ wanted) for name, shift_for in self._shift_for.items()}
        current_mm, chosen = needs_mm.pop(self._gesture), max(needs_mm, key=needs_mm.__getitem__)
        if out_share > (_RECENTRE_TO if self._gesture == "centre" else _RECENTRE_FROM):
            chosen = "centre"
        elif self._gesture != "centre" and (
            now_s - self._gesture_since_s < _GESTURE_DWELL_S
            or needs_mm[chosen] <= max(_GESTURE_SHARE * current_mm, DEAD_ZONE_MM)
        ):
            chosen = self._gesture
        if chosen != self._gesture:
            self._gesture, self._gesture_since_s = chosen, now_s

    def _plane(
        self, surface: Surface, position_mm: Floats, axes: Floats, face_mm: float
    ) -> tuple[Vector, float] | None:
        """Where the handle will be when the face meets the skin."""
        shifts_mm, turns_deg = np.split(self._gestures[self._gesture].T, 2, axis=1)
        swings_mm = np.radians(turns_deg) @ cross_matrix(np.array([0, self._pivot_mm(face_mm) - face_mm, 0]))
        gap_per_mm = axes @ (shifts_mm + swings_mm) @ surface.outward
        if (slope := np.linalg.norm(gap_per_mm)) < 1e-3:
            return None
        return _vector(gap_per_mm / slope), float((position_mm @ gap_per_mm - surface.gap_mm) / slope)

    def _pivot_mm(self, face_mm: float) -> float:
        return 0.0 if self._lever else face_mm

    def _device_from_image(self, sample: Sample) -> Floats:
        device_from_desk, handle_from_desk, _ = self._calibration
        turned = handle_from_desk.T @ self._upright.T @ grip_rotation(sample) @ handle_from_desk
        return device_from_desk @ turned @ DESK_FROM_IMAGE


def _with_turn_cue(cue: Cue, turn_deg: Floats, axes: Floats) -> Cue:
    """Taps towards where the probe's tail should go, or stirring the way it should spin, whichever is more needed."""
    u, _, n = axes.T
    tail_deg, spin_deg = u * turn_deg[2] - n * turn_deg[0], turn_deg[1]
    tilt_deg = float(np.linalg.norm(tail_deg))
    if not (share := np.interp(max(tilt_deg, abs(spin_deg)), _TURN_CUE_DEG, (0, 1))):
        return cue
    if tilt_deg >= abs(spin_deg):
        return cue._replace(tap=_vector(tail_deg * share / tilt_deg))
    return cue._replace(stir=(_vector(n * share), _vector(u * np.copysign(share, spin_deg))))


def _seen_from_above(move: Floats, height_mm: float) -> Floats:
    """The same move, about a point this far back up the beam."""
    raised = rigid(np.eye(3), (0, -height_mm, 0))
    return invert(raised) @ move @ raised


def _vector(array: Floats) -> Vector:
    x, y, z = array.tolist()
    return x, y, z
