"""From files to the place of each of their frames."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoguide.files import SonoguideError, StrPath
from sonoguide.guidance.clips import located_together
from sonoguide.guidance.following import HeadFollower
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.placement import Placement
from sonoguide.guidance.readers.files import files_under, read_frames
from sonoguide.pose_model.model import PoseModel

type Report = Callable[[SonoguideError], object]

_BATCH = 16


class _Read(NamedTuple):
    file: Path
    number: int
    frame: Frame
    clip: int | None  # the same for frames that are located together


def locate_files(
    names: Iterable[StrPath],
    model: PoseModel,
    on_fault: Report,
    *,
    mm_per_pixel: float | None = None,
    one_clip: bool = False,
) -> Iterator[Placement]:
    """Place every frame of these files and folders, in order. Each bad file goes to `on_fault`, and the rest are done.

    `mm_per_pixel` replaces the files' own. With `one_clip`, all the frames are one sweep over one head.
    """
    reads = _ahead(_read_all(names, on_fault, mm_per_pixel, one_clip))
    for (clip, *_), alike in groupby(reads, lambda read: (read.clip, read.frame.pixels.shape, read.frame.mm_per_pixel)):
        if clip is None:
            yield from _locate_alike(alike, model)
        else:
            yield from located_together(_locate_alike(alike, HeadFollower(model)))


def _read_all(
    names: Iterable[StrPath], on_fault: Report, mm_per_pixel: float | None, one_clip: bool
) -> Iterator[_Read]:
    for count, file in enumerate(_files(names, on_fault)):
        try:
            for number, frame in enumerate(read_frames(file)):
                clip = 0 if one_clip else None if frame.seconds is None else count
                yield _Read(file, number, replace(frame, mm_per_pixel=mm_per_pixel or frame.mm_per_pixel), clip)
        except SonoguideError as fault:
            on_fault(fault)


def _ahead(reads: Iterator[_Read]) -> Iterator[_Read]:
    """The same frames, with the next batch decoded on another thread while this one is located."""
    with ThreadPoolExecutor(1, "sonoguide-decode") as decoder:
        coming = decoder.submit(list, islice(reads, _BATCH))
        while batch := coming.result():
            coming = decoder.submit(list, islice(reads, _BATCH))
            yield from batch


def _files(names: Iterable[StrPath], on_fault: Report) -> Iterator[Path]:
    for path in map(Path, names):
        files = files_under(path) if path.is_dir() else [path]
        if not files:
            on_fault(SonoguideError(f"{path} holds no pictures, videos or DICOM files"))
        yield from files


def _locate_alike(reads: Iterator[_Read], model: PoseModel | HeadFollower) -> Iterator[Placement]:
    while batch := list(islice(reads, _BATCH)):
        found = model.locate(np.array([read.frame.pixels for read in batch]), batch[0].frame.mm_per_pixel)
        assert found.scale is not None
        numbers = np.column_stack([found.size, found.scale, found.sigma_mm, found.sigma_deg]).tolist()
        for read, is_brain, pose, row in zip(batch, found.is_brain, found.poses, numbers, strict=True):
            yield Placement(read.file, read.number, read.frame, bool(is_brain), pose, *row)
