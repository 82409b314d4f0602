"""The options that both environments take: the hand, the reward and the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import PLANE_TOLERANCE, Bools, Floats, PlaneErrors
from sonoguide.imaging.pose_ranges import POSE_RANGES
from sonoguide.imaging.source import ImageSource
from sonoguide.pose_model.model import PoseModel
from sonoguide.pyenv.error_model import ErrorModel
from sonoguide.scans.scan import Scan

STARTS = (*POSE_RANGES, "lost")
MAX_STEPS = 60


class Hand(NamedTuple):
    """How exactly moves are obeyed: a uniform share of each, plus a normal tremble on each axis."""

    least_share: float = 1.0
    most_share: float = 1.0
    tremble_mm: float = 0.0
    tremble_deg: float = 0.0


HANDS = {"exact": Hand(), "human": Hand(0.5, 1.0, 0.3, 0.5), "slow": Hand(0.2, 0.5, 0.15, 0.25)}


class Transition(NamedTuple):
    """What a reward function is told about one step of N environments."""

    before: PlaneErrors
    after: PlaneErrors
    moves: Floats  # (N, 6): the move vectors made
    stopped: Bools
    timed_out: Bools


def default_reward(step: Transition) -> Floats:
    """0.1 for each tolerance gained, less 0.01 a step; 1 for stopping on the target, and -1 for stopping off it."""
    gained = tolerances_away(step.before) - tolerances_away(step.after)
    return 0.1 * gained - 0.01 + step.stopped * np.where(step.after.on_target, 1.0, -1.0)


def sign_reward(step: Transition) -> Floats:
    """The literature's reward: 1 for coming nearer to the target plane, and -1 for going further."""
    return np.sign(tolerances_away(step.before) - tolerances_away(step.after))


def tolerances_away(errors: PlaneErrors) -> Floats:
    return np.linalg.norm(np.stack(errors, axis=-1) / PLANE_TOLERANCE, axis=-1)


@dataclass(frozen=True)
class Task:
    """The keyword arguments of both environments. `FindPlaneEnv` describes them."""

    plane: str | ArrayLike | Sequence[str | ArrayLike] = "tv"
    scans: Scan | StrPath | Sequence[Scan | StrPath] | None = None
    start: str | Sequence[str] = "wide"
    observation: str = "belief"
    actions: str = "continuous"
    hand: str | Hand | Sequence[str | Hand] = "exact"
    tracker: bool | float = True
    fetal_motion: float | None = None
    reward: Callable[[Transition], Floats] = default_reward
    max_steps: int = MAX_STEPS
    model: PoseModel | StrPath | None = None
    errors: ErrorModel | None = None
    source: ImageSource | None = None

    def __post_init__(self) -> None:
        _check_choice("observation", self.observation, ("belief", "image", "both"))
        _check_choice("kind of actions", self.actions, ("continuous", "discrete"))
        for start in self.starts:
            _check_choice("start", start, STARTS)
        if not (self.starts and self.planes and self.hands):
            raise SonoguideError("a list of planes, starts or hands cannot be empty")
        if not all(0 <= hand[0] <= hand[1] < np.inf and 0 <= min(hand) <= max(hand) < np.inf for hand in self.hands):
            raise SonoguideError(f"a hand needs 0 <= least_share <= most_share and no negative tremble: {self.hand}")
        if not 0 <= self.tracker <= 1:
            raise SonoguideError(f"tracker must be True, False or a share of episodes, not {self.tracker!r}")
        if self.fetal_motion is not None and not 0 <= self.fetal_motion < np.inf:
            raise SonoguideError(f"fetal_motion must be 0 or more, not {self.fetal_motion!r}")
        if self.max_steps < 1:
            raise SonoguideError(f"max_steps must be 1 or more, not {self.max_steps!r}")

    @property
    def simulated(self) -> bool:
        return isinstance(self.model, str) and self.model == "simulated"

    @property
    def scan_names(self) -> list[Scan | StrPath]:
        if isinstance(self.scans, Sequence) and not isinstance(self.scans, str):
            return list(self.scans)
        return [self.scans or "phantom"]

    @property
    def starts(self) -> list[str]:
        return [self.start] if isinstance(self.start, str) else list(self.start)

    @property
    def planes(self) -> list[str | ArrayLike]:
        several = isinstance(self.plane, list | tuple) and not (len(self.plane) and np.ndim(self.plane[0]) == 1)
        return list(self.plane) if several else [self.plane]  # type: ignore[arg-type, list-item]

    @property
    def hands(self) -> list[Hand]:
        hands = [self.hand] if isinstance(self.hand, str | Hand) else self.hand
        for hand in hands:
            if not isinstance(hand, Hand):
                _check_choice("hand", hand, tuple(HANDS))
        return [hand if isinstance(hand, Hand) else HANDS[hand] for hand in hands]


def _check_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SonoguideError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")
