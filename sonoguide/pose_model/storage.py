"""Model files: safetensors, which run no code when read, with a format version and a description."""

import json
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from sonoguide.files import SonoguideError, StrPath, written_whole
from sonoguide.pose_model.baselines.di_vece import DiVeceNet
from sonoguide.pose_model.baselines.yeung import YeungNet, YeungNetWithoutAttention, YeungVggNet
from sonoguide.pose_model.coordinate_net import CoordinateNet
from sonoguide.pose_model.network import PoseNetwork

FORMAT_VERSION = 1
NETWORKS: dict[str, type[PoseNetwork]] = {
    network.name: network for network in (CoordinateNet, DiVeceNet, YeungNet, YeungNetWithoutAttention, YeungVggNet)
}


def read_tensors(path: StrPath, kind: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The tensors and the description in a safetensors file of ours."""
    try:
        with safe_open(path, "pt") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("format") != f"sonoguide {kind}":
                raise SonoguideError(f"{path} is not a sonoguide {kind}")
            if (version := metadata.get("version")) != str(FORMAT_VERSION):
                raise SonoguideError(f"{path} is format version {version}; upgrade sonoguide to read it")
            return {name: stored.get_tensor(name) for name in stored.keys()}, json.loads(metadata["about"])  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise SonoguideError(f"cannot read the {kind} {path}: {error}") from error


def write_tensors(
    path: StrPath, kind: str, tensors: dict[str, torch.Tensor], about: dict[str, Any], *, replace: bool = False
) -> None:
    metadata = {"format": f"sonoguide {kind}", "version": str(FORMAT_VERSION), "about": json.dumps(about)}
    with written_whole(path, replace=replace) as partial:
        partial.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata))


def read_network(path: StrPath) -> tuple[PoseNetwork, dict[str, Any]]:
    weights, about = read_tensors(path, "pose model")
    if about.get("network") not in NETWORKS:
        raise SonoguideError(f"{path} holds a network, {about.get('network')!r}, that this sonoguide does not have")
    with torch.random.fork_rng(devices=[]):
        network = NETWORKS[about["network"]]()
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise SonoguideError(f"{path} is damaged: its weights do not fit the {network.name} network") from error
    return network, about


def write_network(path: StrPath, network: PoseNetwork, about: dict[str, Any], *, replace: bool = False) -> None:
    weights = {
        name: value.half() if value.is_floating_point() else value for name, value in network.state_dict().items()
    }
    write_tensors(path, "pose model", weights, about | {"network": network.name}, replace=replace)
