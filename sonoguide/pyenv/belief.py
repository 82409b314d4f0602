"""Where the probe is in the head, given every frame and move so far.

Each probe has two Kalman filters, one for each twin. Both describe the side that the pose model first answered; the
second sees every move mirrored through the image plane, so its pose's twin is its real claim. Each filter also
estimates the pose model's error on this fetus, which is why standing still adds nothing and a change of view does.
"""

from typing import TYPE_CHECKING

import numpy as np

from sonoguide.geometry import MAX_STEP_DEG, MAX_STEP_MM, Bools, Floats, cross_matrix, move_from_vector, twin
from sonoguide.pyenv import kalman
from sonoguide.pyenv.error_model import ErrorModel, channel_errors, plane_frame, shipped_error_model
from sonoguide.pyenv.kalman import FIELD, PAST, SHARE, STATES, WILD_SURPRISE
from sonoguide.pyenv.places import Places
from sonoguide.scans.threads import run_in_shares

if TYPE_CHECKING:
    from sonoguide.pose_model.model import Located

MAX_LOG_ODDS = 10.0  # so that a wrong verdict on the twins can be overturned in a few frames
_MAX_EVIDENCE = 4.0  # from one frame
_LOST_EVIDENCE, _LOST_LOG_ODDS = 5.0, 2.5  # for a blind frame at the skull over one in the middle; and its limit
_JERK_LOG_ODDS = {False: -7.0, True: -5.0}  # for a fetus that is expected to lie still, and to move
_JERK_AFTER_POOR = 4.0  # two poor frames in a row are more likely a jerk
_MISFIT_RATE = 0.15
_WILD_FRAMES_TO_RESTART = 2
_BLIND_FRAMES_TO_FORGET = 8
_COST_IN_PIXELS = 2500  # slicing this many takes as long as filtering one row
_MIRRORS = np.array([[1.0, 1, 1, 1, 1, 1], [1, 1, -1, -1, -1, 1]])  # of a move vector, for each filter
_FLIPPED_BY_TWIN = np.array([[1, 1, 0, 1 / 30**2], [0, 0, 1, 0], [0, 0, 1, 0]])  # 30 mm weighs as much as a radian

# The share of each channel's error that the filters allow for. Pitch shows both in each frame and in how the picture
# drifts along the head during a slide. The fitted errors overrate the drift, so the frames' own pitch gets more weight.
_HEED = np.array([1, 1, 1, 0.75, 1, 1])

# Standard deviations, for a frame, of a shift in mm and a turn in degrees on each axis.
_UNKNOWN_POSE = (20.0, 40.0)
_TRACKER_NOISE = (0.02, 0.04)
_HAND_TREMBLE = (0.3, 0.5)
_FETAL_DRIFT = (0.06, 0.12)
_SHARE_MEAN, _SHARE_SD, _SHARE_WANDER, _SHARE_SCATTER = 0.6, 0.35, 0.03, 0.17
# A leaning probe slides partly along u and v, by a share that lasts. For one frame these are therefore far too high,
# but with less, the picture's drift would pass for tilt.
_ASTRAY = np.array([0.5, 1.5, 0])
_SLOWEST_PACE, _PACE_RATE = 0.1, 0.1
_STEP_S, _SHORTEST_STEP = 0.5, 0.02  # how long a hand takes over one step


def _variances(sds: tuple[float, float]) -> Floats:
    return np.repeat(sds, 3) ** 2


def shift_at(points_mm: Floats) -> Floats:
    """Matrices (..., 6, 6) that turn a small motion about the origin into the same motion about each point."""
    matrices = np.broadcast_to(np.eye(6), (*points_mm.shape[:-1], 6, 6)).copy()
    matrices[..., :3, 3:] = cross_matrix(np.radians(-points_mm))
    return matrices


def in_axes(axes: Floats, motions: Floats) -> Floats:
    """Motions (..., 6, K) with their shifts and turns both given along the columns of `axes` (..., 3, 3)."""
    halves = motions.reshape(*motions.shape[:-2], 2, 3, motions.shape[-1])
    return (axes.mT[..., None, :, :] @ halves).reshape(motions.shape)


