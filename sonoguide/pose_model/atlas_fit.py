"""Fitting an image to a mean head by Gauss-Newton steps, held near its first pose by that pose's doubt.

The unknowns are a turn and a shift along the image's own axes, a stretch of the image, and the gains of the head's
symmetric part and of the rest.
"""

from typing import Any

import numpy as np
from numpy import float32

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats, Pixels
from sonoguide.pose_model.plane_fit import solve, square_up
from sonoguide.scans.kernel import kernel, sample_with_slopes, scratch_for

REACH_MM = (36, 48, 36)  # of a mean head, each way from the origin
HEAD_SHAPE = tuple(2 * reach + 1 for reach in REACH_MM)
ZERO_LEVEL, LEVELS = 128, 40  # the grey value of no detail, and how many a unit of it adds

_SHIFT, _STRETCH, _GAIN, _UNKNOWNS = 3, 6, 7, 9  # where each begins; the turn comes first
_USUAL_GAIN = 0.7
# Pixels count out to the skull, and further in doubt: the bone is a coarse guide, and the brain a finer one.
_WITHIN_AT_DEG, _WITHIN = (3.0, 6.0, 12.0, 24.0), (0.9, 1.0, 1.1, 1.2)  # `sigma_deg`, and skull radii
_FADE = 1 / 6  # skull radii
_FEWEST_PIXELS = 100
_SAMPLES_PER_MM2 = 0.03  # far fewer than the pixels, since a head differs from the mean in whole structures
_LEAST_MISFIT = 0.02  # squared, for each pixel: a blank image would otherwise fit perfectly
_STEPS = 8
_STRIDE = 1.4  # slopes across speckle overstate the curvature, so plain steps fall short
_MOST_DEG, _MOST_MM = 30.0, 10.0


@kernel
def fit_to_heads(
    heads: Pixels, handicaps: Floats, detail: Floats, pose: Floats, scale: float, sigma_mm: float, sigma_deg: float
) -> tuple[float, float]:
    """Move `pose` in place. Gives the scale, and the share of the detail that the head leaves unexplained.

    Each head is two packed volumes, and `detail` is a square image of `scale` millimetres a pixel.
    """
    pixels = _within_skull(detail, pose, scale, np.interp(sigma_deg, _WITHIN_AT_DEG, _WITHIN))
    if pixels.shape[1] < _FEWEST_PIXELS:
        return scale, 1.0
    precision = _spreads(min(sigma_mm, _MOST_MM), min(sigma_deg, _MOST_DEG)) ** -2
    usual = np.zeros(_UNKNOWNS)
    usual[_GAIN] = _USUAL_GAIN
    unknowns, rows = usual.copy(), np.empty((_UNKNOWNS + 1, pixels.shape[1]), float32)
    scratch = scratch_for(pixels.shape[1])
    trials = [_moments(head, pixels, pose, unknowns, scratch, rows) for head in heads]
    best = (np.array([_least_misfit(moments) for moments in trials]) * handicaps).argmin()
    area_px = (pixels[2] ** 2).sum()
    samples, noise = _SAMPLES_PER_MM2 * scale**2 * area_px, _LEAST_MISFIT * area_px
    for step in range(_STEPS):
        moments = _moments(heads[best], pixels, pose, unknowns, scratch, rows) if step else trials[best]
        system = moments[:-1] * (samples / (moments[-1, -1] + noise))
        for i in range(_UNKNOWNS):
            system[i, i] += precision[i]
            system[i, -1] -= precision[i] * (unknowns[i] - usual[i])
        change = solve(system)
        change[:_GAIN] *= _STRIDE
        unknowns += change
        for axis in range(3):
            u, v, n = pose[axis, 0], pose[axis, 1], pose[axis, 2]
            pose[axis, 0] += v * change[2] - n * change[1]
            pose[axis, 1] += n * change[0] - u * change[2]
            pose[axis, 3] += u * change[_SHIFT] + v * change[_SHIFT + 1] + n * change[_SHIFT + 2]
        square_up(pose)
    unexplained = (moments[-1, -1] + noise) / (((pixels[2] * pixels[3]) ** 2).sum() + noise)
    return scale * (1 + unknowns[_STRETCH]), min(unexplained, 1.0)


