"""Starting PPO from a teacher's behaviour, by DAgger: the learner drives, and the teacher labels where it goes."""

from collections import deque
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss, smooth_l1_loss
from tqdm import tqdm

from sonoguide.agents.policy import Policy
from sonoguide.pyenv.observation import STOP, STOP_ABOVE

_STEPS_A_ROUND, _UPDATES_A_ROUND, _ROUNDS_KEPT, _BATCH = 32, 150, 20, 512
_STOP_SHARPNESS = 6.0  # logits for each unit of the stop action


def clone(learner: PPO, teacher: Policy, rounds: int, progress: bool = True) -> None:
    """Fit the actor to the teacher's actions, and the critic to the returns that follow."""
    policy, rng = learner.policy, np.random.default_rng(learner.seed)
    optimiser = torch.optim.Adam(policy.parameters(), fused=True)
    kept: deque[list[torch.Tensor]] = deque(maxlen=_ROUNDS_KEPT)
    observations = learner.env.reset()  # type: ignore[union-attr]
    for done in tqdm(range(rounds), "copying the prober", unit="round", disable=not progress):
        observations, lesson = _play(learner, teacher, observations, max(0.0, 1 - 4 * done / rounds), rng)
        kept.append(lesson)
        seen, taught, returns = (torch.cat(column) for column in zip(*kept, strict=True))
        optimiser.param_groups[0]["lr"] = 3e-3 * (1 - done / rounds) + 5e-5
        for batch in torch.randint(len(seen), (_UPDATES_A_ROUND, _BATCH)):
            acting, valuing = policy.mlp_extractor(seen[batch])
            actions, wanted = policy.action_net(acting), taught[batch]
            stop_logits = _STOP_SHARPNESS * (actions[:, STOP] - STOP_ABOVE)
            loss = smooth_l1_loss(actions[:, :STOP], wanted[:, :STOP], beta=0.1)
            loss += 0.2 * binary_cross_entropy_with_logits(stop_logits, wanted[:, STOP])
            loss += mse_loss(policy.value_net(valuing)[:, 0], returns[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()


def _play(
    learner: Any, teacher: Policy, observations: Any, teacher_share: float, rng: np.random.Generator
) -> tuple[Any, list[torch.Tensor]]:
    """The last observations; and those on the way, with the teacher's actions and the discounted returns."""
    teacher_drives = rng.random((len(observations), 1)) < teacher_share
    steps = []
    for _ in range(_STEPS_A_ROUND):
        taught = teacher(observations)
        actions = np.where(teacher_drives, taught, learner.predict(observations)[0])
        after, rewards, ended, _ = learner.env.step(actions)
        steps.append((observations, taught, rewards, ended))
        observations = after
    seen, taught, returns, ended = map(np.array, zip(*steps, strict=True))
    following = learner.policy.predict_values(torch.tensor(observations)).numpy(force=True)[:, 0]
    for step in reversed(range(_STEPS_A_ROUND)):
        following = returns[step] = returns[step] + learner.gamma * following * ~ended[step]
    return observations, [
        torch.tensor(np.concatenate(column), dtype=torch.float32) for column in (seen, taught, returns)
    ]