class Belief:
    """The beliefs of `count` probes. `rows` is always an array of their indices."""

    def __init__(self, count: int, errors: ErrorModel | None = None, *, fetus_moves: bool = False) -> None:
        self.errors = errors or shipped_error_model()
        self.poses = np.empty((count, 2, 4, 4))
        self.means = np.zeros((count, 2, STATES))
        self.covariances = np.zeros((count, 2, STATES, STATES))
        self.log_odds = np.empty(count)  # for the first filter
        self.blind_frames = np.empty(count, int)  # since the head was last seen
        self.misfit = np.empty(count)  # recent frames' squared surprise, over what the error model expects
        self._places = Places(count, self.errors)
        self._started = np.empty(count, bool)
        self._size_sums = np.empty((count, 2))
        self._upward, self._was_poor = np.empty((2, count, 2))
        self._wild_frames = np.empty((count, 2), int)
        self._drift = _variances(_FETAL_DRIFT) * fetus_moves
        self._jerk_log_odds = _JERK_LOG_ODDS[fetus_moves]
        self.reset(np.arange(count))

    def reset(self, rows: np.ndarray) -> None:
        self.poses[rows] = np.eye(4)
        means, variances = np.zeros((2, PAST))
        means[SHARE], means[FIELD:] = _SHARE_MEAN, (_HEED[:, None] * self.errors.field_mean).ravel()
        variances[:SHARE], variances[SHARE] = _variances(_UNKNOWN_POSE), _SHARE_SD**2
        variances[FIELD:] = (_HEED[:, None] * self.errors.field).ravel() ** 2  # the first frame sets the local part
        self.means[rows, :, :PAST], self.covariances[rows, :, :PAST, :PAST] = means, np.diag(variances)
        self.log_odds[rows], self._wild_frames[rows], self._was_poor[rows], self._upward[rows] = 0, 0, 0, 1
        self.blind_frames[rows], self._started[rows] = _BLIND_FRAMES_TO_FORGET, False
        self._size_sums[rows], self.misfit[rows] = 1e-9, 1

    @property
    def found(self) -> Bools:
        """Whether the head has been seen lately enough for the poses to mean anything."""
        return self.blind_frames < _BLIND_FRAMES_TO_FORGET

    @property
    def size(self) -> Floats:
        return self._size_sums[:, 0] / self._size_sums[:, 1]

    def update(
        self, rows: np.ndarray, located: Located, moves: Floats, tracked: Bools, seconds: float | None = None
    ) -> None:
        """Take a frame for each row, and the move vectors (N, 6) since the last: made if `tracked`, else advised.

        `seconds` since the last frame bounds how far the hand can have strayed. Without it, the hand's pace does.
        """
        seen = located.is_brain
        doubt = np.where(seen, self.errors.doubt(located.sigma_mm, located.sigma_deg), 1).astype(float)
        # A tracker shows the hand's pace outright.
        steps = np.linalg.norm(moves.reshape(-1, 2, 3), axis=-1) / (MAX_STEP_MM, MAX_STEP_DEG)
        self.means[rows, :, SHARE] += (_PACE_RATE * tracked)[:, None] * (
            steps.max(1)[:, None] - self.means[rows, :, SHARE]
        )
        if seconds is None:
            pace = self._pace(rows)
            scatter, astray = _SHARE_SCATTER * pace, 0 * pace
        else:
            pace = np.full(len(rows), np.clip(seconds / _STEP_S, _SHORTEST_STEP, 1))
            astray = 1 / np.sqrt(pace)  # a hand's haste, delay or lean outlasts a frame
            scatter = _SHARE_SCATTER * astray
        leading = rows, self.likelier(rows)
        last = self._places.point(self.poses[leading], self._upward[leading])
        advised, noise = self._move(rows, moves, tracked, pace, scatter, astray)

        wild = self._wild_frames[rows].min(1) >= _WILD_FRAMES_TO_RESTART
        if (afresh := seen & (wild | ~self.found[rows])).any():
            self._restart(rows[afresh], located.poses[afresh])
            advised[afresh] = 0
        poses, upward = self.poses[rows], self._upward[rows]
        self._upward[rows] = upward = np.where(upward * poses[..., 2, 2] < -0.7, -upward, upward)
        frame = plane_frame(poses, upward)
        residuals = channel_errors(_on_side_of(located.poses[:, None], poses), poses, frame)
        by_pose = in_axes(frame.axes, shift_at(frame.anchor_mm))
        now = self._places.point(self.poses[leading], self._upward[leading])
        slots, weights = self._places.travel(rows, last, now, self.blind_frames[rows] == 0, afresh | ~self.found[rows])
        share_sd = _SHARE_WANDER * pace * (~tracked & moves.any(-1))
        spread = _HEED * self.errors.spread(doubt, frame.terms[np.arange(len(rows)), leading[1]])
        jerk_log_odds = self._jerk_log_odds + _JERK_AFTER_POOR * self._was_poor[rows]
        local_sd, white_sd = spread * self.errors.local, spread * self.errors.white
        scores = np.zeros((len(rows), 2, 3))

        def advance(part: slice) -> None:
            kalman.advance(
                self.means, self.covariances, local_sd[part], white_sd[part],
                rows[part], advised[part], noise[part], slots[part], weights[part], share_sd[part], seen[part],
                residuals[part], by_pose[part], frame.terms[part], jerk_log_odds[part], scores[part],
            )  # fmt: skip

        run_in_shares(advance, len(rows), _COST_IN_PIXELS)
        surprise, likelihood, poor = scores.transpose(2, 0, 1)
        self.poses[rows] = move_from_vector(self.means[rows, :, :SHARE]) @ poses
        self.means[rows, :, :SHARE] = 0

        self._wild_frames[rows] = np.where(seen[:, None], (self._wild_frames[rows] + 1) * (surprise > WILD_SURPRISE), 0)
        self._was_poor[rows] = poor
        self.blind_frames[rows] = np.where(seen, 0, self.blind_frames[rows] + 1)
        usable = seen & (surprise.min(1) <= WILD_SURPRISE)
        misfit = np.minimum(surprise.min(1), WILD_SURPRISE) / 6
        self.misfit[rows] += _MISFIT_RATE * (seen & ~afresh) * (misfit - self.misfit[rows])
        weight = usable / doubt**2
        self._size_sums[rows] = 0.99 * self._size_sums[rows] + np.stack([weight * located.size, weight], axis=1)
        # Losing the head speaks for the twin that has moved out of it, though never enough to overturn a verdict.
        outward = np.minimum(frame.grazing(self.size[rows, None]), 1)
        lost = ~seen & self.found[rows] & (np.abs(self.log_odds[rows]) < _LOST_LOG_ODDS)
        moved_on = 1 - np.exp(-np.linalg.norm(now - last, axis=1))
        support = usable[:, None] * likelihood + (lost * moved_on * _LOST_EVIDENCE)[:, None] * outward
        self._weigh_twins(rows, support[:, 0] - support[:, 1], slots[:, 0])

    def _move(
        self, rows: np.ndarray, moves: Floats, tracked: Bools, pace: Floats, scatter: Floats, astray: Floats
    ) -> tuple[Floats, Floats]:
        """Move the poses. Returns, in the head frame, the advice and the noise's covariance."""
        moves, tracked = moves[:, None] * _MIRRORS, tracked[:, None, None]
        share = self.means[rows, :, SHARE, None]
        made = np.where(tracked, 1, share) * moves
        before = self.poses[rows]
        self.poses[rows] = after = before @ move_from_vector(made)
        to_origin = shift_at(-after[..., :3, 3])
        pace = pace[:, None, None]
        unsteady = pace * np.where(tracked, _variances(_TRACKER_NOISE), _variances(_HAND_TREMBLE))
        noise = (to_origin * unsteady[..., None, :]) @ to_origin.mT + pace[..., None] * np.diag(self._drift)
        if tracked.all():
            return np.zeros(moves.shape), noise
        advised = to_origin @ in_axes(before[..., :3, :3].mT, (moves * ~tracked)[..., None])
        uneven = advised * scatter[:, None, None, None]
        slid_mm = np.linalg.norm((made * ~tracked)[..., :3], axis=-1).max(1)  # one for both twins, as the pace is
        aside = after[..., :3, :3] * _ASTRAY * (astray * slid_mm)[:, None, None, None]
        noise[..., :3, :3] += aside @ aside.mT
        return advised[..., 0], noise + uneven * uneven.mT

    def _pace(self, rows: np.ndarray) -> Floats:
        """From 1 for a hand that makes a step each frame, down for one that is slow or is filmed fast.

        Both twins take the same pace, lest the one that thinks the hand is still should win by expecting less noise.
        """
        return np.clip(self.means[rows, :, SHARE].max(1) / _SHARE_MEAN, _SLOWEST_PACE, 1)

    def _restart(self, rows: np.ndarray, poses: Floats) -> None:
        """Start again from these poses, keeping what is known of this fetus and this hand, and a hint of the side."""
        known = self._started[rows]
        self._started[rows] = True
        poses = np.where(known[:, None, None, None], _on_side_of(poses[:, None], self.poses[rows]), poses[:, None])
        self.poses[rows], self._upward[rows] = poses, np.copysign(1, poses[..., 2, 2])
        self.covariances[rows, :, :SHARE] = self.covariances[rows, :, :, :SHARE] = 0
        self.covariances[rows, :, :SHARE, :SHARE] = np.diag(_variances(_UNKNOWN_POSE))
        self.log_odds[rows] = np.clip(self.log_odds[rows], -1, 1)
        self._wild_frames[rows] = 0

    def _weigh_twins(self, rows: np.ndarray, evidence: Floats, places_held: np.ndarray) -> None:
        """A filter that has lost outright starts again from the winner, ready for the fetus to turn over.

        So does one that wild frames have carried across the midline: both then claim the same pose, and could not part.
        """
        log_odds = self.log_odds[rows] + np.clip(evidence, -_MAX_EVIDENCE, _MAX_EVIDENCE)
        self.log_odds[rows] = np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)
        decided = (np.abs(log_odds) > MAX_LOG_ODDS) | (_same_side(self.poses[rows, 0], self.poses[rows, 1]) < -0.5)
        rows, winner = rows[decided], (log_odds[decided] < 0).astype(int)
        for state in (self.poses, self.means, self._upward, self._wild_frames):
            state[rows, 1 - winner] = state[rows, winner]
        kalman.copy_to_twin(self.covariances, rows, winner, places_held[decided])

    def likelier(self, rows: np.ndarray) -> np.ndarray:
        """The index of the filter that leads in each row."""
        return (self.log_odds[rows] < 0).astype(int)


def _on_side_of(found: Floats, poses: Floats) -> Floats:
    """Each found pose or its twin, whichever is nearer `poses`. Near the midline plane only the centre can tell."""
    return twin(found, _same_side(found, poses) < 0)


def _same_side(a: Floats, b: Floats) -> Floats:
    """Positive if `a` is nearer to `b` than to its twin."""
    return (a[..., :3, :] * b[..., :3, :] * _FLIPPED_BY_TWIN).sum((-2, -1))
