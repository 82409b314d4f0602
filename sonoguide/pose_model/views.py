"""Showing the network an image in several ways. Part of its error changes with the view, and so averages out."""

from collections.abc import Callable

import cv2
import numpy as np

from sonoguide.geometry import Floats, Pixels
from sonoguide.pose_model.network import SIDE, Prediction
from sonoguide.pose_model.plane_fit import square_up
from sonoguide.scans.kernel import kernel

type Predict = Callable[[Pixels], Prediction]

FLIPS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])  # of u and v

_LEVELLED_FLIPS = 2  # the atlas leaves little for the other two to add
_ZOOM = 0.94  # the share of its side that a levelled image keeps: the network gains more from detail than from margins
_CENTRE_GAIN = 0.94  # the mean's error over one view's, beyond what the views' own sigmas foresee
_AGREEMENT = 0.3  # the squared gap between two views' axes at which one counts 1/e as much
_MIDDLE_PX = (SIDE - 1) / 2


def predict_levelled(predict: Predict, images: Pixels) -> Prediction:
    """Locate images (N, SIDE, SIDE) turned so that their streaks lie level, as in most of the training images."""
    turns, levelled = _turns_to_streaks(images), np.empty_like(images)
    steps = turns[:, :2, :2] * _ZOOM
    matrices = np.dstack([steps, _MIDDLE_PX * (1 - steps.sum(axis=2))])
    for image, matrix, into in zip(images, matrices, levelled, strict=True):
        cv2.warpAffine(image, matrix, (SIDE, SIDE), into, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    found = average(predict_each_flip(predict, levelled, _LEVELLED_FLIPS))
    return found._replace(
        poses=found.poses @ turns.mT, scale=found.scale / _ZOOM, sigma_mm=found.sigma_mm * _CENTRE_GAIN
    )


def predict_each_flip(predict: Predict, images: Pixels, flips: int = len(FLIPS)) -> Prediction:
    """Predictions (N, flips) for the images as they are, one from each of the first flips."""
    found = predict_flipped(predict, images.repeat(flips, axis=0), np.arange(flips * len(images)) % flips)
    return found.grouped(len(images))


def predict_flipped(predict: Predict, images: Pixels, numbers: np.ndarray) -> Prediction:
    """Predictions for the images as they are, each from the flip whose turn it is by its number."""
    flips = FLIPS[numbers % len(FLIPS)]
    found = predict(_flipped(images, flips))
    found.poses[..., :3] *= np.column_stack([flips, flips.prod(axis=1)])[:, None]
    return found


def average(views: Prediction) -> Prediction:
    """One prediction from several (N, V) of the same image. A view that disagrees with the rest counts for little."""
    poses, weights = _mean_poses(views.poses, views.sigma_deg**-2)
    return Prediction(poses, *np.vecdot(views[1:], weights))


@kernel
def _mean_poses(views: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """Each image's mean pose, on the side of its most typical view, and the weights that gave it."""
    poses, weights = np.zeros((len(views), 4, 4)), np.empty(trust.shape)
    squared_gaps = np.empty((views.shape[1], views.shape[1]))
    for n, seen in enumerate(views):
        for a, b in np.ndindex(squared_gaps.shape):
            squared_gaps[a, b] = ((seen[a, 1:3, :2] - seen[b, 1:3, :2]) ** 2).sum()
        typical = (np.sqrt(squared_gaps) * trust[n]).sum(axis=1).argmin()
        weights[n] = np.exp(-squared_gaps[typical] / _AGREEMENT) * trust[n]
        weights[n] /= weights[n].sum()
        for number, pose in enumerate(seen):
            alike = pose * seen[typical]
            share = weights[n, number] * pose
            share[0] *= np.copysign(1, alike[0, 0] + alike[0, 1] + alike[1, 2] + alike[2, 2])  # the nearer twin
            poses[n] += share
        square_up(poses[n])
        poses[n, 3, 3] = 1
    return poses, weights


@kernel
def _turns_to_streaks(images: Pixels) -> Floats:
    """Moves that turn u to the direction in which each image changes least. Black margins do not count."""
    turns = np.empty((len(images), 4, 4))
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
        angle = np.arctan2(sines, cosines) / 2
        turns[n] = np.eye(4)
        turns[n, 0, :2], turns[n, 1, :2] = (np.cos(angle), -np.sin(angle)), (np.sin(angle), np.cos(angle))
    return turns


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
