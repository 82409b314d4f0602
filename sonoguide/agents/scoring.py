"""Running episodes: many at once for their score, or one through `Guide` to be replayed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.agents.guide import Advice, Guide
from sonoguide.agents.policy import Policy, open_policy
from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Bools, Floats, Pixels, PlaneErrors, plane_errors, vector_from_move
from sonoguide.pose_model.model import PoseModel
from sonoguide.pyenv.episodes import Episodes
from sonoguide.pyenv.observation import STEP
from sonoguide.pyenv.task import Task
from sonoguide.scans.scan import MM_PER_PIXEL, Scan

_BATCH = 256


@dataclass(frozen=True)
class Outcomes:
    """How episodes ended, one row each."""

    errors: PlaneErrors
    arrived: Bools  # what the policy said
    steps: np.ndarray
    mirrored: Bools
    scan_index: np.ndarray

    @property
    def success(self) -> Bools:
        return self.arrived & self.errors.on_target

    def summary(self, where: Bools | slice = slice(None)) -> dict[str, float]:
        """Shares of the episodes, and means over all of them, failures included."""
        columns = {"success": self.success, "false_arrival": self.arrived & ~self.success, "timed_out": ~self.arrived}
        columns |= self.errors._asdict() | {"steps": self.steps}
        return {"episodes": len(self.steps[where])} | {name: float(v[where].mean()) for name, v in columns.items()}


def run_episodes(
    policy: Policy | StrPath | None = None, episodes: int = 200, probe: str = "free", seed: int = 0, **options: Any
) -> Outcomes:
    """Play `episodes` episodes of an environment with these options. A seed gives every policy the same starts."""
    if episodes < 1:
        raise SonoguideError(f"the number of episodes must be 1 or more, not {episodes}")
    act = open_policy(policy, probe)
    world = Episodes(min(episodes, _BATCH), probe, Task(**options))
    batches = []
    for done in range(0, episodes, _BATCH):
        rows = going = world.every[: episodes - done]
        world.rng = np.random.default_rng([seed, done])
        world.begin(rows)
        while going.size:
            world.look(going)
            _, stopped, timed_out = world.act(going, act(world.observations[going]))
            going = going[~stopped & ~timed_out]
        kept = (world.stopped, world.steps, world.mirrored, world.scan_index)
        batches.append([*world.errors(rows), *(column[rows] for column in kept)])
    columns = [np.concatenate(column) for column in zip(*batches, strict=True)]
    return Outcomes(PlaneErrors(*columns[:4]), *columns[4:])


@dataclass(frozen=True)
class Replay:
    """One episode, with a row for each frame."""

    poses: Floats  # the true ones, in the mirrored head if the episode is mirrored
    images: Pixels
    advice: list[Advice]
    target: Floats
    mirrored: bool

    @property
    def errors(self) -> PlaneErrors:
        return plane_errors(self.poses, self.target)

    @property
    def success(self) -> bool:
        return bool(self.advice[-1].arrived and self.errors.on_target[-1])


def record_episode(
    scan: Scan,
    plane: str | ArrayLike = "tv",
    probe: str = "free",
    seed: int = 0,
    model: PoseModel | StrPath | None = None,
    policy: Policy | StrPath | None = None,
    **options: Any,
) -> Replay:
    """Let a `Guide`, which sees only the images and the moves, lead one episode with these environment options."""
    world = Episodes(1, probe, Task(plane, scan, observation="image", **options))
    world.rng = np.random.default_rng([seed, 0])
    world.begin(world.every)
    annotated = isinstance(plane, str) and plane in scan.planes
    guide = Guide(world.targets[0] if annotated else plane, probe, model, policy)
    poses, images, advice = [], [], []
    for _ in range(world.task.max_steps):
        world.look(world.every)
        moved = world.moves_made(world.every)[0] if world.task.tracker else None
        poses.append(world.poses[0].copy())
        images.append(world.images[0].copy())
        advice.append(guide.step(images[-1], MM_PER_PIXEL, moved))
        if advice[-1].arrived:
            break
        world.act(world.every, np.append(vector_from_move(advice[-1].move) / STEP, 0)[None])
    return Replay(np.array(poses), np.array(images), advice, world.targets[0], bool(world.mirrored[0]))
