"""The mixture of kinds of image that a network is trained on."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from sonoguide.geometry import Floats, scaled
from sonoguide.imaging.datasets.masks import yeung_masks
from sonoguide.imaging.datasets.reader import SliceSet
from sonoguide.imaging.effects import Beam, apply_beam
from sonoguide.pose_model.network import SIDE, Batch
from sonoguide.pose_model.search import towards_head_mm
from sonoguide.pose_model.training.appearance import develop
from sonoguide.pose_model.training.clutter import clutter, covered
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.heads import Heads, Variety, skull_radius
from sonoguide.pose_model.training.knots import KNOTS, knot_points, ramp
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
        device: torch.device,
        stored: Sequence[SliceSet] = (),
        sampling: str = "mixed",
    ) -> None:
        self.sampling = sampling
        self.stored, self.stored_share = stored, (_STORED_SHARE if real or phantoms else 1.0) * bool(stored)
        chances = [(1 - phantom_share) / len(real) for _ in real] + [phantom_share / len(phantoms) for _ in phantoms]
        self.heads = Heads([*real, *phantoms], np.array(chances), variety, device) if chances else None
        self.variety = variety
        self.vigour = 1.0  # scales the bending and the changes of scanner
        self.pictures: PlacedPictures | None = None

    def batch(self, dice: Dice, count: int) -> Batch:
        pictures = 0 if self.pictures is None else round(count * _PICTURE_SHARE)
        junk = dice.host.binomial(count - pictures - 1, _CLUTTER_SHARE)
        stored = round((count - pictures - junk) * self.stored_share)
        parts = [self._stored(dice, stored)] if stored else []
        if self.heads is not None:
            parts.append(self._slices(dice, self.heads, count - pictures - junk - stored))
        if self.pictures is not None and pictures:
            parts.append(self._pictures(dice, self.pictures, pictures))
        if junk:
            parts.append(self._clutter(dice, junk))
        batch = Batch.join(parts)
        chosen = dice.tensor(np.flatnonzero(dice.host.random(count) < _COVERED_SHARE))
        batch.images[chosen] = covered(dice, batch.images[chosen])
        blank = batch.images.amax((1, 2)).numpy(force=True) == 0
        batch.is_brain[blank] = batch.pose_weight[blank] = 0
        return batch

    def sets(self, dice: Dice, count: int, set_size: int) -> Batch:
        """Slices alone, in runs of `set_size` from one head each."""
        assert self.heads is not None
        return self._slices(dice, self.heads, count, set_size)

    def _slices(self, dice: Dice, heads: Heads, count: int, set_size: int = 1) -> Batch:
        rng = dice.host
        poses, scale = draw_views(rng, count, self.sampling)
        points = knot_points(poses, scale, dice.device)
        mangled = (rng.random(count // set_size) < _MANGLED_SHARE).repeat(set_size)
        warp = np.where(mangled, rng.uniform(10, 20, count), self.vigour * rng.uniform(0.3, 1.3, count))
        backed = (rng.random(count) < _BACKDROP_SHARE) & (self.pictures is not None)
        layers, weights = heads.layers(dice, points, warp, backed, set_size)
        if self.pictures is not None and backed.any():
            # A clinic's surroundings about a slice, so that they do not come to mean "a standard plane".
            chosen = dice.tensor(np.flatnonzero(backed))
            behind = self.pictures.crops(dice, scale[backed], -towards_head_mm(poses[backed]))
            layers[chosen, 1] = behind.images
            their_radius = skull_radius(knot_points(behind.poses, scale[backed], dice.device))
            share = ramp(torch.minimum(skull_radius(points[chosen]), their_radius - 0.1), 1.05, 1.2)
            weights[chosen, 0] *= 1 - share
            weights[chosen, 1] = share
        images = develop(dice, layers, weights, self.variety, self.vigour)
        beamed = np.flatnonzero((rng.random(count) < _BEAM_SHARE) & ~backed)
        chosen, beam = dice.tensor(beamed), Beam.random(rng, len(beamed))
        images[chosen] = dice.tensor(apply_beam(images[chosen].numpy(force=True), beam, scale[beamed], rng))
        if self.sampling == "yeung":
            images *= dice.tensor(yeung_masks(poses, SIDE, scale, rng=rng))
        return _exactly_placed(images, poses, scale, np.where(mangled, 0, shows_brain(poses, scale)))

    def _stored(self, dice: Dice, count: int) -> Batch:
        lengths = np.array([len(slices) for slices in self.stored])
        read = self.stored[dice.host.choice(len(lengths), p=lengths / lengths.sum())].random_batch(count, dice.host)
        resized = np.array([cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for image in read.images])
        poses = scaled(read.poses, 1 / read.size)
        scale = read.mm_per_pixel / read.size * read.images.shape[-1] / SIDE
        images = self._developed(dice, dice.tensor(resized), np.maximum(resized.max(axis=(1, 2)), 1))
        return _exactly_placed(images, poses, scale, shows_brain(poses, scale))

    def _pictures(self, dice: Dice, pictures: PlacedPictures, count: int) -> Batch:
        rng = dice.host
        scale, shift_mm = scales_and_shifts(rng, count, overview_share=0.25)
        away = rng.random(count) < 0.08
        scale[away], shift_mm[away] = rng.uniform(0.3, 0.6), rng.choice((-1, 1), (away.sum(), 1)) * (70, 0)
        crops = pictures.crops(dice, scale, shift_mm)
        images, is_brain = self._developed(dice, crops.images, np.ones(count)), shows_brain(crops.poses, scale)
        return Batch(images, crops.poses, scale, is_brain, np.nan_to_num(is_brain) * 0.7, crops.slack_mm)

    def _clutter(self, dice: Dice, count: int) -> Batch:
        images = clutter(dice, count)
        plain = dice.tensor(dice.host.random((count, 1, 1)) < 0.5)
        images = torch.where(plain, images, self._developed(dice, images, np.full(count, 255)))
        return Batch(images, np.tile(np.eye(4), (count, 1, 1)), np.ones(count), *np.zeros((3, count)))

    def _developed(self, dice: Dice, images: Tensor, white: Floats) -> Tensor:
        weights = dice.tensor(1 / white[:, None, None]).expand(-1, 1, KNOTS**2)
        return develop(dice, images[:, None], weights, self.variety, self.vigour)


def _exactly_placed(images: Tensor, poses: Floats, scale: Floats, is_brain: Floats) -> Batch:
    return Batch(images, poses, scale, is_brain, np.nan_to_num(is_brain, nan=0.3), np.zeros(len(poses)))
