"""The Kalman step of the belief, compiled.

A filter's state is the error of its pose in the head frame (shift in mm, turn in degrees), the share of the advice
that the hand makes, the local and field parts of the pose model's error (see `error_model`), and the local part at
each of its `places`. Only the states of the places held so far are in use. In the head frame a known move leaves the
pose's error as it was, so predicting costs almost nothing.

A frame's doubt sets only how large the local part may grow as the probe travels. Were the part scaled by each frame's
doubt instead, the doubt's flicker would seem to reveal it, and a still probe's belief would run away.
"""

import numpy as np

from sonoguide.geometry import Floats
from sonoguide.pyenv.error_model import FIELD_TERMS
from sonoguide.pyenv.places import PLACES
from sonoguide.scans.kernel import kernel

SHARE, LOCAL, FIELD = 6, 7, 13  # where each part starts; the pose comes first
PAST = FIELD + 6 * FIELD_TERMS
STATES = PAST + 6 * PLACES

JERK_MM, JERK_DEG = 2.5, 5.0  # on each axis
_LEAST_SHARE, _MOST_SHARE = 0.01, 1.2
_LOG_ODDS_POOR = -3.0
_POOR_VARIANCE = 6.0  # of a poor frame, in times the local and white variance of a good one
_PLAIN_SURPRISE = 8.0  # squared standard deviations, below which neither a jerk nor a poor frame is considered
WILD_SURPRISE = 30.0  # and above which, even allowing for them, a frame is not used


@kernel
def _mirror_row(covariance: Floats, state: int) -> None:
    for j in range(len(covariance)):
        covariance[j, state] = covariance[state, j]


@kernel
def _move(covariance: Floats, advised: Floats, noise: Floats, share_sd: float) -> None:
    """`advised` (6,) is the pose's change for each unit of share."""
    for i in range(6):
        for j in range(len(covariance)):
            covariance[i, j] += advised[i] * covariance[SHARE, j]
        covariance[i, i] += advised[i] * covariance[i, SHARE]
        _mirror_row(covariance, i)
    for i in range(6):
        for j in range(6):
            covariance[i, j] += noise[i, j]
    covariance[SHARE, SHARE] += share_sd**2


@kernel
def _blend(mean: Floats, covariance: Floats, state: int, a: int, of_a: float, b: int, of_b: float) -> None:
    """Make one state a weighted sum of two."""
    mean[state] = of_a * mean[a] + of_b * mean[b]
    variance = of_a**2 * covariance[a, a] + 2 * of_a * of_b * covariance[a, b] + of_b**2 * covariance[b, b]
    for j in range(len(covariance)):
        covariance[state, j] = of_a * covariance[a, j] + of_b * covariance[b, j]
    covariance[state, state] = variance
    _mirror_row(covariance, state)


@kernel
def _recall(mean: Floats, covariance: Floats, slots: np.ndarray, weights: Floats, local_sd: Floats) -> None:
    """Carry the local part to the new frame, as one row of a `Recall` says."""
    for c in range(6):
        local = LOCAL + c
        if slots[1] >= 0:
            _blend(mean, covariance, PAST + 6 * slots[1] + c, local, 1.0, local, 0.0)
        place = PAST + 6 * slots[2] + c if slots[2] >= 0 else local
        _blend(mean, covariance, local, local, weights[0], place, weights[1])
        covariance[local, local] += weights[2] * local_sd[c] ** 2


@kernel
def _project(covariance: Floats, by_pose: Floats, terms: Floats, across: Floats, spread: Floats) -> None:
    """across = H P and spread = H P H', where each row of H has a pose part, one local state and its field terms."""
    for c in range(6):
        for j in range(len(covariance)):
            total = covariance[LOCAL + c, j]
            for i in range(6):
                total += by_pose[c, i] * covariance[i, j]
            for k in range(FIELD_TERMS):
                total += terms[k] * covariance[FIELD + c * FIELD_TERMS + k, j]
            across[c, j] = total
        for d in range(6):
            spread[c, d] = _bias(across[c], d, terms)
            for i in range(6):
                spread[c, d] += by_pose[d, i] * across[c, i]


@kernel
def _bias(state: Floats, channel: int, terms: Floats) -> float:
    total = state[LOCAL + channel]
    for k in range(FIELD_TERMS):
        total += terms[k] * state[FIELD + channel * FIELD_TERMS + k]
    return total


@kernel
def _whiten(spread: Floats, extra: Floats, jerk: float, innovation: Floats, lower: Floats) -> tuple[float, float]:
    """Factor spread + diag(extra + jerk variance) into lower[:6], and whiten the innovation into lower[6].

    Returns the squared length of the result and the log likelihood.
    """
    surprise, volume = 0.0, 1.0
    for i in range(7):
        for j in range(min(i + 1, 6)):
            total = spread[i, j] if i < 6 else innovation[j]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            if i == j:
                lower[i, i] = np.sqrt(total + extra[i] + jerk * (JERK_MM if i < 3 else JERK_DEG) ** 2)
            else:
                lower[i, j] = total / lower[j, j]
    for i in range(6):
        surprise += lower[6, i] ** 2
        volume *= lower[i, i]
    return surprise, -surprise / 2 - np.log(volume)


