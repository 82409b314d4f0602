"""What OpenIGTLink's messages say about a picture: its pixels, their size, and where a tracker saw it."""

from collections import deque
from dataclasses import replace

import numpy as np
from pyigtl import ImageMessage, TransformMessage

from sonoguide.geometry import Floats, rigid
from sonoguide.guidance.frames import Frame

_PAIRED_S = 0.05  # the most that the timestamps of an image and its pose may differ
_WIDEST_MM = 500.0  # no scanner's screen spans more


class Tracker:
    """The recent TRANSFORM messages that place the image, by Plus's naming.

    They are ImageToX, or ProbeToX once ImageToProbe has come, or else those named by the user. A probe's pose without
    that calibration is not used: its axes are those of a marker, which may point any way.
    """

    def __init__(self, name: str | None = None) -> None:
        self._name = name
        self._named_by_user = name is not None
        self._probe_from_image: Floats | None = None
        self._recent: deque[tuple[float, Floats]] = deque(maxlen=64)

    def add(self, message: TransformMessage) -> None:
        name, matrix = message.device_name, message.matrix
        if any(message.metadata.get(key, "OK") != "OK" for key in ("Status", "TransformStatus")):
            return
        if name == "ImageToProbe":
            self._probe_from_image = matrix
            return
        if name.startswith("ProbeTo") and self._probe_from_image is not None:
            matrix = matrix @ self._probe_from_image
        elif name != self._name and not name.startswith(("ImageToRef", "ImageToTracker", "ImageToWorld", "ImageToRas")):
            return
        # A reference marker moves with the patient, so it is a better frame than the tracker's own.
        if self._name is None or (not self._named_by_user and "ToRef" in name and "ToRef" not in self._name):
            self._name = name
            self._recent.clear()
        if name == self._name:
            self._recent.append((message.timestamp, matrix))

    def is_behind(self, timestamp: float) -> bool:
        """Whether poses have been coming, but not yet the one for this time."""
        return bool(self._recent) and 0.005 < timestamp - self._recent[-1][0] < 1

    def at(self, timestamp: float) -> Floats | None:
        gap, matrix = min(
            ((abs(stamp - timestamp), matrix) for stamp, matrix in reversed(self._recent)),
            key=lambda pair: pair[0],
            default=(np.inf, None),
        )
        return matrix if gap <= _PAIRED_S else None


def frame_from_image(message: ImageMessage, tracker: Tracker) -> Frame:
    """The frame in a message whose image is one pixel thick."""
    thin = message.image.shape.index(1)
    picture = message.image.squeeze(thin)
    rows, cols = picture.shape[:2]
    if picture.ndim == 3:
        picture = np.ascontiguousarray(picture[..., :3] if picture.shape[2] >= 3 else picture[..., 0])
    world_from_pixel = _from_pixel(message.ijk_to_world_matrix, thin)
    centre = np.array([(cols - 1) / 2, (rows - 1) / 2, 1])
    tracked = _is_placed(world_from_pixel, centre)
    if not tracked and (transform := tracker.at(message.timestamp)) is not None:
        # A rigid transform acts on millimetres. Plus's calibrated ones hold the pixel size, and act on pixels.
        is_rigid = np.allclose(np.linalg.norm(transform[:3, :2], axis=0), 1, atol=1e-3)
        world_from_pixel, tracked = transform @ world_from_pixel if is_rigid else transform[:, (0, 1, 3)], True

    width_mm, height_mm = np.linalg.norm(world_from_pixel[:3, :2], axis=0).tolist()
    placeholder = width_mm == height_mm == 1 and not tracked
    if placeholder or not (0 < width_mm * cols < _WIDEST_MM and 0 < height_mm * rows < _WIDEST_MM):
        return Frame.of(picture)
    frame = Frame.of(picture, (width_mm, height_mm), in_mm=True)
    return replace(frame, tracker_pose=_pose(world_from_pixel, centre)) if tracked else frame


def _from_pixel(world_from_voxel: Floats, thin: int) -> Floats:
    """The 4 x 3 map from (col, row, 1), for an image that is thin along this axis of (k, j, i)."""
    lengths = np.linalg.norm(world_from_voxel[:3, :3], axis=0)
    if thin == 2 and np.isclose(lengths[2], 1) and not np.isclose(lengths[0], 1):
        thin = 0  # pyigtl sends a plain 2D array as thin along i, beside the matrix that was meant for i and j
    return np.delete(world_from_voxel, 2 - thin, axis=1)


def _is_placed(world_from_pixel: Floats, centre: Floats) -> bool:
    """Whether the matrix turns or shifts the image. Senders leave either its first pixel or its centre at zero."""
    axes = world_from_pixel[:3, :2]
    turned = np.count_nonzero(np.abs(axes) > 1e-6) > 2
    shifts_mm = np.abs([world_from_pixel[:3, 2], world_from_pixel[:3] @ centre]).max(axis=1)
    return bool(turned or shifts_mm.min() > 1e-3)


def _pose(world_from_pixel: Floats, centre: Floats) -> Floats | None:
    """The nearest rigid pose, since a fitted calibration is slightly skewed. None if it is far from rigid."""
    axes = world_from_pixel[:3, :2] / np.linalg.norm(world_from_pixel[:3, :2], axis=0)
    if not np.isfinite(world_from_pixel).all() or abs(axes[:, 0] @ axes[:, 1]) > 0.1:
        return None
    left, _, right = np.linalg.svd(axes, full_matrices=False)
    u, v = (left @ right).T
    return rigid(np.stack([u, v, np.cross(u, v)], axis=1), world_from_pixel[:3] @ centre)
