"""Random numbers for one batch."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sonoguide.pose_model.network import to_device


class Dice:
    """Choices are drawn on the `host`, so that nothing waits for the device. Amounts are drawn where they are used."""

    def __init__(self, seed: int | Sequence[int], device: torch.device | str = "cpu") -> None:
        self.host, self.device = np.random.default_rng(seed), torch.device(device)
        self._generator = torch.Generator(device).manual_seed(int(self.host.integers(2**63)))

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self._generator)

    def tensor(self, values: ArrayLike) -> Tensor:
        return to_device(values, self.device)
