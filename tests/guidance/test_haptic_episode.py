import json
import sys
from functools import partialmethod

import numpy as np
import pytest

from sonoguide.cli.main import main
from sonoguide.geometry import move_from_vector
from sonoguide.guidance import haptic_episode
from sonoguide.guidance.haptic_episode import HeldProbe, describe, run_haptic_episodes
from sonoguide.haptics.session import Settings
from sonoguide.haptics.simulated.stepped import stepped_session
from sonoguide.imaging import belly
from sonoguide.pose_model.model import Located
from sonoguide.pyenv.episodes import Episodes
from sonoguide.pyenv.task import Task


class Oracle:
    """Stands for the scanner and the CNN, so that no test hinges on weights. Like the CNN, it cannot see mirroring."""

    def __init__(self, size):
        self.size = size

    def slice(self, scan, poses, size, mm_per_pixel):
        self.pose = poses[len(poses) // 2]  # the middle one of a thick slice
        return scan.slice(poses, size, mm_per_pixel)

    def locate(self, images, mm_per_pixel):
        return Located(self.pose[None], np.array([self.size]), np.ones(1), np.full(1, 3.0), np.ones(1, bool))


def play(phantom, probe, strength=1.0, **options):
    session, _ = stepped_session(settings=Settings(lever=True))
    session.strength, oracle = strength, Oracle(phantom.size)
    options |= {"model": oracle, "source": oracle, "policy": "proportional", "rate_hz": 20}
    return run_haptic_episodes(session, [phantom], probe=probe, **options)


@pytest.mark.parametrize("probe", ["free", "belly"])
def test_force_alone_leads_a_passive_hand_to_the_plane(phantom, probe):
    report = play(phantom, probe, episodes=3)
    assert report["success"] == 1 and 0.3 < report["servo"]["largest_force_n"] <= 3
    assert "100% of 3 episodes" in describe(json.loads(json.dumps(report)))


def test_with_no_force_the_hand_gets_nowhere(phantom):
    report = play(phantom, "free", strength=0, time_limit_s=4)
    assert (report["success"], report["timed_out"]) == (0, 1)


def test_a_hand_that_lifts_off_the_belly_finds_it_where_it_was(phantom):
    world = Episodes(1, "belly", Task("tv", phantom, observation="image", fetal_motion=0, start="near"))
    world.rng = np.random.default_rng(0)
    world.begin(world.every)
    held = HeldProbe(world)
    surface = held.move(np.eye(4))
    up = move_from_vector([*2 * surface.outward, 0, 0, 0])
    gaps_mm = [held.move(up).gap_mm for _ in range(10)]
    assert world.grips(world.every)[0, belly.PRESS] == pytest.approx(belly.GRIP_LOW[belly.PRESS])
    gaps_mm += [held.move(np.linalg.inv(up)).gap_mm for _ in range(10)]
    np.testing.assert_allclose(np.subtract(gaps_mm, surface.gap_mm), [*range(2, 21, 2), *range(18, -1, -2)], atol=0.01)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_navigate_runs_through_the_simulated_device(monkeypatch, capsys):
    monkeypatch.setattr(Settings, "__init__", partialmethod(Settings.__init__, timeout_s=60))
    monkeypatch.setattr(haptic_episode, "_RECENTRE_S", 0.01)
    monkeypatch.setattr(haptic_episode, "LINGER_S", 0.01)
    monkeypatch.setattr(
        haptic_episode,
        "run_haptic_episodes",
        lambda *args, **options: run_haptic_episodes(*args, time_limit_s=0.2, **options),
    )
    assert main(["navigate", "--haptics", "simulated", "--episodes", "1", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["device"], report["episodes"]) == ("simulated Inverse3", 1)
    assert report["success"] in (0, 1) and report["servo"]["ticks"] > 0
