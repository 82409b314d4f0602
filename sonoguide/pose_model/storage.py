"""Model files: safetensors, which run no code when read, with a format version and a description."""

import json
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from sonoguide.files import SonoguideError, StrPath, written_whole
from sonoguide.pose_model.atlas import Atlas
from sonoguide.pose_model.atlas_fit import HEAD_SHAPE
from sonoguide.pose_model.baselines.di_vece import DiVeceNet
from sonoguide.pose_model.baselines.yeung import YeungNet, YeungNetWithoutAttention, YeungVggNet
from sonoguide.pose_model.coordinate_net import CoordinateNet
from sonoguide.pose_model.network import PoseNetwork

FORMAT_VERSION = 1
_ATLAS = "atlas."  # begins the name of each mean head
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


def read_model(path: StrPath) -> tuple[PoseNetwork, dict[str, Any], Atlas]:
    weights, about = read_tensors(path, "pose model")
    heads = {name.removeprefix(_ATLAS): weights.pop(name) for name in sorted(weights) if name.startswith(_ATLAS)}
    if any(head.shape != HEAD_SHAPE or head.dtype != torch.int8 for head in heads.values()):
        raise SonoguideError(f"{path} is damaged: its mean heads are not int8 volumes of shape {HEAD_SHAPE}")
    if about.get("network") not in NETWORKS:
        raise SonoguideError(f"{path} holds a network, {about.get('network')!r}, that this sonoguide does not have")
    with torch.random.fork_rng(devices=[]):
        network = NETWORKS[about["network"]]()
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise SonoguideError(f"{path} is damaged: its weights do not fit the {network.name} network") from error
    return network, about, Atlas({name: head.numpy() for name, head in heads.items()})


def write_model(path: StrPath, network: PoseNetwork, about: dict[str, Any], atlas: Atlas) -> None:
    weights = {
        name: value.half() if value.is_floating_point() else value for name, value in network.state_dict().items()
    }
    heads = {_ATLAS + name: torch.tensor(head) for name, head in atlas.heads.items()}
    write_tensors(path, "pose model", weights | heads, about | {"network": network.name})
