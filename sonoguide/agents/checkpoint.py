"""A learner's networks and optimisers in a safetensors file. Stable-Baselines3's own files are pickles."""

from functools import reduce
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from sonoguide.files import SonoguideError
from sonoguide.pose_model.storage import read_tensors, write_tensors

_KIND = "policy checkpoint"


def _parts(learner: BaseAlgorithm) -> dict[str, Any]:
    """Its networks, optimisers and loose tensors, by name."""
    with_state, loose = learner._get_torch_save_params()
    return {name: reduce(getattr, name.split("."), learner) for name in with_state + loose}


def save_checkpoint(path: Path, learner: BaseAlgorithm, about: dict[str, Any]) -> None:
    tensors: dict[str, torch.Tensor] = {}
    for name, part in _parts(learner).items():
        if isinstance(part, torch.optim.Optimizer):
            moments = part.state_dict()["state"].items()
            tensors |= {f"{name}/{at}/{key}": value for at, state in moments for key, value in state.items()}
        elif isinstance(part, torch.nn.Module):
            tensors |= {f"{name}/{key}": value for key, value in part.state_dict().items()}
        else:
            tensors[f"{name}/"] = part.detach()
    write_tensors(path, _KIND, tensors, about | {"steps_done": learner.num_timesteps}, replace=True)


def checkpoint_about(path: Path) -> dict[str, Any]:
    return read_tensors(path, _KIND)[1]


def load_checkpoint(path: Path, learner: BaseAlgorithm) -> None:
    """A replay buffer is not stored; it fills again."""
    tensors, about = read_tensors(path, _KIND)
    try:
        for name, part in _parts(learner).items():
            own = {key.partition("/")[2]: value for key, value in tensors.items() if key.partition("/")[0] == name}
            if isinstance(part, torch.optim.Optimizer):
                moments: dict[int, dict[str, torch.Tensor]] = {}
                for key, value in own.items():
                    moments.setdefault(int(key.partition("/")[0]), {})[key.partition("/")[2]] = value
                part.load_state_dict(part.state_dict() | {"state": moments})
            elif isinstance(part, torch.nn.Module):
                part.load_state_dict(own)
            else:
                part.data.copy_(own[""])
        learner.num_timesteps = about["steps_done"]
    except (KeyError, RuntimeError, ValueError) as error:
        raise SonoguideError(f"{path} is damaged: it does not fit the learner; start a new run") from error
