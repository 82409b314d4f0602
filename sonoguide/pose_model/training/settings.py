"""The settings of a training run, which are also the flags of `sonoguide train pose`."""

from dataclasses import dataclass, field
from typing import Any

from sonoguide.files import SonoguideError


def _setting(default: Any, meaning: str, **keywords: Any) -> Any:
    return field(default=default, metadata={"help": meaning, **keywords})


@dataclass(frozen=True)
class PoseTraining:
    steps: int = _setting(60_000, "optimiser steps")
    batch: int = _setting(96, "images a step in each process")
    rate: float = _setting(0.01, "the peak learning rate")
    phantoms: int = _setting(32, "how many phantoms to make")
    phantom_share: float = _setting(0.3, "the share of heads drawn from them, when there are real scans too")
    leave_out_group: int | None = _setting(
        None, "leave out this group of the 2D pictures' patients", type=int, choices=range(4)
    )
    start_from: str | None = _setting(None, "a model file to go on from; 'shipped' is the one in the package", type=str)
    seed: int = _setting(0, "for the weights and the images")

    def __post_init__(self) -> None:
        for name, least in (("steps", 1), ("batch", 4), ("rate", 1e-9), ("phantoms", 0), ("seed", 0)):
            if not getattr(self, name) >= least:
                raise SonoguideError(f"{name} must be at least {least}, not {getattr(self, name)}")
        if not 0 < self.phantom_share < 1:
            raise SonoguideError(f"phantom_share must lie between 0 and 1, not {self.phantom_share}")
