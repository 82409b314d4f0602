from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import sonoguide as sg
from sonoguide.agents.baselines import proportional
from sonoguide.agents.policy import LearnedPolicy, open_policy
from sonoguide.agents.scoring import record_episode, run_episodes
from sonoguide.geometry import (
    facing_other_way,
    limit_step,
    move_from_vector,
    plane_errors,
    standard_plane,
    twin,
    vector_from_move,
)
from sonoguide.pose_model.storage import write_tensors
from sonoguide.pyenv.belief import Belief
from sonoguide.pyenv.observation import IN_VIEW, OBSERVATION_SIZE, STOP, read_actions

ENV_IDS = {"free": "sonoguide/FindPlane-v0", "belly": "sonoguide/ScanBelly-v0"}


@pytest.fixture(scope="module")
def model():
    return sg.PoseModel.load()


@pytest.mark.parametrize("probe", ENV_IDS)
def test_the_shipped_policies_are_learned(probe):
    about = open_policy(None, probe).about
    assert (about["algorithm"], about["probe"]) == ("ppo", probe) and about["steps"] > 1_000_000


@pytest.mark.parametrize("plane", ["tv", "tt", "tc"])
@pytest.mark.parametrize(
    ("case", "target"), [({}, 0.9), ({"hand": "human", "tracker": False}, 0.85), ({"probe": "belly"}, 0.85)]
)
def test_finds_each_plane_of_a_real_scan(plane, case, target, real_scan, model):
    summary = run_episodes(episodes=60, scans=real_scan, model=model, plane=plane, **case).summary()
    assert summary["success"] >= target


def test_finds_tv_in_new_phantoms(model):
    phantoms = [sg.Scan.phantom(weeks, seed) for weeks, seed in ((19, 70_001), (25, 70_002))]
    assert run_episodes(episodes=100, scans=phantoms, model=model).summary()["success"] >= 0.9


def test_a_guide_that_assumes_one_side_fails_about_half(real_scan, model, monkeypatch):
    class OneSided:
        def locate(self, images, mm_per_pixel):
            found = model.locate(images, mm_per_pixel)
            return replace(found, poses=twin(found.poses, found.poses[:, 0, 1] < 0))

    monkeypatch.setattr(Belief, "likelier", lambda self, rows: np.zeros(len(rows), int))
    monkeypatch.setattr(Belief, "_weigh_twins", lambda *_: None)
    outcomes = run_episodes(episodes=80, scans=real_scan, model=OneSided())
    assert 0.35 < outcomes.success.mean() < 0.65
    assert outcomes.success[outcomes.mirrored].mean() < 0.15 < 0.85 < outcomes.success[~outcomes.mirrored].mean()


@pytest.mark.parametrize(("shift_mm", "flips"), [(0.3, [0, 0, 0, 0]), (4, [0, 0, 2, 3])])
def test_only_a_probe_that_strides_is_located_in_flips(shift_mm, flips, phantom, model, monkeypatch):
    numbers, guide, image = [], sg.Guide(), phantom.slice(phantom.plane("tt"))
    monkeypatch.setattr(
        "sonoguide.pyenv.sensors.locate_frames", lambda *given: numbers.extend(given[3]) or model.locate(image, 0.75)
    )
    for _ in flips:
        guide.step(image, 0.75, move_from_vector([shift_mm, 0, 0, 0, 0, 0]))
    assert numbers == flips


def test_finds_a_head_that_starts_out_of_view(phantom):
    outcomes = run_episodes(episodes=100, probe="belly", scans=phantom, model="simulated", start="lost")
    assert np.mean(outcomes.errors.distance < 2) > 0.7


def test_finds_a_users_own_plane(phantom, model):
    plane = standard_plane("tv") @ move_from_vector([2, 0, 6, 12, -15, 0])
    assert run_episodes(episodes=30, scans=phantom, model=model, plane=plane).summary()["success"] >= 0.8


