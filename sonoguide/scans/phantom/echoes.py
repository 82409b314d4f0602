"""Scanning a painted canvas: shadows and haze along each ray, the beam's width, and speckle."""

from collections.abc import Iterator

import cv2
import numpy as np

from sonoguide.geometry import Floats, Pixels
from sonoguide.scans.phantom.canvas import Canvas


def scan_canvas(canvas: Canvas, voxel_mm: float) -> Pixels:
    """The volume that a curved probe at the canvas's apex would record. It works plane by plane, down the beam."""
    rng = canvas.rng
    width = rng.uniform(0.4, 0.7) / voxel_mm * np.array([1, rng.uniform(1.1, 1.6)])  # of the beam in y and z, voxels
    haze_grey, floor_grey = rng.uniform(50, 90), rng.uniform(4, 16)
    graininess, gain, slope, gamma = rng.uniform((0.055, 0.9, -0.05, 1.0), (0.14, 1.15, 0.22, 1.25)).tolist()
    veil = rng.uniform(0.2, 0.8)  # how far the haze also dims what lies in it
    side_lobes = rng.uniform(0.03, 0.15)
    levels = np.arange(512) / 255
    tone = (255 * np.tanh((1.12 * levels**gamma) ** 2) ** 0.5 + 0.5).astype(np.uint8)  # whites saturate softly

    voxels = np.empty(canvas.shape, np.uint8)
    planes = zip(_rays(canvas), _speckle(canvas, width), strict=True)
    for i, ((lit, haze), grain) in enumerate(planes):
        depth = 2 * i / len(voxels) - 1
        blur_y, blur_z = (width * (1 + 0.25 * depth)).tolist()
        power = cv2.GaussianBlur(
            (canvas.grey[i] * lit) ** 2 / (1 + haze**2 * veil), (0, 0), sigmaX=blur_z, sigmaY=blur_y
        )
        power += side_lobes * (cv2.blur(power, (13, 11)) - power)
        grey = np.sqrt(
            np.abs(power)
            + (haze * haze_grey * (1 + 0.05 * canvas.mottle[i] + 0.04 * canvas.wobble[i])) ** 2
            + floor_grey**2
        ) * (gain * (1 + slope * depth))
        grey += (np.minimum(grey, 110) + 25) * graininess * grain
        voxels[i] = tone.take(grey.astype(np.intp), mode="clip")
    return voxels


def _rays(canvas: Canvas) -> Iterator[tuple[Floats, Floats]]:
    """For each plane of constant x, the share of the beam that reaches it and the reverberation that it carries."""
    step, (_, rows, cols) = canvas.step_mm, canvas.shape
    apex_y, apex_z = ((canvas.apex[n] - float(canvas.axes[n][0])) / step for n in (1, 2))
    fading = float(np.exp(-step / canvas.vary(15, 0.2)))
    lost, haze = np.zeros((2, rows, cols), np.float32)
    for x, loss, ringing in zip(canvas.axes[0].tolist(), canvas.loss, canvas.ringing, strict=True):
        lit = np.exp(-lost)
        yield lit, np.maximum(1.15 * haze - 0.25, 0)  # its tail falls below what the display shows
        spread = step / (x - canvas.apex[0])
        onward = np.array([[1 + spread, 0, -spread * apex_z], [0, 1 + spread, -spread * apex_y]])
        lost, haze = (
            np.asarray(cv2.warpAffine(carried, onward, (cols, rows), borderMode=cv2.BORDER_REPLICATE), np.float32)
            for carried in (lost * 0.997 + loss * step, haze * fading + ringing * lit * step)
        )


def _speckle(canvas: Canvas, width: Floats) -> Iterator[Floats]:
    """For each plane of constant x, speckle of mean 0 and variance 1, drawn out along arcs about the apex."""
    rng, (count, rows, cols) = canvas.rng, canvas.shape
    _, y, z = np.ix_(*canvas.axes)
    distance = -canvas.apex[0]
    sag = (np.sqrt(distance**2 + (y - canvas.apex[1]) ** 2 + (z - canvas.apex[2]) ** 2)[0] - distance) / canvas.step_mm
    shells = np.empty((count // 2, rows, cols), np.float32)  # used twice over, too far apart to be seen
    for shell in shells:
        scatterers = rng.integers(-127, 128, (rows, cols, 2), np.int8).astype(np.float32)
        wave = cv2.GaussianBlur(scatterers, (0, 0), sigmaX=width[1], sigmaY=width[0])
        shell[:] = np.sqrt(np.sqrt(wave[..., 0] ** 2 + wave[..., 1] ** 2))
    shells -= shells[:4].mean()
    shells /= shells[:4].std()
    at, beyond = sag.astype(np.intp) * rows * cols + np.arange(rows * cols).reshape(rows, cols), sag % 1
    near_share, far_share = np.sqrt(1 - beyond), np.sqrt(beyond)
    near = shells.take(at, mode="wrap")
    for i in range(count):
        far = shells.take(at + (i + 1) % len(shells) * rows * cols, mode="wrap")
        yield near * near_share + far * far_share
        near = far
