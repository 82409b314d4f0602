"""Words for a hand that cannot be seen, and what that hand is probably doing as a result."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from sonoguide.agents.guide import Advice
from sonoguide.geometry import Bools, Floats, invert, limit_step, move_from_vector, vector_from_move
from sonoguide.guidance.instructions import (
    FAN,
    ROTATE,
    SLIDE_ACROSS,
    SLIDE_ALONG,
    Instruction,
    Instructor,
    Motion,
    Status,
)
from sonoguide.imaging.belly import BELLY_RADIUS_MM

_BLINK_S = 0.25  # a brain that is back this soon keeps its instruction
_PAUSE_S = 0.5  # after a motion is complete
_CONFIRM_S = 1.0
_SIDE_UNKNOWN, _SIDE_KNOWN = 0.75, 0.97  # chances at which the trial slide starts and ends
_TRIAL_MM, _TRIAL_S = 5, 2.5  # the amount shown, which keeps the hand slow, and the length of the first leg
_REACTION_S = 0.5
_BRISK_HAND = np.repeat([20.0, 24.0], 3)  # millimetres and degrees a second
_HALF_PACE = 10.0  # a hand slows as the amount shown runs out
_USUAL_AMOUNT = 4  # where none is shown


class Coach:
    """The trainer's instructions, after a trial slide that shows which side the fetus lies on.

    Until that is known, any advice out of the plane is a guess, and a bold one may carry the probe off the head. So
    the hand is asked to slide gently to and fro: the pose model sees a shift far better than a turn.
    """

    def __init__(self) -> None:
        self._instructor = Instructor(skin_radius_mm=BELLY_RADIUS_MM)
        self._said: deque[tuple[float, Instruction | None]] = deque(maxlen=256)
        self._brain_at_s = self._paused_at_s = self._off_plane_at_s = self._trial_turns_at_s = -math.inf
        self._trial: Motion | None = None
        self._done: Motion | None = None

    def say(self, advice: Advice, face_mm: float, now_s: float) -> Instruction | None:
        instruction = self._choose(advice, face_mm, now_s) if advice.is_brain else None
        self._said.append((now_s, instruction))
        return instruction

    def with_trial(self, advice: Advice) -> Advice:
        """The advice, but during a trial a slide takes the place of its turns out of the plane, which are guesses."""
        if self._trial is None or advice.arrived:
            return advice
        move, ahead_mm = vector_from_move(advice.move), advice.remaining[SLIDE_ACROSS, 3]
        way = np.sign(ahead_mm) if abs(ahead_mm) > _TRIAL_MM else self._trial.sign
        move[[SLIDE_ACROSS, FAN, ROTATE]] = way * _TRIAL_MM, 0, 0
        return replace(advice, move=move_from_vector(limit_step(move)))

    def assumed_move(self, now_s: float) -> Floats:
        """The move that a brisk hand has made since the last frame, by the words of a moment ago."""
        heard = next((said for at_s, said in reversed(self._said) if now_s - at_s >= _REACTION_S), None)
        if heard is None or heard.motion is None:
            return np.eye(4)
        amount, axis = heard.amount or _USUAL_AMOUNT, heard.motion.axis
        seconds = min(now_s - self._said[-1][0], _REACTION_S)
        hand = np.eye(6)[axis] * heard.motion.sign * _BRISK_HAND * seconds * amount / (amount + _HALF_PACE)
        # Turns pivot on the probe's face, and a slide is a turn about the middle of the belly.
        pivot_mm = -self._instructor.face_mm
        if axis in (SLIDE_ALONG, SLIDE_ACROSS):
            pivot_mm += BELLY_RADIUS_MM
            hand = np.degrees([0, 0, 0, -hand[SLIDE_ACROSS], 0, hand[SLIDE_ALONG]]) / BELLY_RADIUS_MM
        to_pivot = move_from_vector([0, pivot_mm, 0, 0, 0, 0])
        return to_pivot @ move_from_vector(hand) @ invert(to_pivot)

    def _choose(self, advice: Advice, face_mm: float, now_s: float) -> Instruction:
        was_lost, self._brain_at_s = now_s - self._brain_at_s > _BLINK_S, now_s
        if was_lost or self._trial:
            self._instructor.reset()
            self._off_plane_at_s = now_s
        self._instructor.face_mm = face_mm
        # The words are drawn from the whole way that remains, so that must lose the turns that the policy withholds.
        move = vector_from_move(advice.move)
        withheld = (np.arange(6) >= FAN) & np.isclose(move, 0)
        advice = replace(advice, remaining=move_from_vector(vector_from_move(advice.remaining) * ~withheld))
        instruction = self._instructor.update(advice, now_s)

        if advice.side_known >= (_SIDE_KNOWN if self._trial else _SIDE_UNKNOWN) or instruction.status is Status.ARRIVED:
            self._trial = None
        elif self._trial is None:
            self._trial = Motion.along(SLIDE_ACROSS, advice.remaining[SLIDE_ACROSS, 3])
            self._trial_turns_at_s = now_s + _TRIAL_S
        elif was_lost or now_s > self._trial_turns_at_s:
            self._trial, self._trial_turns_at_s = Motion.along(SLIDE_ACROSS, -self._trial.sign), now_s + 2 * _TRIAL_S
        if self._trial:
            return Instruction(Status.UNSURE, self._trial, _TRIAL_MM, instruction.closeness)

        # The hand moves on for a moment after it is told to stop, so the plane is announced only if it is still there.
        if instruction.status is not Status.ARRIVED:
            self._off_plane_at_s = now_s
        elif now_s - self._off_plane_at_s < _CONFIRM_S:
            return replace(instruction, status=Status.GUIDING)

        # The instructor holds its words steady for a moment after they are done; a real hand would overshoot.
        if instruction.motion and _is_done(instruction, instruction.motion, move, withheld):
            self._paused_at_s, self._done = now_s, instruction.motion
        paused = now_s - self._paused_at_s < _PAUSE_S and (instruction.amount < 2 or instruction.motion is self._done)
        return replace(instruction, motion=None, amount=0) if paused else instruction


def _is_done(instruction: Instruction, motion: Motion, move: Floats, withheld: Bools) -> bool:
    if instruction.status is not Status.CHECKING:
        return not instruction.amount or bool(withheld[motion.axis])
    return motion.axis >= FAN and move[motion.axis] * motion.sign <= 0
