"""The state of an unfinished run, as safetensors so that resuming runs no stored code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import nn
from torch.optim import Optimizer

from sonoguide.files import SonoguideError
from sonoguide.pose_model.storage import read_tensors, write_tensors

_KIND = "pose checkpoint"


def save_checkpoint(
    path: Path, network: nn.Module, optimisers: Sequence[Optimizer], recipe: dict[str, Any], progress: dict[str, Any]
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{index}/{name}": value for name, value in state.items()}
    write_tensors(path, _KIND, tensors, {"recipe": recipe, "progress": progress}, replace=True)


def restore_checkpoint(
    path: Path, network: nn.Module, optimisers: Sequence[Optimizer], recipe: dict[str, Any]
) -> dict[str, Any]:
    """Load the weights and the optimisers' state, and return the saved progress."""
    tensors, about = read_tensors(path, _KIND)
    if changed := [name for name, value in recipe.items() if about["recipe"].get(name) != value]:
        raise SonoguideError(
            f"{path} is from a run with other {', '.join(changed)}; repeat that run's command, or choose another --out"
        )
    weights, states = {}, [optimiser.state_dict() for optimiser in optimisers]
    for key, value in tensors.items():
        match key.split("/"):
            case "network", name:
                weights[name] = value
            case "optimiser", number, index, name:
                states[int(number)]["state"].setdefault(int(index), {})[name] = value
    network.load_state_dict(weights)
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return about["progress"]
