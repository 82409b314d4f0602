"""The training volumes, sliced on bent sheets: by the CPU's kernel, or by torch on the device that trains."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from sonoguide.geometry import Pixels
from sonoguide.pose_model.network import SIDE, to_device
from sonoguide.pose_model.training.knots import KNOT_SPACING, KNOTS, at_pixels
from sonoguide.scans.kernel import PackedVolume


class HostVolumes:
    def __init__(self, volumes: Sequence[Pixels]) -> None:
        self._packed = [PackedVolume(voxels) for voxels in volumes]

    def slice_bent(self, which: np.ndarray, knots: Tensor) -> Tensor:
        """Images through voxel coordinates (N, 3, KNOTS * KNOTS), from the volumes that `which` names; black for -1."""
        sheets, images = knots.numpy().reshape(-1, 3, KNOTS, KNOTS), np.zeros((len(knots), SIDE, SIDE), np.uint8)
        for index in np.unique(which[which >= 0]):
            images[which == index] = self._packed[index].slice_bent(sheets[which == index], KNOT_SPACING)
        return torch.from_numpy(images).float()


class DeviceVolumes:
    """Volumes of one shape lie end to end in one tensor, so that one launch slices them all. A voxel takes 4 bytes."""

    def __init__(self, volumes: Sequence[Pixels], device: torch.device) -> None:
        self._stacks = []
        for shape in {voxels.shape for voxels in volumes}:
            members = np.flatnonzero([voxels.shape == shape for voxels in volumes])
            stack = torch.empty((len(members), *shape), device=device)
            for place, member in zip(stack, members.tolist(), strict=True):
                place.copy_(torch.tensor(volumes[member], device=device))
            self._stacks.append((members, stack))

    def slice_bent(self, which: np.ndarray, knots: Tensor) -> Tensor:
        images, device = knots.new_zeros(len(knots), SIDE, SIDE), knots.device
        for members, stack in self._stacks:
            if not len(wanted := np.flatnonzero(np.isin(which, members))):
                continue
            count, depth = stack.shape[:2]
            last, chosen = np.array(stack.shape[1:])[:, None] - 1, to_device(wanted, device)
            # grid_sample takes the axes in reverse, each from -1 to 1 over the whole stack.
            grid = at_pixels((knots[chosen] * to_device(2 / last, device) - 1).flip(1)).clamp_(-1, 1)
            middles = (2 * np.searchsorted(members, which[wanted]) + 1 - count) * depth / (count * depth - 1)
            grid[:, 2].mul_((depth - 1) / (count * depth - 1)).add_(to_device(middles[:, None, None], device))
            volume = stack.flatten(0, 1)[None, None]
            images[chosen] = grid_sample(volume, grid.movedim(1, -1)[None], align_corners=True)[0, 0]
        return images


def volumes_on(device: torch.device, volumes: Sequence[Pixels]) -> HostVolumes | DeviceVolumes:
    """Sampling repeats a volume's edge voxels, so give each a black edge."""
    return HostVolumes(volumes) if device.type == "cpu" else DeviceVolumes(volumes, device)