@kernel
def correct(
    mean: Floats,
    covariance: Floats,
    residual: Floats,
    by_pose: Floats,
    terms: Floats,
    local_sd: Floats,
    white_sd: Floats,
    jerk_log_odds: float,
    scratch: Floats,
) -> tuple[float, float, float]:
    """Fuse one frame, which may be good, poor, or the first after a jerk.

    Returns its surprise, its log likelihood and the chance that it was poor.
    """
    across, spread, lower, innovation, good, poor = (
        scratch[:6], scratch[6:12], scratch[12:19], scratch[19], scratch[20], scratch[21],
    )  # fmt: skip
    _project(covariance, by_pose, terms, across, spread)
    for c in range(6):
        innovation[c] = residual[c] - _bias(mean, c, terms)
        good[c] = white_sd[c] ** 2
        poor[c] = _POOR_VARIANCE * (good[c] + local_sd[c] ** 2)
    surprise, as_good = _whiten(spread, good, 0.0, innovation, lower)
    likelihood, chance_poor = as_good, 0.0
    if surprise > _PLAIN_SURPRISE:
        poor_surprise, as_poor = _whiten(spread, poor, 0.0, innovation, lower)
        jerk_surprise, as_jerk = _whiten(spread, good, 1.0, innovation, lower)
        as_poor, as_jerk = as_poor + _LOG_ODDS_POOR, as_jerk + jerk_log_odds
        likelihood = np.logaddexp(as_good, np.logaddexp(as_poor, as_jerk))
        surprise = min(surprise, poor_surprise, jerk_surprise)
        if surprise > WILD_SURPRISE:
            return surprise, likelihood, 1.0
        chance_poor = np.exp(as_poor - likelihood)
        for c in range(6):
            good[c] += chance_poor * poor[c]
            covariance[c, c] += np.exp(as_jerk - likelihood) * (JERK_MM if c < 3 else JERK_DEG) ** 2
        _project(covariance, by_pose, terms, across, spread)
        _whiten(spread, good, 0.0, innovation, lower)
    for c in range(6):
        for d in range(c):
            factor = lower[c, d]
            for j in range(len(covariance)):
                across[c, j] -= factor * across[d, j]
        factor, whitened = 1 / lower[c, c], lower[6, c]
        for j in range(len(covariance)):
            across[c, j] *= factor
            mean[j] += across[c, j] * whitened
    for i in range(len(covariance)):
        a, b, c_, d_, e, f = across[0, i], across[1, i], across[2, i], across[3, i], across[4, i], across[5, i]
        for j in range(len(covariance)):
            covariance[i, j] -= (
                a * across[0, j] + b * across[1, j] + c_ * across[2, j]
                + d_ * across[3, j] + e * across[4, j] + f * across[5, j]
            )  # fmt: skip
    return surprise, likelihood + _bound_share(mean, covariance), chance_poor


@kernel
def _bound_share(mean: Floats, covariance: Floats) -> float:
    """Move to the likeliest state in which the hand goes the advised way. Returns the log likelihood lost."""
    excess = mean[SHARE] - min(max(mean[SHARE], _LEAST_SHARE), _MOST_SHARE)
    pull = excess / covariance[SHARE, SHARE]
    for j in range(len(covariance)):
        mean[j] -= pull * covariance[SHARE, j]
    return -pull * excess / 2


@kernel
def advance(
    means: Floats,
    covariances: Floats,
    local_sd: Floats,
    white_sd: Floats,
    rows: np.ndarray,
    advised: Floats,
    noise: Floats,
    slots: np.ndarray,
    weights: Floats,
    share_sd: Floats,
    seen: np.ndarray,
    residuals: Floats,
    by_pose: Floats,
    terms: Floats,
    jerk_log_odds: Floats,
    scores: Floats,
) -> None:
    """Predict, and correct where `seen`, both filters of each row. `scores` gets what `correct` returns."""
    scratch = np.empty((22, STATES))
    for n in range(len(rows)):
        for side in range(2):
            mean, covariance = means[rows[n], side], covariances[rows[n], side, : PAST + 6 * slots[n, 0]]
            _move(covariance, advised[n, side], noise[n, side], share_sd[n])
            _recall(mean, covariance, slots[n], weights[n], local_sd[n])
            if seen[n]:
                scores[n, side] = correct(
                    mean, covariance, residuals[n, side], by_pose[n, side], terms[n, side],
                    local_sd[n], white_sd[n], jerk_log_odds[n, side], scratch,
                )  # fmt: skip


@kernel
def copy_to_twin(covariances: Floats, rows: np.ndarray, sides: np.ndarray, held: np.ndarray) -> None:
    for n in range(len(rows)):
        source, target, used = covariances[rows[n], sides[n]], covariances[rows[n], 1 - sides[n]], PAST + 6 * held[n]
        for i in range(used):
            for j in range(used):
                target[i, j] = source[i, j]
