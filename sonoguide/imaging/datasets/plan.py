"""Dividing a data set into parts and batches. It depends on the scans and settings alone, never on the workers."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from sonoguide.files import SonoguideError
from sonoguide.geometry import STANDARD_PLANES
from sonoguide.imaging.datasets import layout
from sonoguide.imaging.datasets.settings import DatasetSettings
from sonoguide.scans.scan import Scan
from sonoguide.scans.sidecar import Sidecar, sidecar_path

_BATCH_SLICES = 128
_BATCH_PIXELS = 1 << 22
_PNG_PART_SLICES = 1024


@dataclass(frozen=True, eq=False)
class Subject:
    """A scan's place in a data set."""

    scan: Scan
    number: int
    name: str  # unique in the set
    fetus: str
    split: str
    count: int
    voxels_sha256: str


class Batch(NamedTuple):
    """Consecutive slices of one scan that share a random stream. A sweep is one batch."""

    subject: Subject
    number: int  # among all the set's batches
    first: int  # among all the set's slices
    first_in_scan: int
    length: int


class Part(NamedTuple):
    """Batches of one split that are written, and resumed, as one. In a set of shards, a shard."""

    number: int
    name: str
    batches: list[Batch]

    @property
    def slices(self) -> int:
        return sum(batch.length for batch in self.batches)


class Plan:
    def __init__(self, settings: DatasetSettings, scans_by_split: dict[str, Sequence[Scan]]) -> None:
        self.settings = settings
        self.subjects = _subjects(scans_by_split, settings.count)
        for subject in self.subjects:
            subject.scan.plane(settings.plane)  # raises for a plane that this scan lacks
            if settings.structures and subject.scan.structures is None:
                raise SonoguideError(f"--structures needs phantoms, and {subject.name} has no labelled structures")

    def parts(self) -> Iterator[Part]:
        settings = self.settings
        part_slices = settings.shard_size if settings.format == "shards" else _PNG_PART_SLICES
        batch_slices = min(_BATCH_SLICES, _BATCH_PIXELS // settings.image_size**2, settings.shard_size)
        if settings.sampling == "sweeps":
            batch_slices = settings.sweep_frames
        number, batch_number, first = 0, 0, 0
        for split in layout.SPLITS:
            turns = self._turns(split, batch_slices)
            while chosen := list(islice(turns, max(1, part_slices // batch_slices))):
                batches = []
                for subject, start in chosen:
                    batches.append(Batch(subject, batch_number, first, start, min(batch_slices, subject.count - start)))
                    batch_number, first = batch_number + 1, first + batches[-1].length
                yield Part(number, f"{split}-{number:06d}", batches)
                number += 1

    def _turns(self, split: str, batch_slices: int) -> Iterator[tuple[Subject, int]]:
        """The scans of a split take turns, a batch each, so that a shard mixes them."""
        for start in range(0, math.ceil(self.settings.count / len(self.subjects)), batch_slices):
            yield from ((each, start) for each in self.subjects if each.split == split and start < each.count)

    def manifest(self) -> dict[str, Any]:
        manifest = {
            "kind": layout.KIND,
            "version": layout.VERSION,
            "seed": self.settings.seed,
            "count": self.settings.count,
            "settings": asdict(self.settings) | {"mm_per_pixel": self.settings.pixel_mm},
            "scans": [_describe(subject, self.settings.plane) for subject in self.subjects],
        }
        if self.settings.structures:
            from sonoguide.scans.phantom import Structure

            manifest["structures"] = {structure.name.lower(): structure.value for structure in Structure}
        return manifest


def _subjects(scans_by_split: dict[str, Sequence[Scan]], count: int) -> list[Subject]:
    """Each scan once, in the split of its fetus. Holding one scan out holds out every scan of that fetus."""
    found: dict[str, tuple[Scan, str, str]] = {}  # by checksum: the scan, its unique name and its fetus
    held_out: dict[str, str] = {}
    for split, scans in scans_by_split.items():
        for scan in scans:
            checksum = hashlib.sha256(np.ascontiguousarray(scan.voxels).data).hexdigest()
            if checksum not in found:
                name = _unused(scan.name, [name for _, name, _ in found.values()])
                found[checksum] = scan, name, _fetus(scan) or name
            fetus = found[checksum][2]
            if split != "train" and held_out.setdefault(fetus, split) != split:
                raise SonoguideError(f"the fetus {fetus} is in both --val and --test; a fetus belongs to one split")
    if count < len(found) or not found:
        raise SonoguideError(f"a data set needs a scan, and a slice of each: {count} cannot cover {len(found)} scans")
    each, extra = divmod(count, len(found))
    return [
        Subject(scan, number, name, fetus, held_out.get(fetus, "train"), each + (number < extra), checksum)
        for number, (checksum, (scan, name, fetus)) in enumerate(found.items())
    ]


def _unused(name: str, taken: list[str]) -> str:
    candidates = [name, *(f"{name}-{n}" for n in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _fetus(scan: Scan) -> str | None:
    """The sidecar's `fetus`. Phantoms of one seed are one fetus at different ages."""
    if scan.path is not None:
        fetus = Sidecar.read(sidecar_path(scan.path)).other.get("fetus")
        return None if fetus is None else str(fetus)
    return f"phantom-{scan.name.rpartition('-')[2]}" if scan.name.startswith("phantom-") else None


def _describe(subject: Subject, plane: str) -> dict[str, Any]:
    scan, file_sha256 = subject.scan, None
    if scan.path is not None:
        with scan.path.open("rb") as file:
            file_sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return {
        "name": subject.name,
        "fetus": subject.fetus,
        "split": subject.split,
        "count": subject.count,
        "sha256": file_sha256,
        "voxels_sha256": subject.voxels_sha256,
        "size": float(scan.size),
        "weeks": None if scan.weeks is None else float(scan.weeks),
        "head_from_voxel": scan.head_from_voxel.round(9).tolist(),
        "planes": {name: scan.plane(name).round(9).tolist() for name in (*STANDARD_PLANES, plane)},
    }
