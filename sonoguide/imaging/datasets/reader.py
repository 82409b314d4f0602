"""Reading a data set of either form as NumPy arrays."""

import csv
import json
import sys
import tarfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Floats, Pixels, rigid
from sonoguide.imaging.datasets import layout

_NUMBERS = (*layout.POSE_COLUMNS, "mm_per_pixel", "size")
_REQUIRED = ("file", "scan", "split", *_NUMBERS)
_TEXTS = ("file", "scan", "fetus", "split", "structures_file")


class LabelledSlices(NamedTuple):
    images: Pixels  # (N, rows, cols)
    poses: Floats  # (N, 4, 4), in that head's own millimetres
    mm_per_pixel: Floats
    size: Floats


def is_dataset(path: StrPath) -> bool:
    """Whether `path` is a data set's folder, finished or not."""
    return any((Path(path) / name).exists() for name in (layout.MANIFEST, layout.UNFINISHED))


class SliceSet:
    """A finished data set, or one split of it. The labels are held in memory, and images are read on demand."""

    def __init__(self, folder: StrPath, split: str | None = None) -> None:
        self.folder = Path(folder).absolute()
        self.manifest = _read_manifest(self.folder)
        self.labels = _read_labels(self.folder / layout.LABELS)  # a structured array, one field a column
        if split is not None:
            self.labels = self.labels[self.labels["split"] == split]
        if not len(self.labels):
            splits = ", ".join(dict.fromkeys(scan["split"] for scan in self.manifest["scans"]))
            raise SonoguideError(
                f"{folder} has no slices in the split {split or 'any'!r}; it was written with {splits}"
            )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def image_size(self) -> int:
        return self.manifest["settings"]["image_size"]

    @property
    def has_structures(self) -> bool:
        return self.manifest["settings"]["structures"]

    def read(self, indices: ArrayLike) -> LabelledSlices:
        rows = self.labels[np.asarray(indices, np.intp)]
        c, u, v = (np.stack([rows[f"{vector}_{axis}"] for axis in "xyz"], axis=-1) for vector in "cuv")
        poses = rigid(np.stack([u, v, np.cross(u, v)], axis=-1), c)
        return LabelledSlices(self._images(rows, False), poses, rows["mm_per_pixel"].copy(), rows["size"].copy())

    def random_batch(self, count: int, rng: np.random.Generator) -> LabelledSlices:
        return self.read(rng.integers(len(self), size=count))

    def read_structures(self, indices: ArrayLike) -> Pixels:
        """Label maps (N, rows, cols). The manifest's `structures` names their codes."""
        if not self.has_structures:
            raise SonoguideError(f"{self.folder} has no label maps; write it from phantoms with --structures")
        return self._images(self.labels[np.asarray(indices, np.intp)], True)

    def _images(self, rows: NDArray[Any], structures: bool) -> Pixels:
        images = np.empty((len(rows), self.image_size, self.image_size), np.uint8)
        in_shards = layout.SHARD_BYTE in (rows.dtype.names or ())
        for image, row in zip(images, rows, strict=True):
            file = row["structures_file" if structures and not in_shards else "file"]
            image[:] = _read_image(
                self.folder / file, row[layout.SHARD_BYTE] if in_shards else None, structures, image.shape
            )
        return images


def read_samples(folder: Path, indices: list[int]) -> tuple[list[Pixels], list[str]]:
    """The images and scans of a few rows, without holding all the labels."""
    wanted, images, scans = set(indices), [], []
    with (folder / layout.LABELS).open(encoding="utf-8", newline="") as labels:
        rows = csv.reader(labels)
        header = next(rows)
        for cells in (cells for index, cells in enumerate(rows) if index in wanted):
            row = dict(zip(header, cells, strict=True))
            images.append(_read_image(folder / row["file"], row.get(layout.SHARD_BYTE)))
            scans.append(row["scan"])
    return images, scans


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / layout.MANIFEST
    if not path.exists():
        if (folder / layout.UNFINISHED).exists():
            raise SonoguideError(f"{folder} is unfinished; repeat its `sonoguide dataset` command to resume it")
        raise SonoguideError(
            f"{folder} is not a data set: it has no {layout.MANIFEST}; make one with `sonoguide dataset`"
        )
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise SonoguideError(f"cannot read {path}: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("kind") != layout.KIND:
        raise SonoguideError(f"{path} is not the manifest of a data set; make one with `sonoguide dataset`")
    if (version := manifest.get("version")) != layout.VERSION:
        raise SonoguideError(f"{folder} is version {version!r}, and this sonoguide reads version {layout.VERSION}")
    return manifest


def _read_labels(path: Path) -> NDArray[Any]:
    """Columns are found by name, so rows and columns that the user has dropped, added or reordered do no harm."""
    try:
        with path.open(encoding="utf-8-sig") as file, warnings.catch_warnings(action="ignore"):  # of an empty file
            header = next(csv.reader(file), [])
            if missing := [name for name in _REQUIRED if name not in header]:
                raise ValueError(f"its first line lacks the column {missing[0]!r}; it must be comma-separated")
            numbers = (*_NUMBERS, layout.SHARD_BYTE, "sequence", "frame")
            used = {
                n: name
                for n, name in enumerate(header)
                if name in _TEXTS + numbers or name.endswith(("_offset_mm", "_tilt_deg"))
            }
            labels = np.loadtxt(
                file,
                dtype=[(name, object if name in _TEXTS else np.float64) for name in used.values()],
                delimiter=",",
                quotechar='"',
                comments=None,
                usecols=list(used),
                converters={n: sys.intern for n, name in used.items() if name in _TEXTS},
                ndmin=1,
            )
        if broken := [name for name in _NUMBERS if not np.isfinite(labels[name]).all()]:
            raise ValueError(f"the column {broken[0]!r} holds NaN or infinity")
    except (OSError, ValueError) as error:
        raise SonoguideError(f"cannot read {path}: {error}") from error
    return labels


def _read_image(path: Path, shard_byte: Any, structures: bool = False, shape: tuple[int, ...] | None = None) -> Pixels:
    try:
        with path.open("rb") as file:
            if shard_byte is None:
                png = file.read()
            else:
                file.seek(int(shard_byte))
                for _ in range(3 if structures else 1):  # a slice's members: image, labels, label map
                    length = tarfile.TarInfo.frombuf(file.read(tarfile.BLOCKSIZE), "ascii", "replace").size
                    png = file.read(length + -length % tarfile.BLOCKSIZE)[:length]
    except (OSError, tarfile.TarError) as error:
        raise SonoguideError(f"cannot read {path} ({error}); copy or write the data set again") from error
    image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE) if png else None
    if image is None or image.shape != (shape or image.shape):
        raise SonoguideError(f"{path} is damaged or resized; copy or write the data set again")
    return image.astype(np.uint8, copy=False)
