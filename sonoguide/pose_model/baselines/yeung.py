"""Yeung et al. 2021: images of one head are compared in pairs, and each is placed by three anchor points."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from sonoguide.geometry import Floats, fit_rigid
from sonoguide.pose_model.baselines.regression import Regression
from sonoguide.pose_model.network import SIDE, standardise
from sonoguide.pose_model.trunk import COARSE_WIDTH, Fold, coarse_layers, fine_layers

_ANCHORS_PX = np.array([(0, 0, 0), (1, 1, 0), (-1, 1, 0)]) * (SIDE - 1) / 2  # centre, bottom right, bottom left
_UNIT_MM = 32.0
_FEATURES = 512
_VGG_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width and convolutions


class YeungNet(Regression):
    """Each run of `set_size` images is one set, in which order does not matter; the last may be shorter.

    This form has the default network's convolutions in place of the paper's VGG-16.
    """

    name = "yeung"
    usual_rate = 1e-3
    training_set_sizes = (1, 2, 4, 8, 16, 32)

    def __init__(self) -> None:
        super().__init__()
        self.set_size = 32
        self.backbone, width = self._backbone()
        self.embed = nn.Sequential(nn.Flatten(), nn.Linear(width * (SIDE // 32) ** 2, _FEATURES), nn.ReLU())
        # One layer on the two vectors joined is the sum of one layer on each, which spares N^2 products.
        self.compare_own, self.compare_other = nn.Linear(_FEATURES, _FEATURES), nn.Linear(_FEATURES, _FEATURES, False)
        self._make_attention()
        self.anchors = nn.Linear(_FEATURES, 9)

    def _backbone(self) -> tuple[nn.Module, int]:
        return nn.Sequential(Fold(), fine_layers(last_kernel=3), coarse_layers()), COARSE_WIDTH

    def _make_attention(self) -> None:
        self.query, self.key = nn.Linear(_FEATURES, 256), nn.Linear(_FEATURES, 256)

    def features(self, images: Tensor) -> Tensor:
        return self.embed(self.backbone(standardise(images)[:, None]))

    def attention(self, features: Tensor) -> Tensor:
        """How much each image of a set draws on each other one. Positive embeddings keep each row's sum from 0."""
        return softplus(self.query(features)) @ softplus(self.key(features)).mT

    def forward(self, images: Tensor) -> Tensor:
        features, whole = self.features(images), len(images) // self.set_size
        sets, rest = features[: whole * self.set_size], features[whole * self.set_size :]
        summaries = [self._summarise(sets.view(whole, self.set_size, _FEATURES)), self._summarise(rest[None])]
        return self.anchors(torch.cat(summaries)).float()

    def _summarise(self, sets: Tensor) -> Tensor:
        """For each image of sets (S, N, features), the weighted mean of its comparisons."""
        compared = (self.compare_own(sets)[:, :, None] + self.compare_other(sets)[:, None]).relu()
        attention = self.attention(sets)
        return ((attention / attention.sum(-1, keepdim=True))[:, :, None] @ compared).flatten(0, 2)

    def poses_and_scale(self, outputs: Tensor) -> tuple[Floats, Floats]:
        return fit_rigid(_ANCHORS_PX, _UNIT_MM * outputs.numpy(force=True).reshape(-1, 3, 3).astype(np.float64))

    def misfit(self, outputs: Tensor, poses: Tensor, scale: Tensor) -> Tensor:
        anchors_mm = poses.new_tensor(_ANCHORS_PX) * scale[:, None, None] @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        return (outputs - anchors_mm.flatten(1) / _UNIT_MM).square().mean(1)


class YeungNetWithoutAttention(YeungNet):
    name = "yeung-no-attention"

    def _make_attention(self) -> None:
        pass

    def attention(self, features: Tensor) -> Tensor:
        return features.new_ones(*features.shape[:-1], features.shape[-2])


class YeungVggNet(YeungNet):
    name = "yeung-vgg"
    usual_rate = 1e-4

    def _backbone(self) -> tuple[nn.Module, int]:
        layers: list[nn.Module] = []
        inputs = 1
        for width, convolutions in _VGG_STAGES:
            for _ in range(convolutions):
                layers += [nn.Conv2d(inputs, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]
                inputs = width
            layers.append(nn.MaxPool2d(2))
        return nn.Sequential(*layers), inputs
