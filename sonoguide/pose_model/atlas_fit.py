"""Fitting an image to a mean head by Gauss-Newton steps, held near its first pose by that pose's doubt.

The unknowns are a turn and a shift along the image's own axes, a stretch of the image, and the gains of the head's
symmetric part and of the rest. The kernels keep to plain loops, since array expressions are slow to compile.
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
_USUAL = 0.8 * np.eye(_UNKNOWNS)[_GAIN]
_DOUBTFUL_DEG = 9.0  # such a pose may lie in a false hollow, so it is fitted from four starts out of its plane
_ONE_START = np.zeros((1, _UNKNOWNS))
_FOUR_STARTS = 0.8 * np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) @ np.eye(_UNKNOWNS)[[0, 1, 5]]
# Pixels count out to the skull, and further in doubt: the bone is a coarse guide, and the brain a finer one.
_WITHIN_AT_DEG, _WITHIN = (3.0, 6.0, 12.0, 24.0), (0.9, 1.0, 1.1, 1.2)  # `sigma_deg`, and skull radii
_FADE = 1 / 6  # skull radii
_FEWEST_PIXELS = 100
_SAMPLES_PER_MM2 = 0.03  # far fewer than the pixels, since a head differs from the mean in whole structures
_LEAST_MISFIT = 0.02  # squared, for each pixel: a blank image would otherwise fit perfectly
_STEPS = 8
_STRIDE = 1.4  # slopes across speckle overstate the curvature, so plain steps fall short
_MOST_DEG, _MOST_MM = 30.0, 10.0


def fit_to_heads(
    heads: Pixels, handicaps: Floats, detail: Floats, pose: Floats, scale: float, sigma_mm: float, sigma_deg: float
) -> tuple[Floats, float, float]:
    """The pose, the scale, and the share of the detail that the likeliest head leaves unexplained.

    Each head is two packed volumes, and `detail` is a square image of `scale` millimetres a pixel.
    """
    unfitted = pose, scale, 1.0
    # The fit would magnify the network's last digits, which vary with the batch.
    pose, scale, sigma_mm, sigma_deg = pose.round(3), round(scale, 3), round(sigma_mm, 2), round(sigma_deg, 1)
    pixels = _within_skull(detail, pose, scale, float(np.interp(sigma_deg, _WITHIN_AT_DEG, _WITHIN)))
    if pixels.shape[1] < _FEWEST_PIXELS:
        return unfitted
    area_px, weighted = float(pixels[2] @ pixels[2]), pixels[2] * pixels[3]
    samples, noise = _SAMPLES_PER_MM2 * scale**2 * area_px, _LEAST_MISFIT * area_px
    head = heads[np.argmin(handicaps * [_least_misfit(head, pixels, pose) for head in heads])]
    spreads = _spreads(min(sigma_mm, _MOST_MM), min(sigma_deg, _MOST_DEG))
    starts = spreads * (_FOUR_STARTS if sigma_deg > _DOUBTFUL_DEG else _ONE_START)
    fits = [_descend(head, pixels, pose.copy(), start, spreads, samples, noise) for start in starts]
    _, pose, stretch, misfit = min(fits, key=lambda fit: fit[0])
    return pose, scale * (1 + stretch), min(misfit / (weighted @ weighted + noise), 1.0)


def _spreads(sigma_mm: float, sigma_deg: float) -> Floats:
    """How far each unknown may stray."""
    turn, stretch, gains = np.radians(sigma_deg), 0.02 * sigma_deg**0.5, (0.25, 0.6)
    turns, shifts = (0.5 * turn, 0.5 * turn, 0.8 * turn), (0.5 * sigma_mm, 0.5 * sigma_mm, 1.3 * sigma_mm)
    return np.array((*turns, *shifts, stretch, *gains))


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


def _least_misfit(head: Pixels, pixels: Floats, pose: Floats) -> float:
    """The squared misfit that would be left if every unknown were free."""
    moments = _moments(head, pixels, pose, _USUAL)
    return float(moments[-1, -1] - solve(moments[:-1].copy()) @ moments[-1, :-1])


@kernel
def _descend(
    head: Pixels, pixels: Floats, pose: Floats, start: Floats, spreads: Floats, samples: float, noise: float
) -> tuple[float, Floats, float, float]:
    """The cost, pose, stretch and squared misfit at the end of the steps from `start`."""
    unknowns, misfit, strayed = _USUAL.copy(), 0.0, 0.0
    _advance(pose, unknowns, start, 1.0)
    for _ in range(_STEPS):
        system = _moments(head, pixels, pose, unknowns)
        misfit = system[-1, -1] + noise
        for i in range(_UNKNOWNS):
            pull = misfit / samples / spreads[i] ** 2
            system[i, i] += pull
            system[i, -1] -= pull * (unknowns[i] - _USUAL[i])
        _advance(pose, unknowns, solve(system[:-1]).copy(), _STRIDE)
    for i in range(_UNKNOWNS):
        strayed += ((unknowns[i] - _USUAL[i]) / spreads[i]) ** 2
    return samples * np.log(misfit) + strayed, pose, unknowns[_STRETCH], misfit


@kernel
def _advance(pose: Floats, unknowns: Floats, change: Floats, stride: float) -> None:
    for i in range(_UNKNOWNS):
        unknowns[i] += change[i] * (stride if i < _GAIN else 1)
    for axis in range(3):
        u, v, n = stride * pose[axis, 0], stride * pose[axis, 1], stride * pose[axis, 2]
        pose[axis, 0] += v * change[2] - n * change[1]
        pose[axis, 1] += n * change[0] - u * change[2]
        pose[axis, 3] += u * change[_SHIFT] + v * change[_SHIFT + 1] + n * change[_SHIFT + 2]
    square_up(pose)


@kernel
def _moments(head: Pixels, pixels: Floats, pose: Floats, unknowns: Floats) -> Floats:
    """The sums of products of the pixels' rates of change with each unknown, and last of their misfits."""
    us, vs, weights, detail = pixels[0], pixels[1], pixels[2], pixels[3]
    rows, scratch = np.zeros((_UNKNOWNS + 1, len(us)), float32), scratch_for(len(us))
    for part in range(2):
        _add_part(head[part], pixels, pose, 1 + unknowns[_STRETCH], unknowns[_GAIN + part], scratch, rows, _GAIN + part)
    along_u, along_v, along_n = rows[_SHIFT], rows[_SHIFT + 1], rows[_SHIFT + 2]
    for p in range(len(us)):
        rows[0, p], rows[1, p] = along_n[p] * vs[p], -along_n[p] * us[p]
    for p in range(len(us)):
        rows[2, p] = along_v[p] * us[p] - along_u[p] * vs[p]
        rows[_STRETCH, p] = along_u[p] * us[p] + along_v[p] * vs[p]
    for p in range(len(us)):
        rows[_UNKNOWNS, p] += weights[p] * detail[p]
    moments = np.empty((len(rows), len(rows)))
    for i in range(len(rows)):
        for j in range(i + 1):
            total = float32(0)
            for p in range(len(us)):
                total += rows[i, p] * rows[j, p]
            moments[i, j] = moments[j, i] = total
    return moments


