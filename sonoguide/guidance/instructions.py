"""From the guide's advice to one steady instruction in a sonographer's words.

Left and right are the picture's. The learner stands so that the picture faces them, which puts the image's +n away
from them. Clockwise is as seen from above the probe.
"""

import math
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import TYPE_CHECKING

import numpy as np

from sonoguide.geometry import PLANE_TOLERANCE, Floats, invert, plane_errors, vector_from_move

if TYPE_CHECKING:
    from sonoguide.agents.guide import Advice

# A hand motion is six amounts, ordered as a move vector is but made at the probe's face: millimetres, then degrees.
SLIDE_ALONG, PRESS, SLIDE_ACROSS, FAN, ROTATE, ROCK = range(6)

SETTLE_S = 0.25  # a new instruction must be the best for this long before it is shown
HOLD_S = 0.8  # and is then shown for at least this long

_SMOOTHING_S = 0.12
_NEGLIGIBLE = np.array([3.0, 7.0, 0.6, 1.0, 1.5, 4.0])  # of each motion: less than this is not worth asking for
_FINE = 0.4  # of that, for a motion that is under way, or when nothing else is left
_URGENT = 15.0  # weighted: a motion this large interrupts a much smaller one
_STILL_THERE = 0.5  # tolerances: "on the plane" stays up this far from the believed target
_MOST_SAID_NEAR = 30  # instructions since nearing the plane: a policy that asks for more is going round in circles
_AWAY = 0.5  # tolerances: a step that adds this much is meant to lead away
_WEIGHT = np.array([0.5, 0.3, 1.0, 1.0, 1.0, 0.5])  # motions out of the plane matter most
_LEASH_MM = (15.0, 10.0)  # how far one instruction may carry the image from the target, along u and n
_SURE, _UNSURE = 0.3, 0.2  # confidence; between the two, the status stays as it is


class Motion(Enum):
    """One thing to do with the probe."""

    SLIDE_LEFT = (SLIDE_ALONG, -1, "Slide left")
    SLIDE_RIGHT = (SLIDE_ALONG, 1, "Slide right")
    SLIDE_AWAY = (SLIDE_ACROSS, 1, "Slide away from you")
    SLIDE_TOWARDS = (SLIDE_ACROSS, -1, "Slide towards you")
    ROCK_LEFT = (ROCK, 1, "Rock left")
    ROCK_RIGHT = (ROCK, -1, "Rock right")
    FAN_AWAY = (FAN, 1, "Fan away from you")
    FAN_TOWARDS = (FAN, -1, "Fan towards you")
    ROTATE_ANTICLOCKWISE = (ROTATE, -1, "Rotate anticlockwise")
    ROTATE_CLOCKWISE = (ROTATE, 1, "Rotate clockwise")
    PRESS_HARDER = (PRESS, 1, "Press a little harder")
    EASE_OFF = (PRESS, -1, "Ease the pressure")

    def __init__(self, axis: int, sign: int, words: str) -> None:
        self.axis, self.sign, self.words = axis, sign, words

    @classmethod
    def along(cls, axis: int, amount: float) -> Motion:
        return next(motion for motion in cls if motion.axis == axis and (motion.sign > 0) == (amount > 0))

    @property
    def unit(self) -> str:
        return " mm" if self.axis < FAN else "°"


_HOW = {
    SLIDE_ALONG: "Move the probe over the skin, along its length.",
    SLIDE_ACROSS: "Move the probe over the skin, across its length.",
    ROCK: "Stay on the spot and swing the beam within the picture.",
    FAN: "Stay on the spot and tip the beam out of the picture.",
    ROTATE: "Stay on the spot and twist, as seen from above.",
    PRESS: "This brings the head to the middle of the picture.",
}


class Status(StrEnum):
    GUIDING = "guiding"
    CHECKING = "checking"
    UNSURE = "unsure"
    NO_BRAIN = "no-brain"
    ARRIVED = "arrived"


@dataclass(frozen=True)
class Instruction:
    status: Status
    motion: Motion | None = None
    amount: int = 0  # of the motion still to make, in its unit; 0 where it is not known
    closeness: float = 0.0  # from 0, far or unknown, to 1, on the plane

    @property
    def text(self) -> str:
        if self.motion:
            return self.motion.words
        return {Status.ARRIVED: "On the plane", Status.NO_BRAIN: "No brain in view"}.get(self.status, "Hold still")

    @property
    def note(self) -> str:
        """A second, smaller line."""
        if self.status is Status.ARRIVED:
            return "Hold still and freeze."
        if self.status is Status.NO_BRAIN:
            return "No brain in view: look for the skull." if self.motion else "Slide slowly until the skull appears."
        if self.status is Status.CHECKING:
            return "Look past the plane, so that the guide can check it."
        if self.status is Status.UNSURE:
            return "The guide is unsure here. Move slowly."
        return _HOW[self.motion.axis] if self.motion else "The guide is checking this picture."