@kernel
def _spreads(sigma_mm: float, sigma_deg: float) -> Floats:
    """How far each unknown may stray."""
    turn, stretch, gains = np.radians(sigma_deg), 0.02 * np.sqrt(sigma_deg), (0.22, 0.58)
    turns, shifts = (0.5 * turn, 0.5 * turn, 0.8 * turn), (0.45 * sigma_mm, 0.45 * sigma_mm, 1.1 * sigma_mm)
    return np.array((*turns, *shifts, stretch, *gains))


@kernel
def _least_misfit(moments: Floats) -> float:
    """The squared misfit that would be left if every unknown were free."""
    return moments[-1, -1] - (solve(moments[:-1].copy()) * moments[-1, :-1]).sum()


@kernel
def _within_skull(detail: Floats, pose: Floats, scale: float, radii: float) -> Floats:
    """Rows of u and v in millimetres, the root of the weight, and the detail, for the pixels that count."""
    side, count = len(detail), 0
    pixels = np.empty((4, side * side), float32)
    for row, col in np.ndindex(side, side):
        u, v, squared = (col - (side - 1) / 2) * scale, (row - (side - 1) / 2) * scale, 0.0
        for axis in range(3):
            from_centre = pose[axis, 0] * u + pose[axis, 1] * v + pose[axis, 3] - SKULL_CENTRE_MM[axis]
            squared += (from_centre / SKULL_RADII_MM[axis]) ** 2
        if squared < (radii + _FADE / 2) ** 2:
            weight = min(max((radii - np.sqrt(squared)) / _FADE + 0.5, 0), 1)
            pixels[0, count], pixels[1, count] = u, v
            pixels[2, count], pixels[3, count] = np.sqrt(weight), detail[row, col]
            count += 1
    return pixels[:, :count].copy()


@kernel
def _moments(head: Pixels, pixels: Floats, pose: Floats, unknowns: Floats, scratch: Any, rows: Floats) -> Floats:
    """The products of `rows`, once filled with each pixel's rate of change with each unknown, and last its misfit."""
    us, vs, weights, detail, points = pixels[0], pixels[1], pixels[2], pixels[3], scratch[0]
    stretch, misfits = 1 + unknowns[_STRETCH], rows[-1]
    rows[_SHIFT:_STRETCH] = 0
    np.multiply(weights, detail, misfits)
    for part in range(2):
        for axis in range(3):
            per_u, per_v = float32(pose[axis, 0] * stretch), float32(pose[axis, 1] * stretch)
            centre, line = float32(pose[axis, 3] + REACH_MM[axis]), points[axis]
            for p in range(len(us)):
                line[p] = centre + per_u * us[p] + per_v * vs[p]
        values, gain = rows[_GAIN + part], float32(unknowns[_GAIN + part])
        sample_with_slopes(head[part], HEAD_SHAPE, scratch, values)
        for p in range(len(us)):
            values[p] = (values[p] - float32(ZERO_LEVEL)) * weights[p] * float32(1 / LEVELS)
            misfits[p] -= gain * values[p]
        for along in range(3):
            x, y, z = (pose[:3, along] * (gain / LEVELS)).astype(float32)
            rates = rows[_SHIFT + along]
            for p in range(len(us)):
                rates[p] += weights[p] * (x * points[0, p] + y * points[1, p] + z * points[2, p])
    along_u, along_v, along_n = rows[_SHIFT], rows[_SHIFT + 1], rows[_SHIFT + 2]
    for p in range(len(us)):
        rows[0, p], rows[1, p] = along_n[p] * vs[p], -along_n[p] * us[p]
    for p in range(len(us)):
        rows[2, p] = along_v[p] * us[p] - along_u[p] * vs[p]
        rows[_STRETCH, p] = along_u[p] * us[p] + along_v[p] * vs[p]
    moments = np.empty((len(rows), len(rows)))
    for i in range(len(rows)):
        for j in range(i + 1):
            total = float32(0)
            for p in range(len(us)):
                total += rows[i, p] * rows[j, p]
            moments[i, j] = moments[j, i] = total
    return moments
