"""Finding the head frame and size in a volume, by locating many slices of it and fitting one transform.

Slices of every direction and scale are thrown at the volume, and each votes for where the head is, once for each
twin. Votes for the wrong twin scatter, since they depend on the slice. The best-supported heads are sliced again,
now centred and to scale, and the winner is refined by least squares until it reproduces itself.
Last, the brain's own symmetry settles the midline.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from sonoguide.files import SonoguideError
from sonoguide.geometry import (
    SKULL_CENTRE_MM,
    SKULL_RADII_MM,
    Floats,
    Pixels,
    fit_rigid,
    invert,
    rigid,
    scaled,
    transform_points,
    twin,
)
from sonoguide.imaging.pose_ranges import sample_poses
from sonoguide.pose_model.align_midline import onto_midline
from sonoguide.pose_model.network import SIDE, USUAL_SCALE, Prediction
from sonoguide.scans.scan import Scan
from sonoguide.scans.volumes import Volume

_SEARCH_VIEWS = 3072
_SEARCH_VOTERS = 512  # the surest of them
_SEARCH_WIDTHS = (0.25, 1.2)  # of a view, in lengths of the volume's content
_CANDIDATES = 4
_CANDIDATE_VIEWS = 192
_REFINING_VIEWS = (256, 256, 512, 768)
_VOTE_DEG, _VOTE_MM, _VOTE_LOG_SIZE = 20.0, 10.0, 0.2  # votes this close support each other
_FITTING_STEPS = 10
_ACROSS_WEIGHT = 0.1  # of a miss out of a view's plane, which is about three times one within it
_AGREEING_MM = 6.0
_LEAST_AGREEMENT = 0.3
_USUAL_VOXEL_MM = 0.55  # for a head of size 1: finer speckle than the network has seen is averaged away
_SEARCH_VOXELS = 256  # along the content

_POINTS_PX = 26.0 * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])


class Predictor(Protocol):
    """The part of `PoseModel` that aligning needs."""

    def predict(self, images: Pixels) -> Prediction: ...


class Head(NamedTuple):
    """One head, or several along a leading axis."""

    world_from_head: Floats
    size: Floats


class Alignment(NamedTuple):
    world_from_head: Floats
    size: float
    agreement: float  # the share of slices that the network places where this frame says they are
    inside: float  # the share of the skull's ellipsoid that lies within the volume


class NoHeadError(SonoguideError):
    """The slices of a volume do not agree on any head."""


class _Views(NamedTuple):
    world_from_image: Floats
    mm_per_pixel: Floats
    found: Prediction


def align(volume: Volume, model: Predictor, seed: int = 0) -> Alignment:
    """Where the fetal head is in a volume, at any orientation, place and scale."""
    rng, slicer = np.random.default_rng(seed), _Slicer(volume, model)
    content = _content_points(volume, rng)
    length_mm = _length_mm(content)
    views = slicer.look(
        rigid(Rotation.random(_SEARCH_VIEWS, rng).as_matrix(), _towards_middle(content, rng)),
        np.geomspace(*_SEARCH_WIDTHS, _SEARCH_VIEWS) * length_mm / SIDE,
        voxel_mm=length_mm / _SEARCH_VOXELS,
    )
    candidates = []
    for head, _ in _consensus(views, _CANDIDATES):
        candidates += _consensus(slicer.look_at(head, _CANDIDATE_VIEWS, rng, length_mm / _SEARCH_VOXELS), 1)
    head, _ = max(candidates, key=lambda candidate: candidate[1])
    voxel_mm = _USUAL_VOXEL_MM * float(head.size)
    for count in _REFINING_VIEWS:
        head, agreement = _refined(head, slicer.look_at(head, count, rng, voxel_mm))
    if agreement < _LEAST_AGREEMENT:
        raise NoHeadError(f"only {agreement:.0%} of its slices agree on one")
    head = head._replace(world_from_head=onto_midline(slicer.scan(voxel_mm), head.world_from_head, float(head.size)))
    return Alignment(head.world_from_head, float(head.size), agreement, _share_inside(volume, head, rng))


class _Slicer:
    """Slices a volume at poses in its world, and locates them."""

    def __init__(self, volume: Volume, model: Predictor) -> None:
        self.volume, self.model = volume, model
        self.scans: dict[tuple[int, ...], Scan] = {}

    def scan(self, voxel_mm: float) -> Scan:
        """The volume, with voxels averaged up to about this size, as a scan whose head frame is the world's."""
        most = np.array(self.volume.voxels.shape) // 2
        factors = tuple(np.clip(np.rint(voxel_mm / self.volume.voxel_mm - 0.2), 1, most).astype(int).tolist())
        if factors not in self.scans:
            self.scans[factors] = Scan(*_averaged(self.volume, factors))
        return self.scans[factors]

    def look(self, world_from_image: Floats, mm_per_pixel: Floats, voxel_mm: float) -> _Views:
        scan = self.scan(voxel_mm)
        maps = scan.voxel_from_pixel(world_from_image, SIDE, 1.0)
        maps[..., 2] += maps[..., :2].sum(axis=-1) * (1 - mm_per_pixel[:, None]) * (SIDE - 1) / 2
        maps[..., :2] *= mm_per_pixel[:, None, None]
        return _Views(world_from_image, mm_per_pixel, self.model.predict(scan.packed.slice(maps, SIDE, SIDE)))

    def look_at(self, head: Head, count: int, rng: np.random.Generator, voxel_mm: float) -> _Views:
        """Views through the head in all directions. One direction's error in tilt is another's in-plane turn,
        which the network judges far better."""
        poses = sample_poses("sphere", count, rng)
        poses[:, :3, 3] = 0.7 * poses[:, :3, 3] + SKULL_CENTRE_MM
        return self.look(
            head.world_from_head @ scaled(poses, head.size), np.full(count, USUAL_SCALE * head.size), voxel_mm
        )


