"""`Episodes` as a Gymnasium environment and as a Gymnasium vector environment."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError
from sonoguide.geometry import Bools, Floats, Pixels
from sonoguide.pyenv.episodes import Episodes
from sonoguide.pyenv.observation import ACTION_SIZE, OBSERVATION_LIMIT, OBSERVATION_SIZE, STOP
from sonoguide.pyenv.task import Task
from sonoguide.scans.scan import IMAGE_SIZE

RENDER_MODES = ["rgb_array"]
_RENDER_ZOOM = 3
_AXES = np.eye(STOP, ACTION_SIZE)
DISCRETE_ACTIONS = np.vstack([_AXES, -_AXES, _AXES / 5, -_AXES / 5, np.eye(ACTION_SIZE)[STOP]])


def make_spaces(task: Task) -> tuple[spaces.Space, spaces.Space]:
    """One environment's observation space and action space."""
    parts: dict[str, spaces.Space] = {
        "belief": spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (OBSERVATION_SIZE,), np.float32),
        "image": spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 1), np.uint8),
    }
    discrete, continuous = spaces.Discrete(len(DISCRETE_ACTIONS)), spaces.Box(-1, 1, (ACTION_SIZE,), np.float32)
    observed = spaces.Dict(parts) if task.observation == "both" else parts[task.observation]
    return observed, discrete if task.actions == "discrete" else continuous


def continuous_actions(episodes: Episodes, actions: ArrayLike) -> Floats:
    """A user's actions, one for each environment, checked and in continuous form."""
    actions, count = np.asarray(actions), len(episodes.every)
    if episodes.task.actions == "discrete":
        known = actions.dtype.kind in "iu" and ((actions >= 0) & (actions < len(DISCRETE_ACTIONS))).all()
        if actions.shape != (count,) or not known:
            raise SonoguideError(f"each environment needs one whole number from 0 to {len(DISCRETE_ACTIONS) - 1}")
        return DISCRETE_ACTIONS[actions]
    if actions.shape != (count, ACTION_SIZE):
        raise SonoguideError(f"each of {count} environments needs six moves and a stop, but got shape {actions.shape}")
    if not np.isfinite(actions).all():
        raise SonoguideError("an action holds NaN or infinity")
    return actions


def observed(episodes: Episodes, rows: np.ndarray | int) -> Any:
    """A copy of the observations of these rows, or of one row."""
    wanted = episodes.task.observation
    parts: dict[str, np.ndarray] = {"belief": episodes.observations, "image": episodes.images[..., None]}
    if wanted == "both":
        return {name: part.take(rows, axis=0) for name, part in parts.items()}
    return parts[wanted].take(rows, axis=0)


def facts(episodes: Episodes, rows: np.ndarray) -> dict[str, Any]:
    """The `info` of these rows, as arrays."""
    errors = episodes.errors(rows)
    return (
        errors._asdict()
        | {"is_success": episodes.stopped[rows] & errors.on_target, "pose": episodes.poses[rows]}
        | {"mirrored": episodes.mirrored[rows], "scan": episodes.scan_index[rows]}
        | ({"grip": episodes.grips(rows)} if episodes.on_belly else {})
    )


def facts_by_row(episodes: Episodes, rows: np.ndarray) -> list[dict[str, Any]]:
    columns = {name: part.tolist() if part.ndim == 1 else part for name, part in facts(episodes, rows).items()}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def render(episodes: Episodes, row: int) -> Pixels:
    """The image, beside its plane and the target within the head."""
    from sonoguide.drawing.head import draw_planes_in_head

    image = episodes.take_images(np.array([row]), np.random.default_rng(0))[0]  # rendering draws no shared numbers
    zoomed = image.repeat(_RENDER_ZOOM, 0).repeat(_RENDER_ZOOM, 1)
    size = episodes.scans[episodes.scan_index[row]].size
    head = draw_planes_in_head(episodes.poses[[row]], size=size, target=episodes.targets[row], pixels=len(zoomed))
    return np.hstack([np.dstack([zoomed] * 3), head])


