"""What the published models share: they regress a pose outright, and say nothing of doubt or of other anatomy."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from sonoguide.geometry import Floats, locating_errors, twin
from sonoguide.pose_model.network import COVERAGE, Batch, PoseNetwork, Prediction, to_device


class Regression(PoseNetwork):
    """Every image counts as a brain, and gets the same sigmas: those of the latest training batches."""

    adam_only = True
    sigmas: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sigmas", torch.tensor([10.0, 30.0]))

    @abstractmethod
    def poses_and_scale(self, outputs: Tensor) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def misfit(self, outputs: Tensor, poses: Tensor, scale: Tensor) -> Tensor:
        """The paper's loss for each image."""

    def decode(self, outputs: Tensor) -> Prediction:
        sigma_mm, sigma_deg = self.sigmas.float().numpy(force=True)[:, None] * np.ones(len(outputs))
        return Prediction(*self.poses_and_scale(outputs.detach()), sigma_mm, sigma_deg, np.ones(len(outputs)))

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """The papers' scans all lie on one side. Ours lie on either, so the nearer twin is the target."""
        poses, twins, scale, weight = (
            to_device(values, outputs.device)
            for values in (batch.poses, twin(batch.poses), batch.scale, batch.pose_weight)
        )
        errors = locating_errors(self.decode(outputs).poses, batch.poses)
        self.sigmas.lerp_(self.sigmas.new_tensor(np.quantile(errors[:2], COVERAGE, axis=1)), 0.02)
        return (torch.minimum(self.misfit(outputs, poses, scale), self.misfit(outputs, twins, scale)) * weight).mean()
