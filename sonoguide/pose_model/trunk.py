"""Convolutions sized for a CPU: wide strides at once, and widths in multiples of 32."""

import torch
from torch import Tensor, nn

from sonoguide.pose_model.network import SIDE
from sonoguide.pose_model.winograd import SmallGridConv

FINE_WIDTH = 96  # channels on an 8 x 8 grid
COARSE_WIDTH = 128  # on a 4 x 4 grid
_FOUR_PIXELS = {torch.uint8: torch.int32, torch.float32: torch.complex128}  # as wide


class Conv(SmallGridConv):
    """A `rectified` one includes its ReLU, so that its integer form can spare that pass."""

    rectified = False

    def forward(self, features: Tensor) -> Tensor:
        features = super().forward(features)
        return features.relu_() if self.rectified else features


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gain: float = 1.0, relu: bool = False) -> Conv:
    layer = Conv(inputs, outputs, kernel, stride, (kernel - 1) // 2)
    layer.rectified = relu
    nn.init.normal_(layer.weight, std=gain * (2 / (inputs * kernel**2)) ** 0.5)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer


class _Residual(nn.Module):
    """It starts near the identity, which lets the network train with no normalisation layers."""

    def __init__(self, width: int, second_kernel: int = 3) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, relu=True), conv(width, width, second_kernel, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features)).add_(features)


class Fold(nn.Module):
    """4 x 4 pixels into channels, which suits the convolution kernels far better than one grey channel does."""

    def forward(self, images: Tensor) -> Tensor:
        blocks = images.reshape(-1, SIDE // 4, 4, SIDE // 4, 4)
        traced = images.requires_grad or torch.compiler.is_exporting()
        if images.is_cpu and images.dtype in _FOUR_PIXELS and not traced:
            # Copied as one number, four pixels move four times as fast.
            blocks = blocks.view(_FOUR_PIXELS[images.dtype]).transpose(2, 3).contiguous().view(images.dtype)
        else:
            blocks = blocks.transpose(2, 3)
        return blocks.reshape(-1, SIDE // 4, SIDE // 4, 16).permute(0, 3, 1, 2)


def fine_layers(last_kernel: int) -> nn.Sequential:
    stem = conv(16, 64, 4, 2, relu=True), nn.Identity(), conv(64, 32, 1, gain=0.7)  # files name layers by their place
    return nn.Sequential(*stem, _Residual(32), conv(32, FINE_WIDTH, 4, 2, gain=0.7), _Residual(FINE_WIDTH, last_kernel))


def coarse_layers() -> nn.Sequential:
    return nn.Sequential(conv(FINE_WIDTH, COARSE_WIDTH, 2, 2, gain=0.7), *(_Residual(COARSE_WIDTH) for _ in range(3)))
