"""Muon (Jordan et al. 2024) for the hidden layers' weights, and Adam for the rest.

Orthogonalised updates reach a given error in far fewer images than Adam alone, which is what counts on a CPU.
torch's own Muon takes no convolutions, and always works in bfloat16.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sonoguide.pose_model.network import PoseNetwork, fastest_dtype

_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # pushes every singular value towards 1


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float, momentum: float = 0.92) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                ahead = weight.grad.lerp_(velocity, group["momentum"]).movedim(1, -1)
                update = _orthogonal(ahead.flatten(1).to(fastest_dtype(weight.device)))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                rate = group["lr"] * max(1, len(update) / update.shape[1]) ** 0.5
                weight.add_(update.reshape(ahead.shape).movedim(-1, 1), alpha=-rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Nearly U V^T of the matrix's singular value decomposition, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def optimisers_for(network: PoseNetwork, rate: float) -> list[torch.optim.Optimizer]:
    if network.adam_only:
        return [torch.optim.Adam(network.parameters(), rate)]
    hidden = [module.weight for module in network.modules() if isinstance(module, nn.Conv2d)]
    others = [parameter for parameter in network.parameters() if all(parameter is not weight for weight in hidden)]
    return [
        Muon(hidden, rate, weight_decay=0.03),
        torch.optim.AdamW(others, rate / 5, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]
