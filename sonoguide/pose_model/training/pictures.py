"""Training images from real 2D pictures, whose labels name a plane but not a whole pose.

The model in training supplies the rest: which way the head faces and, where no ellipse was drawn, its place and size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sonoguide.geometry import Floats, Pixels, move_from_vector, standard_plane, turn_about_n
from sonoguide.pose_model.labelled_pictures import LabelledPicture
from sonoguide.pose_model.model import PoseModel
from sonoguide.pose_model.search import resample, shrunk, towards_head_mm
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.knots import KNOTS_PX, smooth_field
from sonoguide.pose_model.training.volumes import volumes_on

_REFERENCE_CIRCUMFERENCE_MM = 210.0
_STORED_SCALE = 0.62
_STORED_SIDE = 384  # about the middle of the head
_BEND_MM = 0.8
_USUAL_TURN_DEG, _ANY_TURN_SHARE = 16.0, 0.3
_DIMMED_SHARE, _MOST_GAMMA = 0.3, 2.2  # some scanners show little but the skull
# Held to the exact plane, a network learns to put whatever looks like a clinic's picture on TT.
_NAMED_SLACK_MM, _ASSUMED_SLACK_MM = 1.0, 4.0  # circumferences are measured on TV and TT alike


class Crops(NamedTuple):
    images: Tensor  # white is 1
    poses: Floats
    slack_mm: Floats


class PlacedPictures:
    """Pictures with the head's place in each, ready to be cropped at any pose within their plane."""

    def __init__(self, pictures: Sequence[LabelledPicture], model: PoseModel) -> None:
        centres_px, self.back_deg, scales = _place(pictures, model)
        copies = list(map(_stored, (picture.pixels for picture in pictures), centres_px, scales, strict=True))
        self.white = np.array([np.percentile(copy[copy > 0], 99.7) if copy.any() else 1 for copy in copies])
        self.stack = volumes_on(model.device, [np.pad(copies, 1)])  # one picture to each plane of a volume
        planes = np.array([standard_plane(picture.plane) for picture in pictures])
        self.planes = planes @ move_from_vector(np.pad(towards_head_mm(planes), ((0, 0), (0, 4))))
        self.slack_mm = np.where([picture.plane_named for picture in pictures], _NAMED_SLACK_MM, _ASSUMED_SLACK_MM)
        names = [(picture.plane, picture.ellipse is None) for picture in pictures]
        # Rare kinds are drawn more often, so that the commonest plane does not become the answer to every picture.
        self.chances = np.array([1 / names.count(name) for name in names])
        self.chances /= self.chances.sum()

    def crops(self, dice: Dice, scale: Floats, shift_mm: Floats) -> Crops:
        """Random pictures, turned, flipped, dimmed and centred `shift_mm` from the head."""
        rng, count = dice.host, len(scale)
        chosen = rng.choice(len(self.chances), count, p=self.chances)
        turn_deg = rng.normal(0, _USUAL_TURN_DEG, count)
        turn_deg += (rng.random(count) < _ANY_TURN_SHARE) * rng.uniform(0, 360, count)
        flips = np.where(rng.random((count, 2)) < (0.5, 0.25), -1.0, 1.0)
        picture_from_image = turn_about_n(turn_deg)
        picture_from_image[:, :, :3] *= np.c_[flips, flips.prod(axis=1)][:, None]
        picture_from_image[:, :2, 3] = (picture_from_image[:, :2, :2] @ shift_mm[..., None])[..., 0]
        poses = self.planes[chosen] @ turn_about_n(-self.back_deg[chosen]) @ picture_from_image
        stretched = (np.eye(2) + rng.normal(0, 0.025, (count, 2, 2))) @ picture_from_image[:, :2]
        points_mm = dice.tensor(stretched[..., :2] * scale[:, None, None]) @ dice.tensor(KNOTS_PX)
        points_mm += dice.tensor(stretched[..., 3:]) + _BEND_MM * smooth_field(dice, points_mm, 2, 40)
        knots = torch.cat([points_mm, points_mm[:, :1]], dim=1) / _STORED_SCALE + (_STORED_SIDE + 1) / 2
        knots[:, 0] = dice.tensor(chosen[:, None] + 1)
        gamma = np.where(rng.random(count) < _DIMMED_SHARE, rng.uniform(1, _MOST_GAMMA, count), 1)
        white = dice.tensor(self.white[chosen, None, None])
        images = (self.stack.slice_bent(np.zeros(count, int), knots) / white).pow_(dice.tensor(gamma[:, None, None]))
        return Crops(images, poses, self.slack_mm[chosen])


def _stored(pixels: Pixels, centre_px: Floats, scale: float) -> Pixels:
    step_px = _STORED_SCALE / scale
    return resample(shrunk(pixels, 1 / step_px), pixels.shape, centre_px, step_px, _STORED_SIDE)


def _place(pictures: Sequence[LabelledPicture], model: PoseModel) -> tuple[Floats, Floats, Floats]:
    """Each head's centre in pixels, the direction of its back in degrees, and its picture's scale."""
    found = [model.search(picture.pixels[None]) for picture in pictures]
    poses, told_scales = np.array([each.poses[0] for each in found]), np.array([each.scale[0] for each in found])
    centres_px = towards_head_mm(poses) / told_scales[:, None]
    back_deg = np.degrees(np.arctan2(-poses[:, 1, 1], -poses[:, 1, 0]))
    drawn_scales = np.full(len(pictures), np.nan)
    for n, picture in enumerate(pictures):
        if ellipse := picture.ellipse:
            backwards = np.cos(np.radians(back_deg[n] - ellipse.angle_deg)) < 0
            centres_px[n], back_deg[n] = ellipse.centre_px, ellipse.angle_deg + 180 * backwards
            drawn_scales[n] = _REFERENCE_CIRCUMFERENCE_MM / ellipse.perimeter_px
    # Pictures without an ellipse would teach the model its own bias in scale, which those with one reveal.
    drawn = np.isfinite(drawn_scales)
    bias = np.median((told_scales / drawn_scales)[drawn]) if drawn.any() else 1
    return centres_px, back_deg, np.where(drawn, drawn_scales, told_scales / bias)
