"""Finding the head in a picture of any shape, and locating it from a crop that suits the network."""

import cv2
import numpy as np

from sonoguide.geometry import SKULL_CENTRE_MM, Floats, Pixels
from sonoguide.pose_model.network import SIDE, USUAL_SCALE, Prediction
from sonoguide.pose_model.views import Predict, average, predict_each_flip

_WORKING_SIDE = 512  # larger pictures are shrunk to this first
_TILES = np.array([(0, 0, 1)] * 2 + [(x, y, 0.6) for x in (-0.5, 0, 0.5) for y in (-0.5, 0.5)])  # place, and side
_LEAST_SCALE = 0.55  # that a crop is believed to have
_CHOSEN_LOGIT = 2.0  # the most brain-like crop of any picture looks more like a brain than a crop taken at random


def locate_pictures(predict: Predict, pictures: Pixels, near: tuple[Floats, float] | None = None) -> Prediction:
    """Predictions for pictures (N, rows, cols): the pose of each one's centre, and the scale of its own pixels.

    The whole picture, the part within its margins, and overlapping tiles of that are looked at first. The likeliest
    gives a crop about the head, which gives a better one, and that is located in its four flips. `near`, the pose and
    scale of an earlier frame, takes the place of the tiles.
    """
    count, rows, cols = pictures.shape
    longest = max(rows, cols)
    canvases = [_Canvas(picture) for picture in pictures]

    def look(centres_px: Floats, sides_px: Floats, each_flip: bool = False) -> Prediction:
        views = zip(canvases, centres_px, sides_px, strict=True)
        crops = np.array(
            [crop for canvas, centres, sides in views for crop in map(canvas.crop, centres, sides, strict=True)]
        )
        found = predict_each_flip(predict, crops) if each_flip else predict(crops).grouped(count)
        # Torn between two answers, the network gives their mean, a shrunken plane. Believed, it would lose the head.
        scale = np.maximum(found.scale, _LEAST_SCALE)
        return found._replace(scale=scale * SIDE / sides_px, sigma_deg=found.sigma_deg * scale / found.scale)

    if near is None:
        middles, extents = np.array([canvas.echo_box() for canvas in canvases]).swapaxes(0, 1)
        sides = extents.max(axis=1, keepdims=True) * _TILES[:, 2]
        centres = middles[:, None] + np.maximum(extents[:, None] - sides[..., None], 0) * _TILES[:, :2]
        centres[:, 0], sides[:, 0] = 0, longest
        seen = look(centres, sides)
        best = (np.minimum(seen.brain_logit, 2) - 2 * np.log(seen.sigma_mm * seen.sigma_deg)).argmax(axis=1)
        centres = centres[np.arange(count), best, None]
        poses, scale = seen.poses[np.arange(count), best, None], seen.scale[np.arange(count), best, None]
    else:
        centres, poses, scale = np.zeros((count, 1, 2)), near[0], np.full((count, 1), near[1])
    for each_flip in (False, True):
        centres = centres + towards_head_mm(poses) / scale[..., None]
        centres = centres.clip((-cols / 2, -rows / 2), (cols / 2, rows / 2))
        seen = look(centres, np.clip(SIDE * USUAL_SCALE / scale, 0.08 * longest, 2 * longest), each_flip)
        poses, scale = seen.poses, seen.scale

    merged = average(seen)
    merged.poses[:, :3, 3] -= (merged.poses[:, :3, :2] @ centres.mT)[..., 0] * merged.scale[:, None]
    lever_mm = np.linalg.norm(centres[:, 0], axis=-1) * merged.scale * np.radians(merged.sigma_deg) / 2**0.5
    return merged._replace(sigma_mm=np.hypot(merged.sigma_mm, lever_mm), brain_logit=merged.brain_logit - _CHOSEN_LOGIT)


def towards_head_mm(poses: Floats) -> Floats:
    """From each image's centre to the point in it nearest the middle of the head, along u and v."""
    return ((SKULL_CENTRE_MM - poses[..., :3, 3])[..., None, :] @ poses[..., :3, :2])[..., 0, :]


class _Canvas:
    """A picture at several resolutions, so that a crop of any size is cheap and does not alias."""

    def __init__(self, picture: Pixels) -> None:
        self.shape = picture.shape
        self.levels = [shrunk(picture, _WORKING_SIDE / max(picture.shape))]
        self.levels.append(shrunk(self.levels[0], 0.5**0.5))
        while len(self.levels) < 5:
            self.levels.append(shrunk(self.levels[-2], 0.5))

    def echo_box(self) -> tuple[Floats, Floats]:
        """The centre and sides, in pixels, of the part that is not margins or text: the large, thick, lit patches."""
        small = self.levels[-1]
        bright = (small > np.percentile(small, 2) + 0.04 * small.max()).astype(np.uint8)
        lit = cv2.morphologyEx(bright, cv2.MORPH_OPEN, np.ones((1 + max(small.shape) // 40 * 2,) * 2, np.uint8))
        patches = cv2.connectedComponentsWithStats(lit)[2][1:]
        patches = patches[patches[:, 4] > max(0.2 * patches[:, 4].max(initial=0), 0.01 * lit.size)]
        whole = np.array(self.shape[::-1], float)
        if not len(patches):
            return np.zeros(2), whole
        zoom = whole / small.shape[::-1]
        low, high = patches[:, :2].min(axis=0) * zoom, (patches[:, :2] + patches[:, 2:4]).max(axis=0) * zoom
        return (low + high - whole) / 2, high - low

    def crop(self, centre_px: Floats, side_px: float) -> Pixels:
        step_px = side_px / SIDE
        fine_enough = [level for level in self.levels if max(self.shape) / max(level.shape) <= 1.15 * step_px]
        level = fine_enough[-1] if fine_enough else self.levels[0]
        return resample(level, self.shape, centre_px, step_px)


def shrunk(picture: Pixels, factor: float) -> Pixels:
    """The picture at `factor` of its size, but no larger than it is."""
    if factor >= 1:
        return picture
    size = [max(1, round(n * factor)) for n in picture.shape[::-1]]
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def resample(copy: Pixels, shape: tuple[int, ...], centre_px: Floats, step_px: float, side: int = SIDE) -> Pixels:
    """A square crop from a resized `copy` of a picture of this `shape`, about `centre_px` from the picture's centre."""
    size = np.array(copy.shape[::-1])
    zoom = size / shape[::-1]
    origin = (centre_px - step_px * (side - 1) / 2) * zoom + (size - 1) / 2
    matrix = np.column_stack([np.diag(step_px * zoom), origin])
    return np.asarray(cv2.warpAffine(copy, matrix, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP))
