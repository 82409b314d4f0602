"""`Episodes` as a Stable-Baselines3 `VecEnv`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sonoguide.pyenv import forms
from sonoguide.pyenv.episodes import Episodes
from sonoguide.pyenv.task import Task


class BatchedVecEnv(VecEnv):
    """`num_envs` episodes of `sonoguide/FindPlane-v0` or `sonoguide/ScanBelly-v0`, with their options.

    An episode's last step has a full `info`, with `terminal_observation` and the `episode` entry that Stable-Baselines3
    logs. Other steps' are empty, which keeps large batches quick.
    """

    def __init__(self, env_id: str, num_envs: int, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode, self.metadata = forms.checked_render_mode(render_mode), forms.SingleEnv.metadata
        probe = load_env_creator(str(gymnasium.spec(env_id).entry_point)).probe  # type: ignore[union-attr]
        self.episodes = Episodes(num_envs, probe, Task(**options))
        self._returns = np.zeros(num_envs)
        super().__init__(num_envs, *forms.make_spaces(self.episodes.task))

    def reset(self) -> Any:
        episodes = self.episodes
        if self._seeds[0] is not None:
            episodes.rng = np.random.default_rng(self._seeds[0])
        self._reset_seeds()
        self._returns[:] = 0
        episodes.begin(episodes.every)
        episodes.look(episodes.every)
        return forms.observed(episodes, episodes.every)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = forms.continuous_actions(self.episodes, actions)

    def step_wait(self) -> VecEnvStepReturn:
        episodes = self.episodes
        rewards, stopped, timed_out = episodes.act(episodes.every, self._actions)
        self._returns += rewards
        episodes.look(episodes.every[timed_out])
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if (ended := episodes.every[stopped | timed_out]).size:
            for row, info in zip(ended, forms.facts_by_row(episodes, ended), strict=True):
                infos[row] = info | {
                    "terminal_observation": forms.observed(episodes, row),
                    "TimeLimit.truncated": bool(timed_out[row]),
                    "episode": {"r": float(self._returns[row]), "l": int(episodes.steps[row])},
                }
            self._returns[ended] = 0
            episodes.begin(ended)
        episodes.look(episodes.every)
        return forms.observed(episodes, episodes.every), rewards.astype(np.float32), stopped | timed_out, infos

    def get_images(self) -> list[np.ndarray]:
        return [forms.render(self.episodes, row) for row in range(self.num_envs)]

    def close(self) -> None:
        """Nothing is held open: whoever makes an image source closes it."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """The environments are one object, so this sets it for all."""
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """The environments are one object, so this calls it once."""
        return [getattr(self, method_name)(*args, **kwargs)] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
