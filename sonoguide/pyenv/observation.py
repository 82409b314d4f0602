"""What a policy sees of the belief, and what its actions mean. Environments and `Guide` share both."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError
from sonoguide.geometry import (
    MAX_STEP_DEG,
    MAX_STEP_MM,
    Bools,
    Floats,
    as_rigid,
    limit_step,
    move_to_plane,
    scaled,
    standard_plane,
    twin,
    vector_from_move,
)
from sonoguide.pyenv.belief import MAX_LOG_ODDS, Belief, in_axes, shift_at
from sonoguide.pyenv.error_model import HEIGHT_UNIT_MM, SLOPE_UNIT, ErrorModel

if TYPE_CHECKING:
    from sonoguide.pose_model.model import Located

PROBES = ("free", "belly")
STEP = np.repeat([MAX_STEP_MM, MAX_STEP_DEG], 3)  # what an action of 1 means on each axis
STOP, STOP_ABOVE = 6, 0.5
ACTION_SIZE = 7

# The parts of an observation; `FindPlaneEnv` describes them.
NEXT_STEP = slice(0, 6)
REMAINING = slice(6, 12)
SIGMA = slice(12, 18)
REFUSED = slice(18, 24)
TO_CENTRE = slice(24, 27)
TO_FACE = slice(27, 30)
TO_CROWN = slice(30, 33)
EXPLORED = slice(33, 38)  # heights: middle and half the span; pitch: least and most; roll: the most either way
SIDE_KNOWN, DOUBT, MISFIT, IN_VIEW, FOUND, TRACKED = range(38, 44)
OBSERVATION_SIZE = 44
OBSERVATION_LIMIT = 5.0

REMAINING_STEPS = 4.0  # the unit of REMAINING and TO_CENTRE
SIGMA_UNIT = np.repeat([1.0, 2.5], 3)  # half the tolerances of offset and tilt
_SEARCH_MM = 40.0
_PARALLEL = np.cos(np.radians(15))  # planes this near the target's tilt count towards the heights seen
_FAR_ENOUGH = 1.5  # looking further than this, in the units of EXPLORED, is too rare for a policy to have learned
# A policy slows to a halt just short of having looked far enough, unless a whole step carries it past. So while its
# moves are this small, what it has seen counts for a little more.
_IDLE_STEP, _IDLE_GROWTH, _MOST_CREDIT = 0.25, 0.02, 1.15
_STRIDE = 0.5  # of a step
_UNTRACKED_CREDIT = 0.8  # moves that are not measured must go further to teach as much


def check_probe(probe: str) -> None:
    if probe not in PROBES:
        raise SonoguideError(f"unknown probe {probe!r}; choose from {', '.join(PROBES)}")


def target_pose(plane: str | ArrayLike) -> Floats:
    """A standard plane in a head of size 1, or the user's own pose."""
    if isinstance(plane, str):
        return standard_plane(plane)
    if (pose := as_rigid(plane, "the target plane")).shape != (4, 4):
        raise SonoguideError(f"the target plane must be one 4 x 4 pose, not of shape {pose.shape}")
    return pose


def read_actions(actions: Floats) -> tuple[Floats, Bools]:
    """The move vectors (N, 6) that continuous actions ask for, and which of them stop instead."""
    stops = actions[:, STOP] > STOP_ABOVE
    return limit_step(np.clip(actions[:, :STOP], -1, 1) * STEP) * ~stops[:, None], stops


class Estimate(NamedTuple):
    """The likelier twin's answer, one row a probe."""

    poses: Floats
    size: Floats
    remaining: Floats  # (N, 4, 4): the whole move to the target
    sigma: Floats  # (N, 6): standard deviations of that move's vector, in mm and degrees
    side_known: Floats  # the chance that this is the right twin
    in_view: Bools


