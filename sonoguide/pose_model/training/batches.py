"""The mixture of kinds of image that a network is trained on."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from sonoguide.geometry import Floats, Pixels, scaled
from sonoguide.imaging.datasets.masks import yeung_masks
from sonoguide.imaging.datasets.reader import SliceSet
from sonoguide.imaging.effects import Beam, apply_beam
from sonoguide.pose_model.network import SIDE, Batch
from sonoguide.pose_model.search import towards_head_mm
from sonoguide.pose_model.training.appearance import clutter, cover, develop
from sonoguide.pose_model.training.heads import KNOTS, Heads, Variety, knot_points, ramp, skull_radius
from sonoguide.pose_model.training.pictures import PlacedPictures
from sonoguide.pose_model.training.views import draw_views, scales_and_shifts, shows_brain
from sonoguide.scans.scan import Scan

_MANGLED_SHARE = 0.02  # bent until no longer a brain: tissue that stands in for other anatomy
_STORED_SHARE = 0.5  # of slices, when data sets are given beside scans or phantoms
_PICTURE_SHARE = 0.1
_BACKDROP_SHARE = 0.2
_CLUTTER_SHARE = 0.02
_BEAM_SHARE = 0.3
_COVERED_SHARE = 0.15


class BatchMaker:
    """Batches of slices through ever new heads, with real pictures and clutter among them."""

    def __init__(
        self,
        real: Sequence[Scan],
        phantoms: Sequence[Scan],
        phantom_share: float,
        variety: Variety,
        stored: Sequence[SliceSet] = (),
        sampling: str = "mixed",
        device: torch.device | None = None,
    ) -> None:
        self.sampling = sampling
        self.stored, self.stored_share = stored, (_STORED_SHARE if real or phantoms else 1.0) * bool(stored)
        chances = [(1 - phantom_share) / len(real) for _ in real] + [phantom_share / len(phantoms) for _ in phantoms]
        self.heads = Heads([*real, *phantoms], np.array(chances), variety, device) if chances else None
        self.scanner = variety.scanner
        self.vigour = 1.0  # scales the bending and the changes of scanner
        self.pictures: PlacedPictures | None = None

    def batch(self, rng: np.random.Generator, count: int) -> Batch:
        pictures = 0 if self.pictures is None else round(count * _PICTURE_SHARE)
        junk = rng.binomial(count - pictures - 1, _CLUTTER_SHARE)
        stored = round((count - pictures - junk) * self.stored_share)
        parts = [self._stored(rng, stored)] if stored else []
        if self.heads is not None:
            parts.append(self._slices(rng, self.heads, count - pictures - junk - stored))
        if self.pictures is not None and pictures:
            parts.append(self._pictures(rng, self.pictures, pictures))
        if junk:
            parts.append(self._clutter(rng, junk))
        batch = Batch.join(parts)
        for index in np.flatnonzero(rng.random(count) < _COVERED_SHARE):
            cover(rng, batch.images[index])
        blank = batch.images.max(axis=(1, 2)) == 0
        batch.is_brain[blank] = batch.pose_weight[blank] = 0
        return batch

    def sets(self, rng: np.random.Generator, count: int, set_size: int) -> Batch:
        """Slices alone, in runs of `set_size` from one head each."""
        assert self.heads is not None
        return self._slices(rng, self.heads, count, set_size)

    def _slices(self, rng: np.random.Generator, heads: Heads, count: int, set_size: int = 1) -> Batch:
        poses, scale = draw_views(rng, count, self.sampling)
        points = knot_points(poses, scale)
        mangled = (rng.random(count // set_size) < _MANGLED_SHARE).repeat(set_size)
        warp = np.where(mangled, rng.uniform(10, 20, count), self.vigour * rng.uniform(0.3, 1.3, count))
        backed = (rng.random(count) < _BACKDROP_SHARE) & (self.pictures is not None)
        layers, weights = heads.layers(rng, points, warp, backed, set_size)
        if self.pictures is not None and backed.any():
            # A clinic's surroundings about a slice, so that they do not come to mean "a standard plane".
            layers[backed, 1], behind, white = self.pictures.crops(rng, scale[backed], -towards_head_mm(poses[backed]))
            clear = np.minimum(skull_radius(points[backed]), skull_radius(knot_points(behind, scale[backed])) - 0.1)
            share = ramp(clear, 1.05, 1.2).reshape(-1, KNOTS, KNOTS)
            weights[backed, 0] *= 1 - share
            weights[backed, 1] = share / white[:, None, None]
        images = develop(rng, layers, weights, self.vigour * self.scanner)
        beamed = np.flatnonzero((rng.random(count) < _BEAM_SHARE) & ~backed)
        images[beamed] = apply_beam(images[beamed], Beam.random(rng, len(beamed)), scale[beamed], rng)
        if self.sampling == "yeung":
            images *= yeung_masks(poses, SIDE, scale, rng=rng)
        is_brain = np.where(mangled, 0, shows_brain(poses, scale))
        return Batch(images, poses, scale, is_brain, np.nan_to_num(is_brain, nan=0.3))

    def _stored(self, rng: np.random.Generator, count: int) -> Batch:
        lengths = np.array([len(slices) for slices in self.stored])
        read = self.stored[rng.choice(len(lengths), p=lengths / lengths.sum())].random_batch(count, rng)
        images = np.array([cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for image in read.images])
        poses = scaled(read.poses, 1 / read.size)
        scale = read.mm_per_pixel / read.size * read.images.shape[-1] / SIDE
        is_brain, white = shows_brain(poses, scale), np.maximum(images.max(axis=(1, 2)), 1)
        return Batch(self._developed(rng, images, white), poses, scale, is_brain, np.nan_to_num(is_brain, nan=0.3))

    def _pictures(self, rng: np.random.Generator, pictures: PlacedPictures, count: int) -> Batch:
        scale, shift_mm = scales_and_shifts(rng, count, overview_share=0.25)
        away = rng.random(count) < 0.08
        scale[away], shift_mm[away] = rng.uniform(0.3, 0.6), rng.choice((-1, 1), (away.sum(), 1)) * (70, 0)
        images, poses, white = pictures.crops(rng, scale, shift_mm)
        is_brain = shows_brain(poses, scale)
        return Batch(self._developed(rng, images, white), poses, scale, is_brain, np.nan_to_num(is_brain) * 0.7)

    def _clutter(self, rng: np.random.Generator, count: int) -> Batch:
        images = clutter(rng, count)
        images = np.where(rng.random((count, 1, 1)) < 0.5, images, self._developed(rng, images, np.full(count, 255)))
        return Batch(images, np.tile(np.eye(4), (count, 1, 1)), np.ones(count), np.zeros(count), np.zeros(count))

    def _developed(self, rng: np.random.Generator, images: Pixels, white: Floats) -> Pixels:
        weights = np.zeros((len(images), 2, KNOTS, KNOTS))
        weights[:, 0] = 1 / white[:, None, None]
        return develop(rng, np.stack([images, images], axis=1), weights, self.vigour * self.scanner)
