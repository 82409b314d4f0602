"""Learned policies: their file, and running them without Stable-Baselines3."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sonoguide.agents.baselines import BASELINES, PLANE_ACTIONS, plane_actions, settled
from sonoguide.agents.symmetry import canonical
from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Floats
from sonoguide.pose_model.storage import read_tensors, write_tensors
from sonoguide.pyenv.observation import ACTION_SIZE, OBSERVATION_SIZE, check_probe

type Policy = Callable[[Floats], Floats]  # from observations (N, 44) to continuous actions (N, 7)

_OUTPUTS = {"ppo": ACTION_SIZE, "sac": ACTION_SIZE, "dqn": PLANE_ACTIONS}


@dataclass(frozen=True)
class LearnedPolicy:
    """A ReLU perceptron on canonical observations. `about["algorithm"]` says what its outputs mean."""

    layers: list[tuple[Floats, Floats]]  # weights (outputs, inputs) and biases
    about: dict[str, Any]

    def __call__(self, observations: Floats) -> Floats:
        flipped, signs = canonical(observations)
        values = flipped
        for index, (weights, biases) in enumerate(self.layers):
            values = (np.maximum(values, 0) if index else values) @ weights.T + biases
        if self.about["algorithm"] == "dqn":
            return signs * plane_actions(flipped, values.argmax(1))
        actions = signs * (np.tanh(values) if self.about["algorithm"] == "sac" else np.clip(values, -1, 1))
        return settled(observations, actions)

    @classmethod
    def load(cls, path: StrPath) -> LearnedPolicy:
        tensors, about = read_tensors(path, "policy")
        try:
            arrays = {name: tensor.float().numpy() for name, tensor in tensors.items()}
            layers = [(arrays[f"{index}.weight"], arrays[f"{index}.bias"]) for index in range(len(arrays) // 2)]
            policy = cls(layers, about)
            sound = len(layers[-1][1]) == _OUTPUTS[about["algorithm"]]
            sound &= bool(np.isfinite(policy(np.zeros((1, OBSERVATION_SIZE), np.float32))).all())
        except LookupError, TypeError, ValueError:
            sound = False
        if not sound:
            raise SonoguideError(f"{path} is damaged: its weights do not make a policy; train it again")
        return policy

    def save(self, path: StrPath, *, replace: bool = False) -> None:
        tensors = {
            f"{index}.{name}": torch.tensor(array)
            for index, layer in enumerate(self.layers)
            for name, array in zip(("weight", "bias"), layer, strict=True)
        }
        write_tensors(path, "policy", tensors, self.about, replace=replace)


def open_policy(policy: Policy | StrPath | None, probe: str = "free") -> Policy:
    """A policy from its file or a baseline's name; for None, the one shipped for this probe."""
    check_probe(probe)
    if callable(policy):
        return policy
    if policy is None:
        return LearnedPolicy.load(Path(__file__).with_name(f"{probe}.safetensors"))
    if isinstance(policy, str) and policy in BASELINES:
        return BASELINES[policy]
    if not Path(policy).is_file():
        raise SonoguideError(f"no such policy: {policy}; give a policy's file or one of {', '.join(BASELINES)}")
    return LearnedPolicy.load(policy)
