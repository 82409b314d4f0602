"""The pose and scale of an image, from estimates of |x|, y and z at points in it."""

from typing import Any

import numpy as np

from sonoguide.geometry import Floats
from sonoguide.scans.kernel import kernel

CENTRES_X_MM = np.arange(-96.0, 97, 4)  # tried for the first guess
STEPS = 5
SCALE_LIMITS = (0.2, 5.0)


def fit_planes(points_px: Floats, folded_mm: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Poses (either twin) and millimetres a pixel, by weighted least squares.

    `points_px` (P, 2 or 3) are measured from the image's centre. `folded_mm` and `weights` are (N, P, 3).
    """
    poses, scale = np.zeros((len(folded_mm), 4, 4)), np.empty(len(folded_mm))
    _fit_all(points_px, np.asarray(folded_mm, np.float64), np.asarray(weights, np.float64), poses, scale)
    flat = ~np.isfinite(poses.sum(axis=(1, 2)) + scale)  # estimates that do not vary over the image fix no plane
    poses[flat], scale[flat] = np.eye(4), 1
    return poses, scale


@kernel
def _fit_all(points: Floats, folded: Floats, weights: Floats, poses: Floats, scales: Floats) -> None:
    """Each axis's estimates count only through `lines`: the normal equations of a linear fit over the image."""
    lines = np.empty((3, 3, 4))
    for n in range(len(folded)):
        pose, lines[:] = poses[n], 0
        for axis in range(1, 3):
            for p in range(len(points)):
                _accumulate(lines[axis], (points[p, 0], points[p, 1], 1.0, folded[n, p, axis]), weights[n, p, axis])
            pose[axis, 0], pose[axis, 1], pose[axis, 3] = solve(lines[axis].copy())
        scale = _first_guess(points, folded[n], weights[n], pose)
        for _ in range(STEPS):
            lines[0] = 0
            for p in range(len(points)):
                x = scale * (pose[0, 0] * points[p, 0] + pose[0, 1] * points[p, 1]) + pose[0, 3]
                signed_x = folded[n, p, 0] if x > 0 else -folded[n, p, 0]
                _accumulate(lines[0], (points[p, 0], points[p, 1], 1.0, signed_x), weights[n, p, 0])
            scale = _improve(lines, pose, scale)
        scales[n] = scale


@kernel
def _first_guess(points: Floats, folded: Floats, weights: Floats, pose: Floats) -> float:
    """Given the slopes of y and z, u and v being square and of one length fixes x's slope but for its sign."""
    uu, vv = pose[1, 0] ** 2 + pose[2, 0] ** 2, pose[1, 1] ** 2 + pose[2, 1] ** 2
    uv = pose[1, 0] * pose[1, 1] + pose[2, 0] * pose[2, 1]
    scale_squared = (uu + vv) / 2 + np.hypot((uu - vv) / 2, uv) + 1e-6
    pose[0, 0], pose[0, 1] = np.copysign(np.sqrt(scale_squared - uu), -uv), np.sqrt(scale_squared - vv)
    costs = np.zeros(len(CENTRES_X_MM))
    for p in range(len(points)):
        x, told, weight = pose[0, 0] * points[p, 0] + pose[0, 1] * points[p, 1], folded[p, 0], weights[p, 0]
        for k in range(len(costs)):
            costs[k] += weight * (abs(x + CENTRES_X_MM[k]) - told) ** 2
    pose[0, 3] = CENTRES_X_MM[costs.argmin()]
    pose[3, 3] = 1
    square_up(pose)
    return min(max(np.sqrt(scale_squared), SCALE_LIMITS[0]), SCALE_LIMITS[1])


@kernel
def _improve(lines: Floats, pose: Floats, scale: float) -> float:
    """One Gauss-Newton step in a turn about the head's axes, the log of the scale, and the centre."""
    system, rates = np.zeros((7, 8)), np.empty((3, 7))  # rates: of an axis's two slopes and its value at the centre
    for axis in range(3):
        line, second, third = lines[axis], (axis + 1) % 3, (axis + 2) % 3
        rates[:] = 0
        rates[2, 4 + axis] = 1
        for k in range(2):
            rates[k, second], rates[k, third] = scale * pose[third, k], -scale * pose[second, k]
            rates[k, 3] = scale * pose[axis, k]
        for k in range(3):
            missing = line[k, 3] - line[k, 0] * rates[0, 3] - line[k, 1] * rates[1, 3] - line[k, 2] * pose[axis, 3]
            for i in range(7):
                system[i, 7] += rates[k, i] * missing
                weighted = line[k, 0] * rates[0, i] + line[k, 1] * rates[1, i] + line[k, 2] * rates[2, i]
                for j in range(7):
                    system[i, j] += weighted * rates[k, j]
    step = solve(system)
    for column in range(2):
        x, y, z = pose[0, column], pose[1, column], pose[2, column]
        pose[0, column] += step[1] * z - step[2] * y
        pose[1, column] += step[2] * x - step[0] * z
        pose[2, column] += step[0] * y - step[1] * x
    for axis in range(3):
        pose[axis, 3] += step[4 + axis]
    square_up(pose)
    return min(max(scale * (1 + step[3]), SCALE_LIMITS[0]), SCALE_LIMITS[1])


@kernel
def _accumulate(system: Floats, row: Any, weight: float) -> None:
    """Add one equation, its coefficients then its value, to the normal equations."""
    for i in range(len(row) - 1):
        weighted = weight * row[i]
        for j in range(len(row)):
            system[i, j] += weighted * row[j]


@kernel
def solve(system: Floats) -> Floats:
    """Gauss-Jordan elimination. At this size a LAPACK call costs more than the arithmetic."""
    count = len(system)
    for i in range(count):
        inverse = 1 / (system[i, i] + 1e-12)
        for j in range(count + 1):
            system[i, j] *= inverse
        for k in range(count):
            factor = system[k, i] * (k != i)
            for j in range(count + 1):
                system[k, j] -= factor * system[i, j]
    return system[:, count]


@kernel
def square_up(pose: Floats) -> None:
    """Make u and v unit and square, moving each alike, and n their cross product."""
    for column in range(2):
        length = np.sqrt(pose[0, column] ** 2 + pose[1, column] ** 2 + pose[2, column] ** 2)
        for axis in range(3):
            pose[axis, column] /= length
    cosine = pose[0, 0] * pose[0, 1] + pose[1, 0] * pose[1, 1] + pose[2, 0] * pose[2, 1]
    for axis in range(3):
        between = (pose[axis, 0] + pose[axis, 1]) / (2 * np.sqrt(1 + cosine))
        apart = (pose[axis, 0] - pose[axis, 1]) / (2 * np.sqrt(1 - cosine))
        pose[axis, 0], pose[axis, 1] = between + apart, between - apart
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        pose[axis, 2] = pose[second, 0] * pose[third, 1] - pose[third, 0] * pose[second, 1]
