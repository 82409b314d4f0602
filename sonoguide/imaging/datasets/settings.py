"""What decides a data set's bytes, apart from its scans. Each field is a flag of `sonoguide dataset`."""

import math
from dataclasses import dataclass, field
from typing import Any

from sonoguide.files import SonoguideError

SAMPLINGS = ("near", "wide", "axial", "sphere", "mix", "fibonacci", "sweeps")
FORMATS = ("png", "shards")
MAX_IMAGE_SIZE = 2048
MAX_SWEEP_PIXELS = 1 << 28

_FIELD_OF_VIEW_MM = 96.0


def _flag(default: Any, help: str, **keywords: Any) -> Any:
    return field(default=default, metadata={"help": help, **keywords})


@dataclass(frozen=True)
class DatasetSettings:
    count: int = _flag(1000, "slices in all, shared evenly among the scans", metavar="N")
    seed: int = _flag(0, "the same seed gives the same bytes", metavar="N")
    format: str = _flag("png", "one file a slice, or WebDataset tar files", choices=FORMATS)
    shard_size: int = _flag(8192, "the most slices in a shard", metavar="N")
    image_size: int = _flag(128, "the side of each image", metavar="PIXELS")
    mm_per_pixel: float | None = _flag(None, "(default: so that an image is 96 mm wide)", type=float, metavar="MM")
    sampling: str = _flag("wide", "how the planes are chosen", choices=SAMPLINGS)
    plane: str = _flag("tv", "the standard or annotated plane around which mix and sweeps gather", metavar="NAME")
    dense_share: float = _flag(0.25, "the share of mix that is close to that plane", metavar="SHARE")
    sweep_frames: int = _flag(120, "the length of each sweep, at 30 frames a second", metavar="N")
    sector: bool = _flag(False, "cut each image to a curved probe's sector")
    effects: bool = _flag(False, "the sector with attenuation, shadows, thickness, gain and noise")
    masks: bool = _flag(False, "Yeung's masks: a third each of none, a circle and the skull's outline")
    structures: bool = _flag(False, "also write a label map of each slice; phantoms only")

    def __post_init__(self) -> None:
        self._require("count", self.count >= 1, "1 or more")
        self._require("seed", self.seed >= 0, "0 or more")
        self._require("format", self.format in FORMATS, " or ".join(FORMATS))
        self._require("shard_size", self.shard_size >= 1, "1 or more")
        self._require("image_size", 8 <= self.image_size <= MAX_IMAGE_SIZE, f"from 8 to {MAX_IMAGE_SIZE}")
        self._require("mm_per_pixel", 0 < self.pixel_mm < math.inf, "a positive number")
        self._require("sampling", self.sampling in SAMPLINGS, f"one of {', '.join(SAMPLINGS)}")
        self._require("dense_share", 0 <= self.dense_share <= 1, "from 0 to 1")
        self._require(
            "plane", self.plane == "tv" or self.sampling in ("mix", "sweeps"), "tv unless --sampling is mix or sweeps"
        )
        if self.sampling == "sweeps":
            most = MAX_SWEEP_PIXELS // self.image_size**2
            self._require("sweep_frames", 2 <= self.sweep_frames <= most, f"from 2 to {most} at this image size")

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise SonoguideError(f"--{name.replace('_', '-')} must be {rule}, not {getattr(self, name)}")

    @property
    def pixel_mm(self) -> float:
        return _FIELD_OF_VIEW_MM / self.image_size if self.mm_per_pixel is None else self.mm_per_pixel
