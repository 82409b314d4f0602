"""The settings of a training run, which are also the flags of `sonoguide train pose`."""

from dataclasses import dataclass, field
from typing import Any

from sonoguide.files import SonoguideError

NETWORK_NAMES = ("coordinates", "di-vece", "yeung", "yeung-no-attention", "yeung-vgg")
SAMPLINGS = ("mixed", "di-vece", "yeung")

# Di Vece trains for 50 epochs of 75,088 images and gives no rate. Yeung gives no length; this is 50 of their epochs.
AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "di-vece": {"network": "di-vece", "sampling": "di-vece", "batch": 100, "steps": 37_544},
    "yeung": {"network": "yeung-vgg", "sampling": "yeung", "batch": 32, "rate": 1e-4, "steps": 234_375},
}


def _setting(default: Any, meaning: str, **keywords: Any) -> Any:
    return field(default=default, metadata={"help": meaning, **keywords})


@dataclass(frozen=True)
class PoseTraining:
    network: str = _setting("coordinates", "ours, or a published one", choices=NETWORK_NAMES)
    steps: int = _setting(20_000, "optimiser steps")
    batch: int = _setting(128, "images a step in each process")
    rate: float | None = _setting(None, "the peak learning rate (default: what suits the network)", type=float)
    sampling: str = _setting("mixed", "of planes; yeung also masks the images", choices=SAMPLINGS)
    phantoms: int = _setting(96, "how many phantoms to make")
    phantom_share: float = _setting(0.3, "the share of heads drawn from them, when there are real scans too")
    leave_out_group: int | None = _setting(
        None, "leave out this group of the 2D pictures' patients", type=int, choices=range(4)
    )
    start_from: str | None = _setting(None, "a model file to go on from; 'shipped' is the one in the package", type=str)
    seed: int = _setting(0, "for the weights and the images")

    def __post_init__(self) -> None:
        for name, least in (("steps", 1), ("batch", 4), ("phantoms", 0), ("seed", 0)):
            if not getattr(self, name) >= least:
                raise SonoguideError(f"{name} must be at least {least}, not {getattr(self, name)}")
        for name, known in (("network", NETWORK_NAMES), ("sampling", SAMPLINGS)):
            if getattr(self, name) not in known:
                raise SonoguideError(f"{name} must be one of {', '.join(known)}, not {getattr(self, name)!r}")
        if self.rate is not None and not 0 < self.rate < 1:
            raise SonoguideError(f"rate must lie between 0 and 1, not {self.rate}")
        if not 0 < self.phantom_share < 1:
            raise SonoguideError(f"phantom_share must lie between 0 and 1, not {self.phantom_share}")
