"""The settings of `sonoguide train agent`: one dataclass is its flags and its help."""

from dataclasses import dataclass, field
from typing import Any

from sonoguide.files import SonoguideError

DEFAULT_STEPS = {"ppo": 3_000_000, "sac": 2_000_000, "dqn": 2_000_000}


def _setting(default: Any, text: str, **keywords: Any) -> Any:
    return field(default=default, metadata={"help": text, **keywords})


@dataclass(frozen=True)
class Settings:
    algorithm: str = _setting("ppo", "dqn has the literature's 8 actions and sign reward", choices=tuple(DEFAULT_STEPS))
    probe: str = _setting("free", "which environment", choices=("free", "belly"))
    steps: int | None = _setting(None, "environment steps in all (default: the algorithm's own)", type=int)
    envs: int = _setting(256, "environments side by side")
    warm_start: int = _setting(60, "rounds in which PPO first copies a scripted prober; 0 learns from nothing")
    model: str = _setting("simulated", "a pose model's file, or an unseen fetus's errors without images")
    errors: str | None = _setting(None, "an error model's file (default: the shipped one)", type=str)
    seed: int = _setting(0, "of the episodes and the networks")

    def __post_init__(self) -> None:
        if self.algorithm not in DEFAULT_STEPS:
            raise SonoguideError(f"unknown algorithm {self.algorithm!r}; choose from {', '.join(DEFAULT_STEPS)}")
        for name, least in (("total_steps", 1), ("envs", 1), ("warm_start", 0), ("seed", 0)):
            if (value := getattr(self, name)) < least:
                raise SonoguideError(f"{name.removeprefix('total_')} must be {least} or more, not {value}")

    @property
    def total_steps(self) -> int:
        return DEFAULT_STEPS[self.algorithm] if self.steps is None else self.steps
