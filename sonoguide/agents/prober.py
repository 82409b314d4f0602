"""A scripted policy that looks from above and from below before it settles. PPO starts by copying it."""

import numpy as np

from sonoguide.agents.baselines import believed_on_target
from sonoguide.geometry import Floats
from sonoguide.pyenv.observation import EXPLORED, FOUND, NEXT_STEP, TO_CENTRE

_LOW, _HIGH = -0.8, 0.8


def prober(observations: Floats) -> Floats:
    """For canonical observations."""
    least_height, _, most_height, _, _ = observations[:, EXPLORED].T
    height = -observations[:, TO_CENTRE.start + 2] * 20 / 15
    up, down = most_height < _HIGH, least_height > _LOW
    way = np.where(up & (~down | (height > 0)), 1, -1 * down) * observations[:, FOUND]
    actions = np.column_stack([observations[:, NEXT_STEP], believed_on_target(observations) & (way == 0)])
    actions[way != 0, :2] *= 0.4
    actions[:, 2] = np.where(way, way, actions[:, 2])
    return actions