def _averaged(volume: Volume, factors: tuple[int, ...]) -> Volume:
    """The volume with each block of voxels replaced by its mean."""
    voxels = volume.voxels
    for axis in np.argsort(voxels.strides)[::-1]:  # the axis that is slowest to stride along meets the least data
        if (factor := factors[axis]) > 1:
            along = np.moveaxis(voxels, axis, 0)
            whole = len(along) // factor * factor
            total = along[:whole:factor].astype(np.min_scalar_type(256 * factor))
            for start in range(1, factor):
                total += along[start:whole:factor]
            total += factor // 2
            total //= factor
            voxels = np.moveaxis(total.astype(np.uint8), 0, axis)
    return Volume(voxels, volume.world_from_voxel @ rigid(np.diag(factors), (np.array(factors) - 1) / 2))


def _content_points(volume: Volume, rng: np.random.Generator) -> Floats:
    """World points scattered over what was scanned, leaving out the black around it."""
    indices = rng.integers(volume.voxels.shape, size=(1 << 17, 3))
    greys = volume.voxels[tuple(indices.T)]
    lit = indices[greys > greys.min() + 0.1 * (np.quantile(greys, 0.999) - greys.min())]
    if len(lit) < 16:
        raise NoHeadError("it is blank")
    return transform_points(volume.world_from_voxel, lit)


def _length_mm(points: Floats) -> float:
    """The diameter of a ball that holds nearly all the points."""
    return 2 * float(np.quantile(np.linalg.norm(points - points.mean(axis=0), axis=1), 0.95))


def _towards_middle(points: Floats, rng: np.random.Generator) -> Floats:
    """Centres for the search: wide views gather in the middle, and narrow ones roam."""
    roaming = np.linspace(0.8, 0.25, _SEARCH_VIEWS)[:, None]
    return roaming * rng.choice(points, _SEARCH_VIEWS) + (1 - roaming) * points.mean(axis=0)


def _trust(found: Prediction) -> Floats:
    return 0.5 * (1 + np.tanh(found.brain_logit / 2)) / (1 + (found.sigma_deg / _VOTE_DEG) ** 2)


