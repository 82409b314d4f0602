"""The Stable-Baselines3 algorithms, and the environment as they see it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import nn

from sonoguide.agents.baselines import PLANE_ACTIONS, plane_actions
from sonoguide.agents.policy import LearnedPolicy
from sonoguide.agents.symmetry import canonical
from sonoguide.geometry import Floats


class Canonical(VecEnvWrapper):
    """Shows the learner canonical observations and flips its actions back. With `planar`, it has eight actions."""

    def __init__(self, envs: VecEnv, planar: bool = False) -> None:
        super().__init__(envs, action_space=spaces.Discrete(PLANE_ACTIONS) if planar else None)
        self._planar = planar

    def reset(self) -> Floats:
        self._seen, self._signs = canonical(np.asarray(self.venv.reset()))
        return self._seen

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self._signs * (plane_actions(self._seen, actions) if self._planar else actions))

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = self.venv.step_wait()
        self._seen, self._signs = canonical(np.asarray(observations))
        if last := [infos[row] for row in np.flatnonzero(ended)]:
            flipped, _ = canonical(np.array([info["terminal_observation"] for info in last]))
            for info, observation in zip(last, flipped, strict=True):
                info["terminal_observation"] = observation
        return self._seen, rewards, ended, infos


def make_learner(algorithm: str, envs: VecEnv, seed: int, warm: bool = False) -> BaseAlgorithm:
    """`warm` learners will first be given a teacher's behaviour, so they explore less and take smaller steps."""
    network: dict[str, Any] = {"net_arch": [128, 128], "activation_fn": nn.ReLU}
    shared: dict[str, Any] = {"policy": "MlpPolicy", "seed": seed, "device": "cpu", "stats_window_size": 2000}
    shared["env"] = Canonical(envs, planar=algorithm == "dqn")
    if algorithm == "ppo":
        rate = 1.5e-4 if warm else 1e-3
        return PPO(
            learning_rate=lambda left: rate * (0.05 + 0.95 * max(left, 0)),  # the last rollout overshoots the total
            n_steps=64,
            batch_size=8 * envs.num_envs,
            n_epochs=3,
            gamma=0.997,
            gae_lambda=0.9,
            policy_kwargs=network | {"log_std_init": -2.0 if warm else -1.0},
            **shared,
        )
    shared |= {"policy_kwargs": network, "buffer_size": 500_000, "learning_starts": 20 * envs.num_envs}
    shared |= {"train_freq": 1, "gradient_steps": max(1, envs.num_envs // 64), "batch_size": 256}
    if algorithm == "sac":
        return SAC(learning_rate=1e-3, gamma=0.98, ent_coef="auto_0.01", target_entropy=-10.0, **shared)
    return DQN(learning_rate=5e-4, gamma=0.9, target_update_interval=40 * envs.num_envs, **shared)


def export(learner: Any, about: dict[str, Any]) -> LearnedPolicy:
    """The learner's deterministic policy, free of Stable-Baselines3."""
    if isinstance(learner, PPO):
        parts = [learner.policy.mlp_extractor.policy_net, learner.policy.action_net]
    elif isinstance(learner, SAC):
        parts = [learner.actor.latent_pi, learner.actor.mu]
    else:
        parts = [learner.q_net.q_net]
    linear = [layer for part in parts for layer in part.modules() if isinstance(layer, nn.Linear)]
    layers = [(layer.weight.numpy(force=True).copy(), layer.bias.numpy(force=True).copy()) for layer in linear]
    return LearnedPolicy(layers, about | {"algorithm": type(learner).__name__.lower()})
