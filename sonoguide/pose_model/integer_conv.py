"""Convolutions in 8-bit integers, which a CPU multiplies at least twice as fast as floats.

Each image's features get their own scale, so nothing is calibrated. The sums are exact, so they depend neither on the
batch nor on the CPU.
"""

import platform
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy import float32, int32, uint32
from torch import Tensor, nn

from sonoguide.geometry import Floats, Pixels
from sonoguide.pose_model.network import LEAST_VARIANCE

_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which more would overflow
_BLOCK = 2048  # outputs whose terms stay in the first-level cache
_HAS_BYTE_KERNELS = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")

_exact_kernel = njit(cache=True, nogil=True, error_model="numpy")  # no fused arithmetic, so every CPU rounds alike


def _in_steps(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Weights as whole numbers, and each filter's step."""
    steps = weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / _LARGEST_WEIGHT
    return (weight / steps).round(), steps


@torch.no_grad()
def round_weights(conv: nn.Conv2d, features: Tensor) -> None:
    """Leave only weights that integers can hold. The bias takes up what that changes, on average over `features`."""
    rounded = torch.mul(*_in_steps(conv.weight))
    lost = torch.conv2d(features.mean(0, keepdim=True), conv.weight - rounded, None, conv.stride, conv.padding)
    conv.bias += lost.mean((0, 2, 3))  # type: ignore[operator]
    conv.weight.copy_(rounded)


class IntegerConv(nn.Module):
    """A trained convolution, for features of one shape. Given bytes, it answers as if each image were standardised."""

    def __init__(self, conv: nn.Conv2d, relu: bool = False) -> None:
        super().__init__()
        self._floor = float32(0 if relu else -np.inf)
        self._weight, steps = _in_steps(conv.weight.detach())
        self._steps, self._bias = steps.flatten().numpy(), conv.bias.numpy(force=True)  # type: ignore[union-attr]
        self._layout: tuple[Any, ...] = conv.stride, conv.padding, conv.dilation, conv.groups
        self._ones, self._zeros = torch.ones(len(steps)), torch.zeros(len(steps), dtype=torch.int64)
        self._packed: dict[int, Tensor] = {}
        self._terms: Floats | None = None

    def forward(self, features: Tensor) -> Tensor:
        values = np.ascontiguousarray(features.numpy().transpose(0, 2, 3, 1))
        if self._terms is None:
            weight_sums = self._convolve(np.ones_like(values[:1], np.uint8))  # fewer weights meet the image at its edge
            self._terms = np.array(np.broadcast_arrays(weight_sums, self._steps, self._bias)).reshape(3, -1)
        codes, steps, zeros = (_standardise if values.dtype == np.uint8 else _encode)(values.reshape(len(values), -1))
        sums = self._convolve(codes.reshape(values.shape))
        _decode(sums.reshape(len(sums), -1), steps, zeros, self._terms, self._floor)
        return torch.from_numpy(sums.transpose(0, 3, 1, 2))

    def _convolve(self, codes: Pixels) -> Floats:
        """Channels last, in and out."""
        tensor = torch.from_numpy(codes.transpose(0, 3, 1, 2))
        if not _HAS_BYTE_KERNELS:
            sums = torch.conv2d(tensor.float(), self._weight, None, *self._layout).round_()
        else:
            if (size := len(codes).bit_length()) not in self._packed:  # the best order of weights depends on the batch
                self._packed[size] = torch.ops.onednn.qconv_prepack(
                    self._weight.to(torch.int8), self._ones, 1.0, 0, *self._layout, tensor.shape
                )
            sums = torch.ops.onednn.qconv_pointwise.default(
                tensor, 1.0, 0, self._packed[size], self._ones, self._zeros, None, *self._layout,
                1.0, 0, torch.float32, "none", [], "",
            )  # fmt: skip
        return np.ascontiguousarray(sums.numpy().transpose(0, 2, 3, 1))


@_exact_kernel
def _encode(values: Floats) -> tuple[Pixels, Floats, Floats]:
    """Each row as bytes, with the step between them and the one that means zero."""
    count, length = values.shape
    codes, steps, zeros = np.empty((count, length), np.uint8), np.empty(count, float32), np.empty(count, float32)
    signed, unsigned = values.view(int32), values.view(uint32)
    for n in range(count):
        # Floats of one sign keep the order of their sizes when compared as integers, which vectorises.
        most, least = int32(0), uint32(1 << 31)
        for i in range(length):
            most, least = max(most, signed[n, i]), max(least, unsigned[n, i])
        low, high = uint32(least).view(float32), int32(most).view(float32)
        steps[n] = max(high - low, float32(1e-12)) / float32(254)
        zeros[n] = np.ceil(-low / steps[n])
        per_step, offset = float32(1) / steps[n], zeros[n] + float32(0.5)
        for i in range(length):
            codes[n, i] = int32(values[n, i] * per_step + offset)
    return codes, steps, zeros


@_exact_kernel
def _standardise(pixels: Pixels) -> tuple[Pixels, Floats, Floats]:
    """Pixels are their own codes: the mean stands for zero, and the spread for one."""
    count, length = pixels.shape
    steps, zeros = np.empty(count, float32), np.empty(count, float32)
    for n in range(count):
        total, squares = int32(0), int32(0)
        for i in range(length):
            total, squares = int32(total + pixels[n, i]), int32(squares + int32(pixels[n, i]) * int32(pixels[n, i]))
        mean = total / length
        steps[n], zeros[n] = 1 / np.sqrt(squares / length - mean * mean + LEAST_VARIANCE), mean
    return pixels, steps, zeros


@_exact_kernel
def _decode(sums: Floats, steps: Floats, zeros: Floats, terms: Floats, floor: float32) -> None:
    """In place. `terms` holds, for each output, the sum of its weights, their step, and its bias."""
    for start in range(0, sums.shape[1], _BLOCK):
        weight_sums, weight_steps, biases = terms[0, start:], terms[1, start:], terms[2, start:]
        for n in range(len(sums)):
            block, step, zero = sums[n, start : start + _BLOCK], steps[n], zeros[n]
            for i in range(len(block)):
                block[i] = max((block[i] - zero * weight_sums[i]) * (step * weight_steps[i]) + biases[i], floor)
