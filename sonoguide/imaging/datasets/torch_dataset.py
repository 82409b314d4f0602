"""A data set of either form, for torch's DataLoader."""

import torch
from torch.utils.data import Dataset

from sonoguide.files import StrPath
from sonoguide.imaging.datasets.reader import SliceSet

type Item = dict[str, torch.Tensor]


class SliceDataset(Dataset[Item]):
    """Items with `image` (1, rows, cols) uint8; `pose` (4, 4), `mm_per_pixel` and `size`, all float32; and
    `structures` (rows, cols) uint8 where the set has label maps.
    """

    def __init__(self, folder: StrPath, split: str | None = None) -> None:
        self.slices = SliceSet(folder, split)

    def __len__(self) -> int:
        return len(self.slices)

    def __getitem__(self, index: int) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Item]:
        batch = self.slices.read(indices)
        columns = {
            "image": torch.from_numpy(batch.images[:, None]),
            "pose": torch.from_numpy(batch.poses).float(),
            "mm_per_pixel": torch.from_numpy(batch.mm_per_pixel).float(),
            "size": torch.from_numpy(batch.size).float(),
        }
        if self.slices.has_structures:
            columns["structures"] = torch.from_numpy(self.slices.read_structures(indices))
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
