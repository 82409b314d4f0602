"""Poses, the head frame, the standard planes and the errors between planes.

The head frame is in millimetres and right-handed: +x to the fetus's right, +y to its face, +z to its crown.
A pose is a rigid 4 x 4 `head_from_image` whose columns are u (image right), v (image down), n = u x v and the
image's centre c. A move is in the image's own frame: `pose @ move`. Every function broadcasts over leading axes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sonoguide.files import SonoguideError

type Floats = NDArray[np.floating[Any]]
type Bools = NDArray[np.bool_]
type Pixels = NDArray[np.uint8]

STANDARD_PLANES = {"tv": (0.0, 0.0), "tt": (-4.0, 6.0), "tc": (-7.5, 23.0)}  # height in mm, pitch in degrees
SKULL_CENTRE_MM = np.array([0.0, 1.5, 0.0])  # an ellipsoid through mid-bone, for a head of size 1
SKULL_RADII_MM = np.array([27.0, 37.5, 26.0])
MAX_STEP_MM = 5.0
MAX_STEP_DEG = 10.0

_TWIN_SIGNS = np.outer([-1.0, 1, 1, 1], [1.0, 1, -1, 1])


def rigid(rotation: ArrayLike, shift_mm: ArrayLike) -> Floats:
    """4 x 4 transforms from rotations (..., 3, 3) and shifts (..., 3)."""
    rotation, shift_mm = np.asarray(rotation), np.asarray(shift_mm)
    transform = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], shift_mm.shape[:-1]), 4, 4))
    transform[..., :3, :3] = rotation
    transform[..., :3, 3] = shift_mm
    transform[..., 3, 3] = 1
    return transform


def as_rigid(matrix: ArrayLike, what: str = "the pose") -> Floats:
    """A user's matrix or matrices as float64, refused unless rigid to within rounding."""
    try:
        transform = np.asarray(matrix, dtype=np.float64)
    except TypeError, ValueError:
        raise SonoguideError(f"{what} must be a 4 x 4 matrix of numbers") from None
    if transform.shape[-2:] != (4, 4):
        raise SonoguideError(f"{what} must be a 4 x 4 matrix, not of shape {transform.shape}")
    if not np.isfinite(transform).all():
        raise SonoguideError(f"{what} holds NaN or infinity")
    rotation = transform[..., :3, :3]
    if (
        np.abs(rotation.mT @ rotation - np.eye(3)).max(initial=0) > 1e-2
        or np.abs(transform[..., 3, :] - (0, 0, 0, 1)).max(initial=0) > 1e-6
        or (np.linalg.det(rotation) < 0).any()
    ):
        raise SonoguideError(f"{what} must be rigid: a rotation and a shift, with no scaling or mirroring")
    return transform


def invert(transform: Floats) -> Floats:
    """The inverse of rigid transforms."""
    back = transform[..., :3, :3].mT
    return rigid(back, -(back @ transform[..., :3, 3:])[..., 0])


def transform_points(transform: Floats, points: ArrayLike) -> Floats:
    """Points (..., P, 3) under transforms (..., 4, 4)."""
    return np.asarray(points) @ transform[..., :3, :3].mT + transform[..., None, :3, 3]


def scaled(poses: Floats, factor: ArrayLike) -> Floats:
    """The same planes in a head `factor` times as large."""
    return rigid(poses[..., :3, :3], poses[..., :3, 3] * np.asarray(factor)[..., None])


def cross_matrix(vector: Floats) -> Floats:
    """The matrices K with K @ b = vector x b."""
    matrix = np.zeros((*vector.shape, 3))
    matrix[..., (2, 0, 1), (1, 2, 0)] = vector
    return matrix - matrix.mT


def rotation_from_vector(turn_deg: ArrayLike) -> Floats:
    """Rotation matrices from rotation vectors, whose length is the angle in degrees."""
    turn = np.radians(np.asarray(turn_deg, dtype=np.float64))
    half_turns = np.linalg.norm(turn, axis=-1)[..., None, None] / np.pi
    cross = cross_matrix(turn)
    return np.eye(3) + np.sinc(half_turns) * cross + np.sinc(half_turns / 2) ** 2 / 2 * (cross @ cross)