@pytest.mark.parametrize("tracker", [True, False])
@pytest.mark.parametrize("probe", ENV_IDS)
def test_the_guide_sees_what_an_agent_sees_in_training(probe, tracker, phantom, model):
    env = gymnasium.make(ENV_IDS[probe], scans=phantom, model=model, observation="both", hand="human", tracker=tracker)
    fed = []
    guide = sg.Guide(
        "tv", probe, model, policy=lambda seen: (fed.append(seen[0]), proportional(seen) * (np.arange(7) < 6))[1]
    )
    (seen, _), moved = env.reset(seed=1), np.eye(4)
    for _ in range(5):
        guide.step(seen["image"][..., 0], 0.75, moved if tracker else None)
        np.testing.assert_allclose(fed[-1], seen["belief"], atol=1e-4)
        seen, *_ = env.step(proportional(seen["belief"][None])[0] * (np.arange(7) < 6))
        moved = env.unwrapped.episodes.moves_made(np.arange(1))[0]


def test_a_recorded_episode_follows_its_advice(phantom, model):
    replay = record_episode(phantom, model=model, seed=3)
    moves = np.array([advice.move for advice in replay.advice])
    np.testing.assert_allclose(replay.poses[1:], (replay.poses @ moves)[:-1], atol=1e-9)
    np.testing.assert_allclose(limit_step(vector_from_move(moves)), vector_from_move(moves), atol=1e-9)
    assert replay.advice[0].confidence <= 0.5 < replay.advice[-1].confidence
    assert replay.advice[-1].arrived and np.array_equal(moves[-1], np.eye(4)) and replay.errors.distance[-1] < 2


@pytest.mark.parametrize("mirrored", [False, True])
def test_leads_a_slow_hand_filmed_fast_without_a_tracker(mirrored, phantom, model):
    guide, rng = sg.Guide(model=model), np.random.default_rng(0)
    pose = twin(facing_other_way(sg.sample_poses("wide", 1, seed=4, size=phantom.size)[0]), mirrored)
    for _ in range(900):
        advice = guide.step(phantom.slice(twin(pose, mirrored)), 0.75)
        if advice.arrived:
            break
        pose = pose @ move_from_vector(0.08 * vector_from_move(advice.move) + rng.normal(0, 0.03, 6))
    assert advice.arrived and plane_errors(pose, phantom.plane("tv")).distance < 1.5


def test_never_arrives_on_a_still_wrong_picture_or_on_none(phantom, model):
    guide = sg.Guide(model=model)
    wrong = phantom.slice(standard_plane("tv") @ move_from_vector([0, 0, 9, 0, 15, 0]))
    assert not any(guide.step(wrong, 0.75).arrived for _ in range(100))
    blank = [guide.step(np.zeros((128, 128), np.uint8), 0.75) for _ in range(20)]
    assert not any(advice.arrived or advice.is_brain or advice.confidence for advice in blank)
    assert np.isfinite([advice.move for advice in blank]).all()


def test_bad_input_is_named(phantom, model, tmp_path):
    image = phantom.slice(np.eye(4))
    (tmp_path / "text").write_text("not a policy")
    write_tensors(tmp_path / "empty", "policy", {}, {"algorithm": "ppo"})
    for call, cause in [
        (lambda: sg.Guide("tx"), "unknown plane"),
        (lambda: sg.Guide(probe="rigid"), "unknown probe"),
        (lambda: sg.Guide(policy=tmp_path / "absent"), "no such policy"),
        (lambda: sg.Guide(policy=tmp_path / "text"), "cannot read the policy"),
        (lambda: LearnedPolicy.load(tmp_path / "empty"), "damaged"),
        (lambda: sg.Guide(model=model).step(np.dstack([image] * 3)), "one grey image"),
        (lambda: sg.Guide(model=model).step(image, 0.75, moved=np.zeros(6)), "4 x 4"),
    ]:
        with pytest.raises(sg.SonoguideError, match=cause):
            call()


def test_a_stop_waits_until_the_probe_is_on_the_believed_plane():
    policy = LearnedPolicy([(np.zeros((7, OBSERVATION_SIZE)), np.eye(7)[STOP])], {"algorithm": "ppo"})
    seen = np.zeros((3, OBSERVATION_SIZE), np.float32)
    seen[:, IN_VIEW], seen[:, 2], seen[:, 3] = 1, (0.04, 0.1, 0), (0.05, 0, 0.1)
    moves, stops = read_actions(policy(seen))
    assert stops.tolist() == [True, False, False]
    assert moves[1] == pytest.approx([0, 0, 0.5, 0, 0, 0])
