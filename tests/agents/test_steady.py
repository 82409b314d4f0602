import gymnasium
import numpy as np
import pytest

from sonoguide.agents.steady import steady
from sonoguide.geometry import plane_errors
from sonoguide.pyenv.observation import EXPLORED, OBSERVATION_SIZE, REMAINING, SIDE_KNOWN, SIGMA, SIGMA_UNIT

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


def turns(degrees, sigma_deg, swept, ahead_mm=0, side_known=1):
    seen = np.zeros((1, OBSERVATION_SIZE))
    seen[:, 2:4], seen[:, REMAINING][:, 2:4] = (ahead_mm / 5, min(degrees / 10, 1)), (ahead_mm / 20, degrees / 40)
    seen[:, SIGMA], seen[:, EXPLORED.start + 1], seen[:, SIDE_KNOWN] = sigma_deg / SIGMA_UNIT, swept, side_known
    return steady(seen)[0, 3] > 0


def test_a_doubtful_turn_waits_for_the_sweep():
    assert not turns(5, sigma_deg=3, swept=False)
    assert turns(5, sigma_deg=1, swept=False)
    assert turns(5, sigma_deg=3, swept=True)


def test_a_turn_within_the_belief_s_error_is_never_asked_for():
    assert not turns(3, sigma_deg=3, swept=True)
    assert turns(3, sigma_deg=1.5, swept=True)


@pytest.mark.parametrize("muddle", [{"sigma_deg": 6}, {"sigma_deg": 2, "side_known": 0.2}])
def test_a_muddled_belief_finishes_its_slide_before_a_large_turn(muddle):
    assert not turns(20, swept=False, ahead_mm=4, **muddle)
    assert turns(20, swept=False, ahead_mm=0, **muddle)
    assert turns(20, sigma_deg=2, swept=False, ahead_mm=4)
