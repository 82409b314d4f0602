"""What every page can reach."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sonoguide.pose_model.model import PoseModel
from sonoguide.trainer.device import Device
from sonoguide.trainer.library import Library
from sonoguide.trainer.parts.theme import page_frame
from sonoguide.trainer.records import Records


@dataclass(frozen=True)
class Site:
    library: Library
    records: Records
    model: PoseModel
    device: Device | None
    seeds: Iterator[int | None]  # of successive exercises


def site_frame(title: str) -> AbstractContextManager[None]:
    return page_frame(title, {"Practise": "/", "Progress": "/progress", "Annotate": "/annotate"})
