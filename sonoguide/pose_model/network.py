"""What every pose network takes, gives and learns from."""

from abc import ABC, abstractmethod
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from sonoguide.geometry import Bools, Floats

SIDE = 128  # of a network's input, in pixels
USUAL_SCALE = 0.75
LEAST_VARIANCE = 4.0  # of grey values, added so that a blank frame is not stretched into noise
LOST_DEG = 63.0  # what cannot be placed better than this does not count as a brain
COVERAGE = 0.68  # the share of errors that a sigma holds


class Batch(NamedTuple):
    """Training images. Lengths are in the millimetres of a head of size 1."""

    images: Tensor  # (N, SIDE, SIDE) of uint8, on the device that trains
    poses: Floats
    scale: Floats  # millimetres a pixel
    is_brain: Floats  # 1, 0, or NaN where a plane only grazes the head
    pose_weight: Floats  # 0 where the image has no pose
    slack_mm: Floats  # how far above or below its pose any part of the image may truly lie

    @classmethod
    def join(cls, batches: list[Batch]) -> Batch:
        images, *labels = zip(*batches, strict=True)
        return cls(torch.cat(images), *map(np.concatenate, labels))


class Prediction(NamedTuple):
    """A network's answer for each image. Lengths are in the millimetres of a head of size 1."""

    poses: Floats
    scale: Floats
    sigma_mm: Floats
    sigma_deg: Floats
    brain_logit: Floats

    @property
    def is_brain(self) -> Bools:
        return (self.brain_logit > 0) & (self.sigma_deg < LOST_DEG)

    def grouped(self, count: int) -> Prediction:
        """Columns (count, V, ...), from the answers to V successive views of each of `count` images."""
        return Prediction._make(column.reshape(count, -1, *column.shape[1:]) for column in self)


class PoseNetwork(nn.Module, ABC):
    """Calling one gives raw outputs for uint8 images (N, SIDE, SIDE); `decode` and `loss` interpret them."""

    name: ClassVar[str]
    usual_rate: ClassVar[float]
    adam_only: ClassVar[bool] = False
    one_view: ClassVar[bool] = True  # as published; otherwise images are levelled, and their flips averaged
    training_set_sizes: ClassVar[tuple[int, ...]] = ()  # for a network that places images of one head together
    set_size = 1

    def prepare(self) -> None:
        """Fetch whatever a first training starts from."""

    def finish(self, images: Tensor) -> None:
        """Ready the trained weights for use, given some training images."""

    def quickest(self) -> PoseNetwork:
        """This network, or a copy that answers nearly the same, sooner, on the device that holds it."""
        return self

    @abstractmethod
    def decode(self, outputs: Tensor) -> Prediction: ...

    @abstractmethod
    def loss(self, outputs: Tensor, batch: Batch) -> Tensor: ...


def standardise(images: Tensor) -> Tensor:
    """Images (N, H, W) at zero mean and unit spread, so that a scanner's gain does not matter."""
    return nn.functional.layer_norm(images.float(), images.shape[-2:], eps=LEAST_VARIANCE)


def to_device(values: ArrayLike, device: torch.device) -> Tensor:
    """A tensor of the values, floats as float32, sent without waiting for the device's earlier work."""
    array = np.asarray(values)
    array = array.astype(np.float32 if array.dtype.kind == "f" else array.dtype, order="C")
    return torch.from_numpy(array).to(device, non_blocking=True)


@cache
def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        native = device.type == "cpu" and capabilities.get("avx512_bf16", False) and capabilities.get("avx512_f", False)
        native = native and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return torch.bfloat16 if native else torch.float32