class Instructor:
    """Picks one motion at a time, and keeps to it until it is done or would carry the head out of view.

    `face_mm` is the depth of the image's centre below the probe's face: 0 for a plane that turns about its own centre.
    `skin_radius_mm` is that of the belly, whose curve turns a probe that slides over it.
    """

    def __init__(self, face_mm: float = 55.0, skin_radius_mm: float = math.inf) -> None:
        self.face_mm, self.skin_radius_mm = face_mm, skin_radius_mm
        self.reset()

    def reset(self) -> None:
        self._shown: Instruction | None = None
        self._wanted: tuple[Status, Motion | None] | None = None
        self._shown_at_s = self._wanted_at_s = self._updated_at_s = -math.inf
        self._remaining = np.zeros(6)
        self._been_near, self._said_near = False, 0
        self._closeness = 0.0

    def update(self, advice: Advice, now_s: float) -> Instruction:
        """The instruction to show, given the newest advice and any steady clock."""
        share = 1 - math.exp(min(self._updated_at_s - now_s, 0) / _SMOOTHING_S)
        self._updated_at_s = now_s
        self._remaining += share * (vector_from_move(advice.remaining) - self._remaining)
        self._closeness += share * (_closeness(advice) - self._closeness)

        status = self._status(advice)
        legs = self._next_legs(status, advice)
        wanted = status, self._motion(legs)
        if wanted != self._wanted:
            self._wanted, self._wanted_at_s = wanted, now_s
        shown = self._shown
        settled = now_s - self._wanted_at_s >= SETTLE_S and now_s - self._shown_at_s >= HOLD_S
        if shown is None or (settled and wanted != (shown.status, shown.motion)):
            self._said_near = (self._said_near + 1) * self._been_near
            shown, self._shown_at_s = Instruction(*wanted), now_s

        amount = 0.0
        if shown.motion and shown.status in (Status.GUIDING, Status.UNSURE):
            amount = max(legs[shown.motion.axis] * shown.motion.sign, 0)
        steady_amount = shown.amount if amount and abs(amount - shown.amount) < 0.8 else round(amount)
        closeness = 1.0 if shown.status is Status.ARRIVED else round(self._closeness, 2)
        self._shown = Instruction(shown.status, shown.motion, steady_amount, closeness)
        return self._shown

    def _status(self, advice: Advice) -> Status:
        was, distance = self._shown and self._shown.status, _distance(advice.remaining)
        self._been_near = advice.is_brain and (self._been_near or distance < 1)
        if not advice.is_brain:
            return Status.NO_BRAIN
        # A hand in motion passes through the spot where the policy stops, so one such frame must be enough.
        has_arrived = self._wanted and self._wanted[0] is Status.ARRIVED
        seen_enough = self._said_near > _MOST_SAID_NEAR
        if advice.arrived or ((has_arrived or seen_enough) and distance < _STILL_THERE):
            return Status.ARRIVED
        if advice.confidence < (_SURE if was is Status.UNSURE else _UNSURE):
            return Status.UNSURE
        # A policy may want views from elsewhere before it trusts the plane. A learner is first led near to it.
        leads_away = _distance(invert(advice.move) @ advice.remaining) > distance + _AWAY * (was is not Status.CHECKING)
        return Status.CHECKING if self._been_near and leads_away and not seen_enough else Status.GUIDING

    def _next_legs(self, status: Status, advice: Advice) -> Floats:
        """The motions that are worth asking for now."""
        if status is Status.ARRIVED:
            return np.zeros(6)
        negligible = _NEGLIGIBLE.copy()
        if self._shown and self._shown.motion:
            negligible[self._shown.motion.axis] *= _FINE
        if status in (Status.GUIDING, Status.UNSURE) and (legs := self._legs(self._remaining, negligible)).any():
            return legs
        step = vector_from_move(advice.move)
        legs = self._legs(step, negligible)
        return legs if legs.any() else self._legs(step, _NEGLIGIBLE * _FINE)

    def _motion(self, legs: Floats) -> Motion | None:
        worth = np.abs(legs) * _WEIGHT
        for kept in (self._shown and self._shown.motion, self._wanted and self._wanted[1]):
            if kept and legs[kept.axis] * kept.sign > 0 and worth.max() < max(4 * worth[kept.axis], _URGENT):
                return kept
        axis = int(worth.argmax())
        return Motion.along(axis, legs[axis]) if worth[axis] else None

    def _legs(self, move: Floats, negligible: Floats) -> Floats:
        """As much of each hand motion towards a move vector as can be made alone, or 0 where that is negligible.

        A new angle on the head takes slides and tips in turn, since either alone would carry the head out of view.
        """
        per_slide = max(1 - self.face_mm / self.skin_radius_mm, 0.2)  # how far each shifts the image's centre
        per_degree = math.radians(self.face_mm)
        legs = move.copy()
        for slide, tip, sign, leash_mm in ((SLIDE_ALONG, ROCK, -1, _LEASH_MM[0]), (SLIDE_ACROSS, FAN, 1, _LEASH_MM[1])):
            legs[slide] = move[slide] - sign * per_degree * move[tip]
            legs[tip] = move[tip] + sign * math.degrees(legs[slide] / self.skin_radius_mm)
            if abs(legs[tip]) < negligible[tip]:
                legs[slide], legs[tip] = move[slide] / per_slide, 0
            # A tip that only makes up for the slide's own turn waits for that slide, so that none leads off the plane.
            legs[tip] = np.clip(legs[tip], min(move[tip], 0), max(move[tip], 0))
            for axis, shift_mm in ((slide, per_slide), (tip, sign * per_degree)):
                if shift_mm:
                    room = max(leash_mm + np.sign(legs[axis] * shift_mm) * move[slide], 0) / abs(shift_mm)
                    legs[axis] = np.clip(legs[axis], -room, room)
        return np.where(np.abs(legs) < negligible, 0, legs)


def _distance(remaining: Floats) -> float:
    """From the target as believed: the worst of the four errors, in tolerances."""
    return float(np.max(np.divide(plane_errors(np.eye(4), remaining), PLANE_TOLERANCE)))


def _closeness(advice: Advice) -> float:
    return 0.95 / (1 + _distance(advice.remaining) / 3) if advice.is_brain else 0.0
