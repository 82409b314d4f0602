"""The two forms of a data set: a PNG file a slice, and WebDataset shards.

`pack` runs on any worker, in any order. `store` takes a part's packed batches in order, and returns its label rows.
"""

import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sonoguide.files import written_whole
from sonoguide.imaging.datasets import layout
from sonoguide.imaging.datasets.labels import BatchLabels
from sonoguide.imaging.datasets.plan import Batch, Part
from sonoguide.imaging.datasets.png import encode_pngs
from sonoguide.imaging.datasets.render import Slices
from sonoguide.imaging.datasets.settings import DatasetSettings

_BLANK = tarfile.TarInfo("").tobuf(tarfile.USTAR_FORMAT)
_BLANK_CHECKSUM = int(_BLANK[148:154], 8)


class Packed(NamedTuple):
    rows: list[str]
    samples: list[bytes]  # each slice's tar members; none where the files are already written


def _keys(batch: Batch) -> list[str]:
    return [f"{index:09d}" for index in range(batch.first, batch.first + batch.length)]


class PngFiles:
    def __init__(self, folder: Path, settings: DatasetSettings) -> None:
        self.folder, self.settings = folder, settings
        self.subfolders = [layout.IMAGES, layout.STRUCTURES] if settings.structures else [layout.IMAGES]

    def files(self, part: Part) -> list[str]:
        return [f"{sub}/{key}.png" for batch in part.batches for key in _keys(batch) for sub in self.subfolders]

    def pack(self, batch: Batch, slices: Slices) -> Packed:
        keys, labels = _keys(batch), BatchLabels(batch, slices.poses, self.settings).as_csv()
        self._write(layout.IMAGES, keys, encode_pngs(slices.images))
        rows = [f"{layout.IMAGES}/{key}.png,{row}" for key, row in zip(keys, labels, strict=True)]
        if slices.structures is not None:
            self._write(layout.STRUCTURES, keys, encode_pngs(slices.structures))
            rows = [f"{row},{layout.STRUCTURES}/{key}.png" for key, row in zip(keys, rows, strict=True)]
        return Packed(rows, [])

    def _write(self, subfolder: str, keys: list[str], pngs: list[bytes]) -> None:
        folder = str(self.folder / subfolder)
        for key, png in zip(keys, pngs, strict=True):
            with open(f"{folder}/{key}.png", "wb") as file:  # noqa: PTH123 (making a Path costs as much as the write)
                file.write(png)

    def store(self, part: Part, batches: Iterable[Packed]) -> list[str]:
        return [row for packed in batches for row in packed.rows]


class Shards:
    def __init__(self, folder: Path, settings: DatasetSettings) -> None:
        self.folder, self.settings = folder, settings
        self.subfolders = [layout.SHARDS]

    def files(self, part: Part) -> list[str]:
        return [f"{layout.SHARDS}/{part.name}.tar"]

    def pack(self, batch: Batch, slices: Slices) -> Packed:
        labels = BatchLabels(batch, slices.poses, self.settings)
        members = {"png": encode_pngs(slices.images), "json": labels.as_json()}
        if slices.structures is not None:
            members["structures.png"] = encode_pngs(slices.structures)
        samples = [
            b"".join(_tar_member(f"{key}.{suffix}", files[n]) for suffix, files in members.items())
            for n, key in enumerate(_keys(batch))
        ]
        return Packed(labels.as_csv(), samples)

    def store(self, part: Part, batches: Iterable[Packed]) -> list[str]:
        (name,), rows, byte = self.files(part), [], 0
        with written_whole(self.folder / name, replace=True) as partial, partial.open("wb") as shard:
            for packed in batches:
                for row, sample in zip(packed.rows, packed.samples, strict=True):
                    rows.append(f"{name},{row},{byte}")
                    byte += len(sample)
                shard.write(b"".join(packed.samples))
            shard.write(bytes(2 * tarfile.BLOCKSIZE))
        return rows


def _tar_member(name: str, data: bytes) -> bytes:
    """A header with no owner and no time, the data, and its padding.

    Only the name, size and checksum vary. Building each header with `tarfile` would take a third of the whole time.
    """
    named, sized = name.encode(), b"%011o" % len(data)
    checksum = b"%06o" % (_BLANK_CHECKSUM + sum(named) + sum(sized) - sum(_BLANK[124:135]))
    header = (named.ljust(100, b"\0"), _BLANK[100:124], sized, _BLANK[135:148], checksum, _BLANK[154:])
    return b"".join((*header, data, bytes(-len(data) % tarfile.BLOCKSIZE)))


Form = PngFiles | Shards