def vector_from_rotation(rotation: Floats) -> Floats:
    """Rotation vectors in degrees, from 0 to 180 long."""
    trace = np.trace(rotation, axis1=-2, axis2=-1)
    # Four times the quaternion's outer product; its largest row is the best-conditioned copy of the quaternion.
    outer = np.empty((*trace.shape, 4, 4))
    outer[..., :3, :3] = rotation + rotation.mT + (1 - trace)[..., None, None] * np.eye(3)
    outer[..., 3, :3] = outer[..., :3, 3] = (rotation - rotation.mT)[..., (2, 0, 1), (1, 2, 0)]
    outer[..., 3, 3] = 1 + trace
    largest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(-1)
    quaternion = np.take_along_axis(outer, largest[..., None, None], axis=-2)[..., 0, :]
    axis, real = quaternion[..., :3], quaternion[..., 3:]
    length = np.linalg.norm(axis, axis=-1, keepdims=True)
    return axis * np.copysign(np.degrees(2 * np.arctan2(length, np.abs(real))) / np.maximum(length, 1e-30), real)


def move_from_vector(vector: ArrayLike) -> Floats:
    """Moves from (..., 6): a shift along u, v, n in mm, then a rotation vector about u, v, n in degrees."""
    vector = np.asarray(vector)
    return rigid(rotation_from_vector(vector[..., 3:]), vector[..., :3])


def turn_about_n(turn_deg: ArrayLike) -> Floats:
    """Moves that turn an image within its own plane."""
    return move_from_vector(np.multiply.outer(turn_deg, np.eye(6)[5]))


def vector_from_move(move: Floats) -> Floats:
    """The inverse of `move_from_vector`."""
    return np.concatenate([move[..., :3, 3], vector_from_rotation(move[..., :3, :3])], axis=-1)


def limit_length(vectors: Floats, longest: float) -> Floats:
    """Shorten vectors that are longer than `longest`, keeping their direction."""
    return vectors * (longest / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), longest))


def limit_step(vector: Floats) -> Floats:
    """Shorten move vectors (..., 6) to one step: at most 5 mm and 10 degrees."""
    return np.concatenate([limit_length(vector[..., :3], MAX_STEP_MM), limit_length(vector[..., 3:], MAX_STEP_DEG)], -1)


def standard_plane(name: str, size: float = 1.0) -> Floats:
    """The pose of `tv`, `tt` or `tc` in a head of this size."""
    if name not in STANDARD_PLANES:
        raise SonoguideError(f"unknown plane {name!r}; choose from {', '.join(STANDARD_PLANES)}")
    height_mm, pitch_deg = STANDARD_PLANES[name]
    u = np.array([0, -np.cos(np.radians(pitch_deg)), -np.sin(np.radians(pitch_deg))])
    v = np.array([1.0, 0, 0])
    return rigid(np.stack([u, v, np.cross(u, v)], axis=1), (0, 0, size * height_mm))


def twin(poses: Floats, where: Bools | bool = True) -> Floats:
    """The poses that give the same picture in the mirrored head. Slicing at the twin is slicing the mirrored scan."""
    return np.where(np.asarray(where)[..., None, None], poses * _TWIN_SIGNS, poses)


def facing_other_way(poses: Floats, where: Bools | bool = True) -> Floats:
    """The probe turned half round about its beam, which flips the picture left to right."""
    return np.where(np.asarray(where)[..., None, None], poses * (-1.0, 1, -1, 1), poses)


def geodesic_deg(a: Floats, b: Floats) -> Floats:
    """The angle of the rotation between two poses."""
    chord = np.linalg.norm(a[..., :3, :3] - b[..., :3, :3], axis=(-2, -1))
    return np.degrees(2 * np.arcsin(np.minimum(chord / 8**0.5, 1)))


