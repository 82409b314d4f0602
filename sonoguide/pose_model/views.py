"""Showing the network an image in several ways. Part of its error changes with the view, and so averages out."""

from collections.abc import Callable

import cv2
import numpy as np

from sonoguide.geometry import Floats, Pixels, fit_rigid, move_from_vector, nearer_twin, transform_points
from sonoguide.pose_model.network import SIDE, Prediction
from sonoguide.scans.kernel import kernel

type Predict = Callable[[Pixels], Prediction]

FLIPS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])  # of u and v

_ZOOM = 0.94  # the share of its side that a levelled image keeps: the network gains more from detail than from margins
_CENTRE_GAIN = 0.94  # the mean's error over one view's, beyond what the views' own sigmas foresee
_CORNERS_MM = 25.0 * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
_MIDDLE_PX = (SIDE - 1) / 2


def predict_levelled(predict: Predict, images: Pixels) -> Prediction:
    """Locate images (N, SIDE, SIDE) turned so that their streaks lie level, as in most of the training images."""
    moves = np.zeros((len(images), 6))
    moves[:, 5] = _streaks_deg(images)
    turns, levelled = move_from_vector(moves), np.empty_like(images)
    steps = turns[:, :2, :2] * _ZOOM
    matrices = np.dstack([steps, _MIDDLE_PX * (1 - steps.sum(axis=2))])
    for image, matrix, into in zip(images, matrices, levelled, strict=True):
        cv2.warpAffine(image, matrix, (SIDE, SIDE), into, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    found = average(predict_each_flip(predict, levelled))
    return found._replace(
        poses=found.poses @ turns.mT, scale=found.scale / _ZOOM, sigma_mm=found.sigma_mm * _CENTRE_GAIN
    )


def predict_each_flip(predict: Predict, images: Pixels) -> Prediction:
    """Predictions (N, 4) for the images as they are, one from each flip."""
    found = predict_flipped(predict, images.repeat(len(FLIPS), axis=0), np.arange(len(FLIPS) * len(images)))
    return Prediction._make(column.reshape(len(images), len(FLIPS), *column.shape[1:]) for column in found)


def predict_flipped(predict: Predict, images: Pixels, numbers: np.ndarray) -> Prediction:
    """Predictions for the images as they are, each from the flip whose turn it is by its number."""
    flips = FLIPS[numbers % len(FLIPS)]
    found = predict(_flipped(images, flips))
    found.poses[..., :3] *= np.column_stack([flips, flips.prod(axis=1)])[:, None]
    return found


def average(views: Prediction) -> Prediction:
    """One prediction from several (N, V) of the same image. A view that disagrees with the rest counts for little."""
    count = len(views.poses)
    gaps = np.linalg.norm(views.poses[:, :, None, 1:3, :2] - views.poses[:, None, :, 1:3, :2], axis=(-2, -1))
    trust = views.sigma_deg**-2
    typical = (gaps @ trust[..., None])[..., 0].argmin(axis=1)
    poses = nearer_twin(views.poses, views.poses[np.arange(count), typical, None])
    weights = np.exp(-(gaps[np.arange(count), typical] ** 2) / 0.3) * trust
    weights /= weights.sum(axis=1, keepdims=True)
    corners = transform_points(poses, _CORNERS_MM).reshape(count, -1, 3)
    pose, _ = fit_rigid(np.tile(_CORNERS_MM, (poses.shape[1], 1)), corners, np.repeat(weights, 4, axis=1))
    return Prediction(pose, *np.vecdot(views[1:], weights))


@kernel
def _streaks_deg(images: Pixels) -> Floats:
    """The direction, clockwise from the right, along which each image changes least. Black margins do not count."""
    angles = np.empty(len(images))
    for n, image in enumerate(images):
        cosines = sines = np.int64(0)
        for row in range(SIDE - 2):
            above, below = image[row], image[row + 2]
            for col in range(SIDE - 2):
                a, b = np.int32(above[col]), np.int32(above[col + 2])
                c, d = np.int32(below[col]), np.int32(below[col + 2])
                across, down, lit = b + d - a - c, c + d - a - b, min(a, b, c, d) > 0
                cosines += lit * (down * down - across * across)
                sines -= lit * 2 * across * down
        angles[n] = np.degrees(np.arctan2(sines, cosines)) / 2
    return angles


@kernel
def _flipped(images: Pixels, flips: np.ndarray) -> Pixels:
    flipped = np.empty_like(images)
    for n in range(len(images)):
        for row in range(SIDE):
            source, target = images[n, row if flips[n, 1] > 0 else SIDE - 1 - row], flipped[n, row]
            if flips[n, 0] > 0:
                for col in range(SIDE):
                    target[col] = source[col]
            else:
                for col in range(SIDE):
                    target[col] = source[SIDE - 1 - col]
    return flipped
