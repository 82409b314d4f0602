"""The default network: it tells where in the head each part of the image lies, and a plane is fitted to that.

The image is cut into 8 x 8 cells. For each, the network gives |x|, y and z, each with its own uncertainty. These
are the same for a pose and its twin, so the network never has to choose between the two.
"""

import copy
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, locating_errors
from sonoguide.pose_model.integer_conv import IntegerConv, round_weights
from sonoguide.pose_model.network import COVERAGE, SIDE, Batch, PoseNetwork, Prediction, standardise, to_device
from sonoguide.pose_model.plane_fit import fit_planes
from sonoguide.pose_model.trunk import COARSE_WIDTH, FINE_WIDTH, Conv, Fold, coarse_layers, conv, fine_layers

_GRID = 8
_CELL_OUTPUTS = _GRID**2 * 6
_FITTED_IN_TRAINING = 128  # images of a batch that teach the sigmas, since planes are fitted on the CPU
UNIT_MM = 16.0
LOG_SPREAD_LIMITS, LOG_SIGMA_LIMITS = (-4, 6), (-3, 5)
UNSEEN_DOUBT = 1.17  # errors on a scan left out of training, over what the network learns to expect
# In doubt the cells' answers draw together, so the fitted scale is too small. Measured on augmented slices.
SHRINK_PER_DEG, MOST_SHRINK = 0.002, 0.3

_STEPS_PX = (np.arange(_GRID) - (_GRID - 1) / 2) * (SIDE / _GRID)
CELLS_PX = np.stack([*np.meshgrid(_STEPS_PX, _STEPS_PX), np.zeros((_GRID, _GRID))], axis=-1).reshape(-1, 3)


class CoordinateNet(PoseNetwork):
    name = "coordinates"
    usual_rate = 0.007
    one_view = False

    def __init__(self) -> None:
        super().__init__()
        self.fold, self.fine, self.coarse = Fold(), fine_layers(last_kernel=1), coarse_layers()
        self.up = conv(COARSE_WIDTH, 4 * FINE_WIDTH, 1, gain=0.5)
        self.place = nn.Parameter(torch.zeros(_GRID, _GRID, FINE_WIDTH))
        self.merge = conv(FINE_WIDTH, FINE_WIDTH, 1, relu=True)
        self.cells_head = nn.Linear(FINE_WIDTH, 6)
        self.summary = nn.Sequential(nn.Linear(COARSE_WIDTH + FINE_WIDTH, 64), nn.ReLU(inplace=True))
        self.summary_head = nn.Linear(64, 3)
        nn.init.zeros_(self.cells_head.weight)

    def forward(self, images: Tensor) -> Tensor:
        count = images.shape[0]
        in_integers = isinstance(self.merge, IntegerConv)
        fine = self.fine(self.fold(images if in_integers else standardise(images)))
        coarse = self.coarse(fine)
        context = self.up(coarse).permute(0, 2, 3, 1).reshape(count, _GRID // 2, _GRID // 2, 2, 2, -1).transpose(2, 3)
        merged = context.reshape(count, _GRID, _GRID, -1) + fine.permute(0, 2, 3, 1) + self.place.to(fine.dtype)
        features = self.merge(merged.relu_().permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        summary = self.summary(torch.cat([coarse.mean((2, 3)), features.mean((1, 2))], dim=1))
        return torch.cat([self.cells_head(features).flatten(1), self.summary_head(summary)], dim=1).float()

    @torch.no_grad()
    def finish(self, images: Tensor) -> None:
        """Round the weights, so that a CPU's integers answer as the floats of a GPU and of ONNX do."""
        with ExitStack() as hooks:
            for module in self.modules():
                if isinstance(module, Conv):
                    hooks.enter_context(module.register_forward_pre_hook(lambda it, given: round_weights(it, *given)))
            self(images)

    def quickest(self) -> PoseNetwork:
        if not self.place.is_cpu:
            return self
        network = copy.deepcopy(self)
        for name, module in self.named_modules():
            if isinstance(module, Conv):
                network.set_submodule(name, IntegerConv(module, module.rectified))
        return network

    def decode(self, outputs: Tensor) -> Prediction:
        raw = outputs.numpy(force=True)
        cells = raw[:, :_CELL_OUTPUTS].reshape(len(raw), _GRID**2, 6)
        weights = np.exp(-2 * cells[..., 3:].clip(*LOG_SPREAD_LIMITS))
        poses, scale = fit_planes(CELLS_PX, cells[..., :3] * UNIT_MM, weights)
        summary = raw[:, _CELL_OUTPUTS:].T.astype(np.float64)
        sigma_mm, sigma_deg = UNSEEN_DOUBT * np.exp(summary[:2].clip(*LOG_SIGMA_LIMITS))
        scale *= np.exp(np.minimum(SHRINK_PER_DEG * sigma_deg, MOST_SHRINK))
        return Prediction(poses, scale, sigma_mm, sigma_deg, brain_logit=summary[2])

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        tensor = partial(to_device, device=outputs.device)
        steps_mm, centres_mm = (
            tensor(batch.poses[:, :3, :3] * batch.scale[:, None, None]),
            tensor(batch.poses[:, :3, 3]),
        )
        true_mm = tensor(CELLS_PX) @ steps_mm.mT + centres_mm[:, None]
        true_mm[..., 0].abs_()
        skull_radii = ((true_mm - tensor(SKULL_CENTRE_MM)) / tensor(SKULL_RADII_MM)).norm(dim=-1)
        cell_weight = (1 - 1.84 * (skull_radii - 1.1)).clamp(0.08, 1) * tensor(batch.pose_weight[:, None])
        cells = outputs[:, :_CELL_OUTPUTS].view(len(outputs), -1, 6)
        log_spread = cells[..., 3:].clamp(*LOG_SPREAD_LIMITS)
        slack_mm = tensor(batch.slack_mm[:, None, None] * (0, 0, 1))
        misses_mm = (cells[..., :3] * UNIT_MM - true_mm).abs().clamp(min=slack_mm)
        laplace = misses_mm * torch.exp(-log_spread) + log_spread
        # Plain likelihood would spend the network on images that are easy already (Seitzer et al. 2022).
        laplace = laplace * torch.exp(log_spread.detach().clamp(max=2) / 2)
        coordinates = (laplace.mean(-1) * cell_weight).sum() / cell_weight.sum().clamp(min=1)

        some = np.s_[:: max(1, len(outputs) // _FITTED_IN_TRAINING)]
        errors = locating_errors(self.decode(outputs[some]).poses, batch.poses[some])
        excess = tensor(np.log(np.stack(errors[:2], axis=1) + 0.05)) - outputs[some, _CELL_OUTPUTS:-1]
        quantile = torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess) * tensor(batch.pose_weight[some, None])

        brain = binary_cross_entropy_with_logits(
            outputs[:, -1], tensor(np.nan_to_num(batch.is_brain)), tensor(np.isfinite(batch.is_brain))
        )
        return coordinates + 0.5 * quantile.mean() + 0.7 * brain