def tilt_deg(a: Floats, b: Floats) -> Floats:
    """The angle between two planes, from 0 to 90."""
    return np.degrees(np.arccos(np.minimum(np.abs(np.vecdot(a[..., :3, 2], b[..., :3, 2])), 1)))


def nearer_twin(poses: Floats, reference: Floats) -> Floats:
    """Each pose or its twin, whichever is nearer to `reference` in angle."""
    return twin(poses, geodesic_deg(twin(poses), reference) < geodesic_deg(poses, reference))


def fit_rigid(source: Floats, target: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """`target_from_source` and the scale that best give target = scale * R @ source + shift, for points (..., P, 3)."""
    weights = np.ones(source.shape[-2]) if weights is None else weights
    share = (weights / weights.sum(-1, keepdims=True))[..., None]
    source_mean, target_mean = (share * source).sum(-2, keepdims=True), (share * target).sum(-2, keepdims=True)
    source, target = source - source_mean, target - target_mean
    left, spread, right = np.linalg.svd((share * target).mT @ source)
    handedness = np.sign(np.linalg.det(left @ right))
    left[..., 2] *= handedness[..., None]
    spread[..., 2] *= handedness
    rotation = left @ right
    scale = spread.sum(-1) / (share * source**2).sum((-2, -1))
    return rigid(rotation, (target_mean - scale[..., None, None] * source_mean @ rotation.mT)[..., 0, :]), scale


class LocatingErrors(NamedTuple):
    """How far estimated poses are from the true ones, or from their twins where those are nearer in angle."""

    centre_mm: Floats
    geodesic_deg: Floats
    offset_mm: Floats  # along the true normal
    tilt_deg: Floats


def locating_errors(found: Floats, true: Floats) -> LocatingErrors:
    found = nearer_twin(found, true)
    shift = found[..., :3, 3] - true[..., :3, 3]
    offset = np.abs(np.vecdot(shift, true[..., :3, 2]))
    return LocatingErrors(np.linalg.norm(shift, axis=-1), geodesic_deg(found, true), offset, tilt_deg(found, true))


class PlaneErrors(NamedTuple):
    """How far an image is from showing a target plane."""

    offset_mm: Floats  # from the target's centre to the image plane
    tilt_deg: Floats  # between the two planes
    framing_mm: Floats  # within the image, from its centre to the target's
    level_deg: Floats  # of the target's horizontal (the midline) from the image's, facing either way

    @property
    def on_target(self) -> Bools:
        """Whether an episode that stops here succeeds."""
        return np.all([error <= limit for error, limit in zip(self, PLANE_TOLERANCE, strict=True)], axis=0)

    @property
    def distance(self) -> Floats:
        """Offset and tilt in units of their tolerances, in quadrature. It ranks planes by nearness."""
        return np.hypot(self.offset_mm / PLANE_TOLERANCE[0], self.tilt_deg / PLANE_TOLERANCE[1])


PLANE_TOLERANCE = (2.0, 5.0, 10.0, 15.0)  # in the order of PlaneErrors


def plane_errors(poses: Floats, target: Floats) -> PlaneErrors:
    seen = invert(poses) @ target
    return PlaneErrors(
        offset_mm=np.abs(seen[..., 2, 3]),
        tilt_deg=tilt_deg(poses, target),
        framing_mm=np.hypot(seen[..., 0, 3], seen[..., 1, 3]),
        level_deg=np.degrees(np.arctan2(np.abs(seen[..., 1, 0]), np.abs(seen[..., 0, 0]))),
    )


def move_to_plane(poses: Floats, target: Floats) -> Floats:
    """The shortest move onto `target`, of the four poses that show it level: from either side, facing either way."""
    move = invert(poses) @ target
    signs = np.array([[1.0, 1, 1, 1], [-1, 1, -1, 1], [1, -1, -1, 1], [-1, -1, 1, 1]])
    traces = np.diagonal(move, axis1=-2, axis2=-1) @ signs.T
    return move * signs[traces.argmax(-1)][..., None, :]
