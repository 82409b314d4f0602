import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

import sonoguide as sg
from sonoguide.geometry import geodesic_deg, invert, rigid, standard_plane, twin, vector_from_move
from sonoguide.pyenv.sb3 import BatchedVecEnv

IDS = ["sonoguide/FindPlane-v0", "sonoguide/ScanBelly-v0"]
STOP = np.eye(7)[6]
SLIDE = 0.4 * np.eye(7)[0]


@pytest.fixture(scope="module")
def options(phantom):
    return {"scans": [phantom], "model": sg.PoseModel.load()}


@pytest.fixture
def quick(phantom):
    return {"scans": [phantom], "model": "simulated"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize(
    ("observation", "actions"), [("belief", "continuous"), ("image", "discrete"), ("both", "continuous")]
)
def test_passes_both_checkers(env_id, observation, actions, options):
    env = gymnasium.make(env_id, observation=observation, actions=actions, **options).unwrapped
    check_env(env, skip_render_check=True, skip_close_check=True)
    check_env_for_sb3(env)


@pytest.mark.parametrize("env_id", IDS)
def test_a_seed_repeats_an_episode_and_a_pickle_continues_it(env_id, options):
    first, second = (gymnasium.make(env_id, hand="human", observation="both", **options).unwrapped for _ in range(2))
    second.reset(seed=1)
    second.step(SLIDE)
    assert data_equivalence(first.reset(seed=3), second.reset(seed=3), exact=True)
    copy = pickle.loads(pickle.dumps(first))
    for _ in range(3):
        step = first.step(SLIDE)
        assert data_equivalence(step, second.step(SLIDE), exact=True)
        assert data_equivalence(step, copy.step(SLIDE), exact=True)
    assert not np.allclose(first.reset(seed=4)[1]["pose"], second.reset(seed=3)[1]["pose"])


@pytest.mark.parametrize("env_id", IDS)
def test_rendering_shows_a_picture_and_leaves_the_episode_alone(env_id, quick):
    env, unrendered = (gymnasium.make(env_id, render_mode="rgb_array", **quick) for _ in range(2))
    env.reset(seed=0), unrendered.reset(seed=0)
    picture = env.render()
    assert picture.shape == (384, 768, 3) and picture.dtype == np.uint8 and picture[:, :384].std() > 10
    assert data_equivalence(env.step(SLIDE), unrendered.step(SLIDE), exact=True)


def test_an_action_is_a_move_in_the_image_frame_cut_to_one_step(quick):
    env = gymnasium.make(IDS[0], **quick)
    before = env.reset(seed=0)[1]["pose"]
    after = env.step(np.array([1, 0, 1, 0, 0.5, 0, 0]))[4]["pose"]
    np.testing.assert_allclose(
        vector_from_move(invert(before) @ after), [50**0.5 / 2, 0, 50**0.5 / 2, 0, 5, 0], atol=1e-9
    )


@pytest.mark.parametrize(
    ("action", "move"), [(2, [0, 0, 5, 0, 0, 0]), (9, [0, 0, 0, -10, 0, 0]), (17, [0, 0, 0, 0, 0, 2])]
)
def test_discrete_actions(action, move, quick):
    env = gymnasium.make(IDS[0], actions="discrete", **quick)
    before = env.reset(seed=0)[1]["pose"]
    np.testing.assert_allclose(vector_from_move(invert(before) @ env.step(action)[4]["pose"]), move, atol=1e-9)
    assert env.step(24)[2]


def test_stopping_terminates_and_running_out_truncates(quick):
    env = gymnasium.make(IDS[0], **quick)
    start = env.reset(seed=0)[1]
    _, reward, terminated, truncated, info = env.step(STOP + SLIDE)
    assert (terminated, truncated, info["is_success"]) == (True, False, False) and reward == pytest.approx(-1.01)
    assert np.array_equal(info["pose"], start["pose"])
    env.reset()
    assert [env.step(0 * STOP)[2:4] for _ in range(60)] == [(False, False)] * 59 + [(False, True)]


def test_stopping_on_a_users_target_succeeds(quick):
    pose = gymnasium.make(IDS[0], **quick).reset(seed=5)[1]["pose"]
    env = gymnasium.make(IDS[0], plane=pose.tolist(), **quick)
    env.reset(seed=5)
    _, reward, _, _, info = env.step(STOP)
    assert info["is_success"] and reward == pytest.approx(0.99)


def test_an_annotated_plane_is_mirrored_with_its_scan(phantom):
    aslant = sg.sample_poses("wide", 1, seed=2)[0]
    scan = sg.Scan(phantom.voxels, phantom.head_from_voxel, planes={"tv": aslant})
    envs = gymnasium.make_vec(IDS[0], 16, scans=scan, model="simulated")
    _, info = envs.reset(seed=0)
    np.testing.assert_array_equal(envs.episodes.targets, twin(aslant, info["mirrored"]))


def test_the_reward_can_be_replaced(quick):
    env = gymnasium.make(IDS[0], reward=lambda step: step.moves[:, 0], **quick)
    env.reset(seed=0)
    assert env.step(SLIDE)[1] == pytest.approx(2.0)


def test_half_the_starts_are_twins_with_the_same_picture_and_half_face_the_other_way(phantom):
    images, info = gymnasium.make_vec(IDS[0], 400, scans=[phantom], observation="image").reset(seed=0)
    unmirrored = twin(info["pose"], info["mirrored"])
    np.testing.assert_array_equal(images[..., 0], phantom.slice(unmirrored))
    turn_deg = geodesic_deg(unmirrored, standard_plane("tv"))
    assert ((turn_deg <= 45) | (turn_deg >= 135)).all()
    assert (np.bincount(2 * info["mirrored"] + (turn_deg > 90)) > 70).all()


def test_the_observation_comes_from_the_pose_model_alone(phantom):
    class Deluded:
        def locate(self, images, mm_per_pixel):
            return sg.PoseModel.load().locate(phantom.slice(np.tile(standard_plane("tc"), (len(images), 1, 1))), 0.75)

    observations, info = gymnasium.make_vec(IDS[0], 8, scans=[phantom], model=Deluded()).reset(seed=0)
    assert np.ptp(info["tilt_deg"]) > 5
    np.testing.assert_allclose(observations, observations[[0] * 8], atol=0.05)


def test_a_human_hand_makes_part_of_each_move_and_trembles(quick):
    envs = gymnasium.make_vec(IDS[0], 1000, hand="human", **quick)
    before = envs.reset(seed=0)[1]["pose"]
    made = vector_from_move(invert(before) @ envs.step(np.tile(SLIDE, (1000, 1)))[4]["pose"])
    np.testing.assert_allclose(made.mean(0), [1.5, 0, 0, 0, 0, 0], atol=0.06)
    np.testing.assert_allclose(made.std(0)[1:], [0.3, 0.3, 0.5, 0.5, 0.5], rtol=0.1)


def test_on_the_belly_the_fetus_drifts_and_jerks_and_the_probe_meets_its_limits(quick):
    envs = gymnasium.make_vec(IDS[1], 1000, **quick)
    before = envs.reset(seed=0)[1]["pose"]
    turn_deg = geodesic_deg(before, envs.step(np.zeros((1000, 7)))[4]["pose"])
    assert 0.1 < np.median(turn_deg) < 0.2 and 2 < (turn_deg > 1).sum() < 25
    for _ in range(4):
        info = envs.step(np.tile(np.eye(7)[1], (1000, 1)))[4]
    np.testing.assert_allclose(info["grip"][:, 1], 14, atol=1e-6)


def test_a_lost_start_misses_the_brain(phantom):
    _, info = gymnasium.make_vec(IDS[1], 32, scans=[phantom], start="lost", observation="image").reset(seed=0)
    _, usual = gymnasium.make_vec(IDS[1], 32, scans=[phantom], observation="image").reset(seed=0)
    assert np.median(info["offset_mm"]) > 29 * phantom.size > usual["offset_mm"].max()


def stop_first(count=3):
    return np.vstack([STOP, np.tile(SLIDE, (count - 1, 1))])


@pytest.mark.parametrize("env_id", IDS)
def test_next_step_autoreset(env_id, quick):
    envs = gymnasium.make_vec(env_id, 3, **quick)
    first, start = envs.reset(seed=0)
    last, _, terminated, _, _ = envs.step(stop_first())
    assert terminated.tolist() == [True, False, False] and np.array_equal(last[0], first[0])
    fresh, rewards, terminated, _, info = envs.step(stop_first())
    assert rewards[0] == 0 and not terminated.any() and fresh in envs.observation_space
    assert geodesic_deg(info["pose"][0], start["pose"][0]) > 1


@pytest.mark.parametrize("env_id", IDS)
def test_every_form_gives_the_same_last_observation(env_id, options):
    options = options | {"observation": "both", "max_steps": 1}
    single = gymnasium.make(env_id, **options)
    same_step = gymnasium.make_vec(env_id, 1, autoreset_mode="SameStep", **options)
    for_sb3 = BatchedVecEnv(env_id, 1, **options)
    single.reset(seed=7), same_step.reset(seed=7), for_sb3.seed(7), for_sb3.reset()
    last, reward, _, _, last_info = single.step(SLIDE)
    fresh, _ = single.reset()

    observations, rewards, _, truncated, info = same_step.step(SLIDE[None])
    assert truncated[0] and rewards[0] == reward and info["final_info"]["tilt_deg"][0] == last_info["tilt_deg"]
    assert data_equivalence(info["final_obs"][0], last, exact=True)
    assert np.array_equal(observations["belief"][0], fresh["belief"])

    observations, _, ended, (info,) = for_sb3.step(SLIDE[None])
    assert ended[0] and info["TimeLimit.truncated"] and info["episode"] == {"r": reward, "l": 1}
    assert data_equivalence(info["terminal_observation"], last, exact=True)
    assert np.array_equal(observations["image"][0], fresh["image"])


def test_without_autoreset_only_the_masked_episodes_restart(quick):
    envs = gymnasium.make_vec(IDS[0], 3, autoreset_mode="Disabled", **quick)
    envs.reset(seed=0)
    last, _, ended, _, _ = envs.step(stop_first())
    with pytest.raises(sg.SonoguideError, match="reset_mask"):
        envs.step(stop_first())
    fresh, _ = envs.reset(options={"reset_mask": ended})
    assert (fresh != last).any(1).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"plane": "xx"}, "no plane"),
        ({"plane": rigid(2 * np.eye(3), (0, 0, 0))}, "rigid"),
        ({"hand": "paw"}, "unknown hand"),
        ({"start": "far"}, "unknown start"),
        ({"observation": "pose"}, "unknown observation"),
        ({"scans": []}, "empty"),
        ({"tracker": 2}, "tracker"),
    ],
)
def test_bad_options_are_named(bad, cause, quick):
    with pytest.raises(sg.SonoguideError, match=cause):
        gymnasium.make(IDS[0], **quick | bad)


@pytest.mark.parametrize(("action", "cause"), [(np.zeros(5), "six moves and a stop"), (np.full(7, np.nan), "NaN")])
def test_bad_actions_are_named(action, cause, quick):
    env = gymnasium.make(IDS[0], **quick).unwrapped
    env.reset(seed=0)
    with pytest.raises(sg.SonoguideError, match=cause):
        env.step(action)