class Observer:
    """Turns located frames and moves into observations, for `count` probes."""

    def __init__(self, count: int, probe: str, errors: ErrorModel | None = None) -> None:
        check_probe(probe)
        self.belief = Belief(count, errors, fetus_moves=probe == "belly")
        self._targets = np.tile(np.eye(4), (count, 1, 1))
        self._grows, self._strides = np.zeros((2, count), bool)
        self._frames = np.zeros(count, int)
        self._extremes, self._credit = np.zeros((count, 5)), np.ones(count)
        self._swept_mm, self._sweep_to_mm = np.zeros(count), np.full(count, _SEARCH_MM)

    def reset(self, rows: np.ndarray, targets: Floats, grows: ArrayLike) -> None:
        """Start afresh. Where `grows`, a target is for a head of size 1, and follows the head's estimated size."""
        self.belief.reset(rows)
        self._targets[rows], self._grows[rows] = targets, grows
        self._swept_mm[rows], self._sweep_to_mm[rows], self._extremes[rows] = 0, _SEARCH_MM, 0
        self._credit[rows], self._frames[rows], self._strides[rows] = 1, 0, False

    def flip_numbers(self, rows: np.ndarray) -> np.ndarray:
        """For `locate_frames`. A probe that has only crept gets no flips: their jitter would end its search early."""
        return self._frames[rows] * self._strides[rows]

    def observe(
        self,
        rows: np.ndarray,
        located: Located,
        advised: Floats,
        made: Floats,
        tracked: Bools,
        seconds: float | None = None,
    ) -> tuple[Floats, Estimate]:
        """Take frames, the move vectors advised since the last, and those made, which count only where `tracked`."""
        belief, moves = self.belief, np.where(tracked[:, None], made, advised)
        belief.update(rows, located, moves, tracked, seconds)
        self._strides[rows] |= (self._frames[rows] > 0) & (~tracked | (np.linalg.norm(made / STEP, axis=1) > _STRIDE))
        self._frames[rows] += 1
        side, size, found = belief.likelier(rows), belief.size[rows], belief.found[rows]
        poses = twin(belief.poses[rows, side], side == 1)
        targets = scaled(self._targets[rows], np.where(self._grows[rows], size, 1))
        remaining = move_to_plane(poses, targets)
        search_mm = self._sweep(rows, moves[:, 2], found, remaining[:, 2, 3])
        remaining[~found] = np.eye(4)
        remaining[~found, 2, 3] = search_mm[~found]
        at_target = in_axes(belief.poses[rows, side, :3, :3], shift_at(twin(targets, side == 1)[:, :3, 3]))
        sigma = np.sqrt(np.vecdot(at_target @ belief.covariances[rows, side, :6, :6], at_target))
        odds, in_view = np.abs(belief.log_odds[rows]), belief.blind_frames[rows] == 0

        idle = advised.any(1) & (np.linalg.norm(advised / STEP, axis=1) < _IDLE_STEP)
        self._credit[rows] = np.minimum(self._credit[rows] + _IDLE_GROWTH * idle, _MOST_CREDIT)

        seen = np.zeros((len(rows), OBSERVATION_SIZE), np.float32)
        seen[:, TO_CENTRE] = (poses[:, None, :3, 3] @ poses[:, :3, :3])[:, 0] / (-REMAINING_STEPS * MAX_STEP_MM)
        seen[:, TO_FACE], seen[:, TO_CROWN] = poses[:, 1, :3], poses[:, 2, :3]
        credit = self._credit[rows] * np.where(tracked, 1, _UNTRACKED_CREDIT)
        seen[:, EXPLORED] = self._explored(rows, poses, targets, remaining[:, 2, 3] / size, found, credit)
        seen[:, SIDE_KNOWN] = odds / MAX_LOG_ODDS
        seen[:, DOUBT] = np.log(belief.errors.doubt(located.sigma_mm, located.sigma_deg)) * in_view
        seen[:, MISFIT] = np.sqrt(belief.misfit[rows]) - 1
        seen[~found] = 0
        vector = vector_from_move(remaining)
        seen[:, NEXT_STEP], seen[:, REMAINING] = limit_step(vector) / STEP, vector / (REMAINING_STEPS * STEP)
        seen[:, SIGMA] = np.minimum(sigma / SIGMA_UNIT, 3)
        seen[:, REFUSED] = _refused(advised / STEP, moves / STEP)
        seen[:, IN_VIEW], seen[:, FOUND], seen[:, TRACKED] = in_view, found, tracked
        np.clip(seen, -OBSERVATION_LIMIT, OBSERVATION_LIMIT, out=seen)
        return seen, Estimate(poses, size, remaining, sigma, 1 / (1 + np.exp(-odds)), in_view)

    def _explored(
        self, rows: np.ndarray, poses: Floats, targets: Floats, ahead_mm: Floats, found: Bools, credit: Floats
    ) -> Floats:
        """Note this view, and sum up those so far. The target is `ahead_mm` along n, in a head of size 1.

        A view that shows no brain counts too, or a policy would press on out of the head to get it.
        """
        normals = poses[:, :3, 2]
        alike = np.vecdot(normals, targets[:, :3, 2])
        way = np.copysign(1, alike)
        height = -ahead_mm * way / HEIGHT_UNIT_MM * (np.abs(alike) > _PARALLEL)
        pitch, roll, _ = np.cross(normals, targets[:, :3, 2]).T * way / SLOPE_UNIT
        view = np.stack([height, -height, pitch, -pitch, np.abs(roll)], axis=1) * found[:, None]
        self._extremes[rows] = np.maximum(self._extremes[rows], view)
        above, below, forward, back, rolled = np.minimum(self._extremes[rows].T * credit, _FAR_ENOUGH)
        return np.stack([way * (above - below) / 2, (above + below) / 2, -back, forward, rolled], axis=1)

    def _sweep(self, rows: np.ndarray, along_n_mm: Floats, found: Bools, ahead_mm: Floats) -> Floats:
        """How far along n to look for a lost head: first to where the target was, then to and fro, ever further."""
        self._swept_mm[rows] = swept = np.where(found, 0, self._swept_mm[rows] + along_n_mm)
        goal = np.where(found, np.copysign(_SEARCH_MM, ahead_mm), self._sweep_to_mm[rows])
        turned = np.clip(-1.25 * goal, -2 * _SEARCH_MM, 2 * _SEARCH_MM)
        self._sweep_to_mm[rows] = goal = np.where(swept / goal > 0.9, turned, goal)
        return goal - swept


def _refused(advised: Floats, made: Floats) -> Floats:
    """What is missing from each move, after allowing for a hand that is merely slow."""
    share = np.vecdot(advised, made) / (np.vecdot(advised, advised) + 1e-9)
    return share[:, None] * advised - made
