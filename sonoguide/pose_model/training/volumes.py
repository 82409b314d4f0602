"""The training volumes, sliced on bent sheets: by the CPU's kernel, or by torch on the device that trains."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch.nn.functional import interpolate

from sonoguide.geometry import Floats, Pixels
from sonoguide.scans.kernel import PackedVolume


class HostVolumes:
    def __init__(self, volumes: Sequence[Pixels]) -> None:
        self._packed = [PackedVolume(voxels) for voxels in volumes]

    def slice_bent(self, which: np.ndarray, knots: Floats, spacing: int) -> Pixels:
        """`PackedVolume.slice_bent`, with each image cut from the volume that `which` names."""
        side = (knots.shape[-1] - 1) * spacing
        images = np.empty((len(knots), side, side), np.uint8)
        for index in np.unique(which):
            images[which == index] = self._packed[index].slice_bent(knots[which == index], spacing)
        return images


class DeviceVolumes:
    """All the volumes end to end in one tensor, so that a batch takes the same few launches however many there are."""

    def __init__(self, volumes: Sequence[Pixels], device: torch.device) -> None:
        self._voxels = torch.tensor(np.concatenate([voxels.ravel() for voxels in volumes]), device=device)
        self._shapes = torch.tensor([voxels.shape for voxels in volumes], device=device)
        self._starts = self._shapes.prod(1).cumsum(0) - self._shapes.prod(1)

    def slice_bent(self, which: np.ndarray, knots: Floats, spacing: int) -> Pixels:
        side, device = (knots.shape[-1] - 1) * spacing, self._voxels.device
        chosen, coarse = torch.tensor(which, device=device), torch.tensor(knots, dtype=torch.float32, device=device)
        shapes = self._shapes[chosen][..., None, None]
        points = interpolate(coarse, side + 1, mode="bilinear", align_corners=True)[..., :-1, :-1]
        points = points.clamp(min=0).minimum(shapes - 1)
        low = points.long().minimum(shapes - 2)
        (i, j, k), shares = low.unbind(1), (points - low).unbind(1)
        _, across, along = shapes.unbind(1)
        first = self._starts[chosen][:, None, None] + (i * across + j) * along + k
        corners = [self._voxels[first + (x * across + y) * along + z].float() for x, y, z in product((0, 1), repeat=3)]
        for share in reversed(shares):
            corners = [near.lerp(far, share) for near, far in zip(corners[::2], corners[1::2], strict=True)]
        return corners[0].round().byte().numpy(force=True)


def volumes_on(device: torch.device | None, volumes: Sequence[Pixels]) -> HostVolumes | DeviceVolumes:
    return HostVolumes(volumes) if device is None or device.type == "cpu" else DeviceVolumes(volumes, device)
