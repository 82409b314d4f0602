"""Smooth fields: random ones, and those worked out on a coarse grid."""

import cv2
import numpy as np

from sonoguide.geometry import Floats


def enlarged(volume: Floats, shape: tuple[int, ...]) -> Floats:
    """A float32 volume resampled linearly to `shape`, over the same extent."""
    planes = np.stack([cv2.resize(plane, (shape[2], shape[1])) for plane in volume])
    lines = cv2.resize(planes.reshape(len(planes), -1), (shape[1] * shape[2], shape[0]))
    return np.asarray(lines, np.float32).reshape(shape)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain_voxels: tuple[float, ...]) -> Floats:
    """Gaussian noise of unit variance, whose blobs are about `grain_voxels` across on each axis."""
    counts = [int(side / grain) + 3 for side, grain in zip(shape, grain_voxels, strict=True)]
    field = rng.standard_normal(counts, np.float32)
    for side, count, grain in zip(shape, counts, grain_voxels, strict=True):
        gap = np.arange(side) / grain + rng.uniform(0.5, 1.5) - np.arange(count)[:, None]
        weights = np.exp(-1.3 * gap**2) * (np.abs(gap) < 3)
        field = np.tensordot(field, (weights / np.linalg.norm(weights, axis=0)).astype(np.float32), (0, 0))
    return field


def halved(axis: Floats) -> Floats:
    """The coordinates of half as many voxels over the same extent."""
    count, first, last = axis.size // 2, float(axis.min()), float(axis.max())
    inset = (last - first) / (axis.size - 1) * (axis.size / count - 1) / 2
    shape = [count if side > 1 else 1 for side in axis.shape]
    return np.linspace(first + inset, last - inset, count, dtype=np.float32).reshape(shape)
