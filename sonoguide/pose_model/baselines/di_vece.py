"""Di Vece et al. 2022: ResNet-18 with nine outputs, a centre and a rotation in the 6D form of Zhou et al. 2019."""

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import normalize

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats, rigid
from sonoguide.pose_model.baselines.regression import Regression
from sonoguide.pose_model.network import USUAL_SCALE, standardise
from sonoguide.pose_model.resnet import ResNet18

_IMAGENET = "timm/resnet18.a1_in1k"
_CENTRE_WEIGHT = 0.01  # the paper's lambda, here for each millimetre
_UNIT_MM = 10.0


class DiVeceNet(Regression):
    """It has no output for scale, so it takes every image to have the usual one."""

    name = "di-vece"
    usual_rate = 1e-3

    def __init__(self) -> None:
        super().__init__()
        self.resnet = ResNet18(outputs=9, channels=1)

    def prepare(self) -> None:
        try:
            from huggingface_hub import hf_hub_download

            weights = load_file(hf_hub_download(_IMAGENET, "model.safetensors"))
        except ImportError:
            raise SonoguideError("the ImageNet weights need `pip install huggingface-hub`") from None
        except OSError as error:
            raise SonoguideError(f"cannot download {_IMAGENET}: {str(error).splitlines()[0]}") from error
        # Summing the first filters over colour is the same as repeating a grey image three times.
        weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)
        self.resnet.load_state_dict(weights | self.resnet.fc.state_dict(prefix="fc."))

    def forward(self, images: Tensor) -> Tensor:
        return self.resnet(standardise(images)[:, None]).float()

    def poses_and_scale(self, outputs: Tensor) -> tuple[Floats, Floats]:
        poses = rigid(_rotations(outputs).numpy(force=True), _UNIT_MM * outputs[:, :3].numpy(force=True))
        return poses, np.full(len(outputs), USUAL_SCALE)

    def misfit(self, outputs: Tensor, poses: Tensor, scale: Tensor) -> Tensor:
        turn = torch.linalg.matrix_norm(_rotations(outputs) - poses[:, :3, :3])
        return turn + _CENTRE_WEIGHT * (_UNIT_MM * outputs[:, :3] - poses[:, :3, 3]).norm(dim=1)


def _rotations(outputs: Tensor) -> Tensor:
    u = normalize(outputs[:, 3:6])
    n = normalize(torch.linalg.cross(u, outputs[:, 6:]))
    return torch.stack([u, torch.linalg.cross(n, u), n], dim=-1)
