"""3 x 3 convolutions of small grids in a quarter of the multiplications (Lavin and Gray 2016).

A convolution is a product of polynomials, so it can be taken point by point and interpolated. A whole grid is one tile.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

_POINTS = {4: (0, 1, -1, 2, -1 / 2), 8: (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)}  # by side; infinity is added
_LEAST_BATCH = 16  # below this, transforming the weights costs more than it saves


class SmallGridConv(nn.Conv2d):
    """A convolution that, if it is a padded 3 x 3 one, takes the short cut for batches in float32 on a CPU."""

    def forward(self, features: Tensor) -> Tensor:
        if (self.kernel_size, self.stride, self.padding) != ((3, 3), (1, 1), (1, 1)):
            return super().forward(features)
        plain = features.dtype != torch.float32 or not features.is_cpu or torch.is_autocast_enabled("cpu")
        if plain or torch.compiler.is_exporting() or len(features) < _LEAST_BATCH or features.shape[-1] not in _POINTS:
            return super().forward(features)
        count, channels, _, side = features.shape
        evaluate, evaluate_weights, interpolate = _transforms(side)
        points = side + 2
        weights = (evaluate_weights @ self.weight.permute(2, 3, 1, 0).reshape(9, -1)).view(points**2, channels, -1)
        values = (evaluate @ features.permute(2, 3, 0, 1).reshape(side, -1)).view(points, side, -1)
        values = torch.bmm(evaluate.expand(points, -1, -1), values).view(points**2, count, channels)
        values = torch.bmm(interpolate.expand(points, -1, -1), torch.bmm(values, weights).view(points, points, -1))
        grid = (interpolate @ values.view(points, -1)).view(side, side, count, -1)
        return grid.permute(2, 3, 0, 1) + self.bias[:, None, None]  # type: ignore[index]


@cache
@torch.inference_mode(False)
def _transforms(side: int) -> tuple[Tensor, ...]:
    def powers(terms: int) -> np.ndarray:
        return np.vstack([np.vander(np.array(_POINTS[side]), terms, increasing=True), np.eye(terms)[-1]])

    taps = powers(3)[:, ::-1]
    matrices = powers(side), np.kron(taps, taps), np.linalg.inv(powers(side + 2))[1:-1]
    return tuple(torch.tensor(matrix, dtype=torch.float32) for matrix in matrices)
