import gymnasium
import numpy as np
import pytest

from sonoguide.agents.steady import steady
from sonoguide.geometry import plane_errors
from sonoguide.pyenv.observation import EXPLORED, OBSERVATION_SIZE, REMAINING, SIGMA, SIGMA_UNIT

COUNT = 40


@pytest.mark.parametrize("case", [{}, {"hand": "human", "tracker": False}])
def test_it_looks_past_the_believed_plane_and_never_turns_away_from_it(case, phantom):
    envs = gymnasium.make_vec("sonoguide/FindPlane-v0", COUNT, scans=phantom, model="simulated", start="near", **case)
    episodes = envs.unwrapped.episodes
    (seen, _), going, heights_mm = envs.reset(seed=0), np.ones(COUNT, bool), np.zeros((2, COUNT))
    for _ in range(60):
        actions = steady(seen)
        assert (actions[:, 3:6] * seen[:, REMAINING][:, 3:] >= 0).all()
        height_mm = episodes.poses[:, 2, 3] * going
        heights_mm = np.maximum(heights_mm, [height_mm, -height_mm])
        stopping = going & (actions[:, 6] > 0)
        assert (plane_errors(episodes.poses, episodes.targets).distance[stopping] < 5).all()
        going &= ~stopping
        seen, *_ = envs.step(actions)
    assert going.mean() < 0.1
    assert np.median(heights_mm.min(axis=0)) > 7


@pytest.mark.parametrize(("sigma_deg", "half_span", "turns"), [(3, 0, False), (1, 0, True), (3, 1, True)])
def test_a_doubtful_turn_waits_for_the_sweep(sigma_deg, half_span, turns):
    seen = np.zeros((1, OBSERVATION_SIZE))
    seen[:, 3], seen[:, REMAINING.start + 3] = 0.4, 0.1  # four degrees to go
    seen[:, SIGMA], seen[:, EXPLORED.start + 1] = sigma_deg / SIGMA_UNIT, half_span
    assert (steady(seen)[0, 3] > 0) == turns