@kernel
def _add_part(
    volume: Pixels, pixels: Floats, pose: Floats, stretch: float, gain: float, scratch: Any, rows: Floats, own_row: int
) -> None:
    """Sample one part of a head into its own row, take it from the misfits, and add its slopes to the shifts' rows."""
    us, vs, weights, points = pixels[0], pixels[1], pixels[2], scratch[0]
    for axis in range(3):
        per_u, per_v = float32(pose[axis, 0] * stretch), float32(pose[axis, 1] * stretch)
        centre, line = float32(pose[axis, 3] + REACH_MM[axis]), points[axis]
        for p in range(len(us)):
            line[p] = centre + per_u * us[p] + per_v * vs[p]
    values, misfits = rows[own_row], rows[_UNKNOWNS]
    sample_with_slopes(volume, HEAD_SHAPE, scratch, values)
    for p in range(len(us)):
        values[p] = (values[p] - float32(ZERO_LEVEL)) * weights[p] * float32(1 / LEVELS)
        misfits[p] -= float32(gain) * values[p]
    for along in range(3):
        rates, factor = rows[_SHIFT + along], gain / LEVELS
        x, y, z = float32(factor * pose[0, along]), float32(factor * pose[1, along]), float32(factor * pose[2, along])
        for p in range(len(us)):
            rates[p] += weights[p] * (x * points[0, p] + y * points[1, p] + z * points[2, p])