def _consensus(views: _Views, count: int) -> list[tuple[Head, float]]:
    """The heads on which the most views agree, each with its support, best first."""
    trust = _trust(views.found)
    voters = np.argsort(-trust)[:_SEARCH_VOTERS]
    sizes = np.tile(views.mm_per_pixel[voters] / views.found.scale[voters], 2)
    poses = scaled(np.concatenate([views.found.poses[voters], twin(views.found.poses[voters])]), sizes)
    votes = np.tile(views.world_from_image[voters], (2, 1, 1)) @ invert(poses)
    trust = np.tile(trust[voters], 2) + 1e-9

    turns, centres = votes[:, :3, :3].reshape(-1, 9), votes[:, :3, 3]
    apart = (3 - turns @ turns.T) / np.radians(_VOTE_DEG) ** 2  # about the squared angle
    apart += cdist(centres, centres, "sqeuclidean") / (np.outer(sizes, sizes) * _VOTE_MM**2)
    apart += (np.subtract.outer(np.log(sizes), np.log(sizes)) / _VOTE_LOG_SIZE) ** 2
    nearness = np.exp(-np.minimum(apart, 100) / 2)

    heads = []
    for _ in range(count):
        weights = nearness[(nearness @ trust).argmax()] * trust
        rotation = Rotation.from_matrix(votes[:, :3, :3]).mean(weights).as_matrix()
        centre, size = np.average(centres, 0, weights), np.exp(np.average(np.log(sizes), 0, weights))
        heads.append((Head(rigid(rotation, centre), size), float(weights.sum())))
        trust = trust * (1 - (weights / trust) ** 0.25) + 1e-9
    return heads


def _refined(head: Head, views: _Views) -> tuple[Head, float]:
    """A better head, and the share of views that agree with it."""
    found = views.found
    in_world = transform_points(views.world_from_image, _POINTS_PX * views.mm_per_pixel[:, None, None])
    in_head = transform_points(found.poses, _POINTS_PX * found.scale[:, None, None])
    twins = np.stack([in_head, in_head * (-1, 1, 1)])
    trust = _trust(found) + 1e-9
    log_sizes = np.repeat(np.log(views.mm_per_pixel / found.scale), len(_POINTS_PX))
    for _ in range(_FITTING_STEPS):
        expected = transform_points(invert(head.world_from_head), in_world) / head.size
        misses_mm = np.linalg.norm(twins - expected, axis=-1).mean(axis=-1)
        in_head, miss_mm = twins[misses_mm.argmin(axis=0), np.arange(len(trust))], misses_mm.min(axis=0)
        weights = np.repeat(trust / (1 + (miss_mm / _AGREEING_MM) ** 2) ** 2, len(_POINTS_PX))
        # Forgiving most of each miss along the view's normal, again and again, fits with a lower weight on that part.
        normals = (views.world_from_image[:, :3, 2] @ head.world_from_head[:3, :3])[:, None]
        in_head -= (1 - _ACROSS_WEIGHT) * np.vecdot(in_head - expected, normals)[..., None] * normals
        world_from_head, _ = fit_rigid(in_head.reshape(-1, 3), in_world.reshape(-1, 3), weights)
        # The fit's own scale would run high, since an error in tilt foreshortens a view.
        head = Head(world_from_head, np.exp(np.average(log_sizes, weights=weights)))
    agreement = np.mean((miss_mm < _AGREEING_MM) & (found.brain_logit > 0))
    return head, float(agreement)


def _share_inside(volume: Volume, head: Head, rng: np.random.Generator) -> float:
    cube = rng.uniform(-1, 1, (4096, 3))
    in_head = (cube[np.linalg.norm(cube, axis=1) <= 1] * SKULL_RADII_MM + SKULL_CENTRE_MM) * head.size
    indices = transform_points(np.linalg.solve(volume.world_from_voxel, head.world_from_head), in_head)
    return float(((indices >= -0.5) & (indices <= np.array(volume.voxels.shape) - 0.5)).all(axis=1).mean())