def checked_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, *RENDER_MODES):
        raise SonoguideError(f"unknown render_mode {render_mode!r}; choose from {', '.join(RENDER_MODES)}")
    return render_mode


class SingleEnv(gymnasium.Env):
    """One episode at a time."""

    probe: ClassVar[str]
    metadata = {"render_modes": RENDER_MODES, "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.episodes = Episodes(1, self.probe, Task(**options))
        self.observation_space, self.action_space = make_spaces(self.episodes.task)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        episodes = self.episodes
        episodes.rng = self.np_random
        episodes.begin(episodes.every)
        episodes.look(episodes.every)
        return observed(episodes, 0), facts_by_row(episodes, episodes.every)[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episodes = self.episodes
        rewards, stopped, timed_out = episodes.act(episodes.every, continuous_actions(episodes, [action]))
        episodes.look(episodes.every[~stopped])
        info = facts_by_row(episodes, episodes.every)[0]
        return observed(episodes, 0), float(rewards[0]), bool(stopped[0]), bool(timed_out[0]), info

    def render(self) -> Any:
        return render(self.episodes, 0) if self.render_mode else None


class BatchedEnv(gymnasium.vector.VectorEnv):
    """`num_envs` episodes in one process, with one pass of the pose model a step. All autoreset modes work."""

    probe: ClassVar[str]
    metadata = SingleEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self.num_envs, self.render_mode = num_envs, checked_render_mode(render_mode)
        self.metadata = self.metadata | {"autoreset_mode": AutoresetMode(autoreset_mode)}
        limit: dict[str, Any] = {} if max_episode_steps is None else {"max_steps": max_episode_steps}
        self.episodes = Episodes(num_envs, self.probe, Task(**options | limit))
        self.single_observation_space, self.single_action_space = make_spaces(self.episodes.task)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` is one number or a list of them, for the whole batch. `options["reset_mask"]` picks the rows."""
        if isinstance(seed, list | tuple):
            self.np_random, seed = np.random.default_rng(seed), None
        super().reset(seed=seed)
        episodes = self.episodes
        episodes.rng = self.np_random
        rows = episodes.every[(options or {}).get("reset_mask", ...)]
        episodes.begin(rows)
        episodes.look(rows)
        self._ended[rows] = False
        return observed(episodes, episodes.every), self._info()

    def step(self, actions: Any) -> tuple[Any, Floats, Bools, Bools, dict[str, Any]]:
        episodes, mode = self.episodes, self.metadata["autoreset_mode"]
        actions = continuous_actions(episodes, actions)
        if self._ended.any():
            if mode is AutoresetMode.DISABLED:
                raise SonoguideError("an episode has ended; call reset(options={'reset_mask': ended}) before stepping")
            episodes.begin(episodes.every[self._ended])
        going = episodes.every[~self._ended]
        rewards, (stopped, timed_out) = np.zeros(self.num_envs), np.zeros((2, self.num_envs), bool)
        rewards[going], stopped[going], timed_out[going] = episodes.act(going, actions[going])
        episodes.look(episodes.every[~stopped])
        self._ended, final = stopped | timed_out, {}
        if mode is AutoresetMode.SAME_STEP and (rows := episodes.every[self._ended]).size:
            last = np.full(self.num_envs, None, object)
            for row in rows:
                last[row] = observed(episodes, row)
            final = {"final_obs": last, "final_info": self._info(self._ended)}
            final |= {"_final_obs": self._ended.copy(), "_final_info": self._ended.copy()}
            episodes.begin(rows)
            episodes.look(rows)
            self._ended[rows] = False
        return observed(episodes, episodes.every), rewards, stopped, timed_out, self._info() | final

    def _info(self, present: Bools | bool = True) -> dict[str, Any]:
        info = facts(self.episodes, self.episodes.every)
        return info | {f"_{name}": np.full(self.num_envs, present) for name in info}

    def render(self) -> Any:
        return tuple(render(self.episodes, row) for row in range(self.num_envs)) if self.render_mode else None
