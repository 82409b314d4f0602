import csv
import re
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import sonoguide as sg
from sonoguide.agents.checkpoint import load_checkpoint, save_checkpoint
from sonoguide.agents.learners import export, make_learner
from sonoguide.agents.policy import LearnedPolicy
from sonoguide.agents.prober import prober
from sonoguide.agents.settings import Settings
from sonoguide.agents.symmetry import canonical
from sonoguide.agents.training import train
from sonoguide.geometry import STANDARD_PLANES
from sonoguide.pyenv.sb3 import BatchedVecEnv

ALGORITHMS = ["ppo", "sac", "dqn"]


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny networks crawl when their threads have to share cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("algorithm", "steps"), [("ppo", 8_000), ("sac", 5_000), ("dqn", 10_000)])
def test_each_algorithm_learns_a_tiny_task(algorithm, steps, phantom, tmp_path):
    """In one step, turn the picture towards level."""
    task = {"plane": "tv", "start": "wide", "hand": "exact", "max_steps": 1}
    reward = lambda step: (step.before.level_deg - step.after.level_deg) / 10  # noqa: E731
    settings = Settings(algorithm, steps=steps, envs=32, warm_start=0)
    policy = train(settings, tmp_path, [phantom], progress=False, reward=reward, **task)
    observations = BatchedVecEnv("sonoguide/FindPlane-v0", 400, scans=phantom, model="simulated").reset()
    far = observations[np.abs(observations[:, 5]) > 0.6]
    assert np.mean(policy(far)[:, 5] * far[:, 5] > 0.05) > 0.9


@pytest.mark.parametrize("plane", ["tv", "tc"])
def test_the_prober_pitches_to_both_sides_of_the_target(plane, phantom):
    envs = gymnasium.make_vec("sonoguide/FindPlane-v0", 16, scans=phantom, model="simulated", start="near", plane=plane)
    (seen, _), pitches_deg = envs.reset(seed=0), []
    for _ in range(14):
        flipped, signs = canonical(seen)
        seen, *_ = envs.step(signs * prober(flipped))
        normals = envs.unwrapped.episodes.poses[:, :3, 2]
        pitches_deg.append(np.degrees(np.arctan(-normals[:, 1] / normals[:, 2])) - STANDARD_PLANES[plane][1])
    assert np.median(np.max(pitches_deg, axis=0)) > 7 and np.median(np.min(pitches_deg, axis=0)) < -15


def test_a_warm_start_copies_the_prober(phantom, tmp_path):
    policy = train(Settings(steps=1, envs=16, warm_start=3), tmp_path, [phantom], progress=False)
    observations, _ = canonical(BatchedVecEnv("sonoguide/FindPlane-v0", 200, scans=phantom, model="simulated").reset())
    assert np.corrcoef(policy(observations)[:, :6].ravel(), prober(observations)[:, :6].ravel())[0, 1] > 0.7


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_checkpoint_and_a_policy_file_hold_what_was_learned(algorithm, phantom, tmp_path):
    envs = BatchedVecEnv("sonoguide/FindPlane-v0", 4, scans=phantom, model="simulated")
    learner, fresh = make_learner(algorithm, envs, seed=0).learn(120), make_learner(algorithm, envs, seed=1)
    save_checkpoint(tmp_path / "checkpoint", learner, {})
    load_checkpoint(tmp_path / "checkpoint", fresh)
    for name, state in learner.get_parameters().items():
        restored = fresh.get_parameters()[name]
        torch.testing.assert_close(restored.get("state", restored), state.get("state", state))
    assert fresh.num_timesteps == learner.num_timesteps

    export(learner, {}).save(tmp_path / "policy")
    observations, _ = canonical(envs.reset())
    actions, expected = (
        LearnedPolicy.load(tmp_path / "policy")(observations),
        learner.predict(observations, deterministic=True)[0],
    )
    if algorithm == "dqn":
        actions = np.stack([actions[:, 2:6], -actions[:, 2:6]], axis=-1).reshape(4, 8).argmax(1)
    np.testing.assert_allclose(actions, expected, atol=1e-5)


def test_a_run_writes_curves_resumes_and_is_never_overwritten(phantom, tmp_path):
    settings = Settings(steps=512, envs=8, warm_start=0)
    assert train(settings, tmp_path, [phantom], progress=False).about["steps"] == 512
    with pytest.raises(sg.SonoguideError, match="--resume"):
        train(settings, tmp_path, [phantom])
    with pytest.raises(sg.SonoguideError, match="probe free, not belly"):
        train(replace(settings, probe="belly"), tmp_path, [phantom], resume=True)
    assert train(replace(settings, steps=1024), tmp_path, [phantom], resume=True, progress=False).about["steps"] == 1024
    steps = [int(row["steps"]) for row in csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())]
    assert steps == sorted(steps) and steps[0] < 512 < steps[-1]
    assert (tmp_path / "curves.png").stat().st_size > 10_000


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).parents[2] / "docs" / "reinforcement-learning.md").read_text(encoding="utf-8")
    example = re.search(r"## Train your own agent.*?```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(example.strip().splitlines()) <= 10
    shortened, changes = re.subn(r"learn\([\d_]+\)", "learn(1)", example)
    names = {}
    exec(shortened, names)
    assert changes == 1 and names["agent"].num_timesteps > 0 and names["outcomes"].summary()["episodes"] > 0


def test_the_prober_ends_its_slides_in_a_small_head():
    """The ends of the slides follow the head's middle, and must not draw nearer as the probe goes to them."""
    envs = gymnasium.make_vec("sonoguide/FindPlane-v0", 64, scans="phantom:18", model="simulated", start="near")
    (seen, _), stopped = envs.reset(seed=0), np.zeros(64, bool)
    for _ in range(45):
        flipped, signs = canonical(seen)
        seen, _, terminated, *_ = envs.step(signs * prober(flipped))
        stopped |= terminated
    assert stopped.all()
