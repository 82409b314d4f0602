from dataclasses import replace

import numpy as np
import pytest

from sonoguide.geometry import (
    geodesic_deg,
    invert,
    locating_errors,
    move_from_vector,
    standard_plane,
    tilt_deg,
    twin,
    vector_from_move,
)
from sonoguide.pose_model.model import Located, PoseModel
from sonoguide.pyenv.belief import Belief
from sonoguide.pyenv.error_model import ErrorModel, channel_errors, plane_frame, shipped_error_model
from sonoguide.pyenv.observation import EXPLORED, FOUND, NEXT_STEP, Observer
from sonoguide.pyenv.sensors import SimulatedLocator, locate_frames

BOTH = np.arange(2)
STILL, UP = np.zeros(6), np.array([0, 0, 3.0, 0, 0, 0])
ERRORS = shipped_error_model()
UNSHRUNK = replace(ERRORS, field_mean=np.zeros((6, 4)))  # as the pose model of `Probes` is


class Probes:
    """Two probes at twin poses, and a pose model that answers for one side, wrong by `error` in the head frame."""

    def __init__(self, tracked=True):
        self.belief, self.tracked = Belief(2, UNSHRUNK, fetus_moves=True), np.full(2, tracked)
        self.poses = twin(standard_plane("tv"), np.array([False, True]))

    def step(self, move=STILL, *, told=None, doubt=1.0, error=STILL, roll_deg=0.0, is_brain=True, seconds=None):
        self.poses = self.poses @ move_from_vector(move)
        found = move_from_vector(error) @ twin(self.poses, self.poses[:, 0, 1] < 0)
        found = found @ move_from_vector([0, 0, 0, roll_deg, 0, 0])
        one = np.ones(2)
        sigmas = doubt * ERRORS.usual_sigma_mm * one, doubt * ERRORS.usual_sigma_deg * one
        located = Located(found, one, *sigmas, np.full(2, is_brain), 0.75 * one)
        self.belief.update(BOTH, located, np.tile(move if told is None else told, (2, 1)), self.tracked, seconds)

    @property
    def believed(self):
        side = self.belief.likelier(BOTH)
        return twin(self.belief.poses[BOTH, side], side == 1)

    def assert_located(self, within_mm=0.5, within_deg=1.5):
        assert geodesic_deg(self.believed, self.poses).max() < within_deg
        assert np.abs(self.believed - self.poses)[:, :3, 3].max() < within_mm


def test_moves_within_the_plane_keep_both_twins_and_a_move_out_of_it_decides():
    probes = Probes()
    for _ in range(5):
        probes.step([2, 1, 0, 0, 0, 5])
    np.testing.assert_allclose(probes.belief.log_odds, 0, atol=1e-9)
    probes.step(UP), probes.step(UP)
    assert probes.belief.log_odds[0] > 3 and probes.belief.log_odds[1] < -3
    probes.assert_located()


@pytest.mark.parametrize(("share", "frames"), [(1.0, 4), (0.5, 8), (0.04, 100)])
def test_without_a_tracker_the_advice_decides_the_twin_at_any_pace(share, frames):
    probes = Probes(tracked=False)
    probes.step()
    for _ in range(frames):
        probes.step(share * UP, told=UP)
    probes.assert_located(within_mm=1.5)


def test_filters_that_have_come_to_claim_the_same_pose_still_decide_the_twin():
    probes = Probes()
    probes.step()
    probes.belief.poses[:, 1] = twin(probes.belief.poses[:, 1])  # as a wild frame can leave them
    for _ in range(4):
        probes.step(UP)
    assert probes.belief.log_odds[0] > 3 and probes.belief.log_odds[1] < -3


def test_losing_the_head_speaks_for_the_twin_that_moved_out_of_it():
    probes = Probes()
    probes.poses = twin(standard_plane("tv") @ move_from_vector([0, 0, 15, 0, 0, 0]), np.array([False, True]))
    probes.step()
    for _ in range(3):
        probes.step(UP, is_brain=False)
    assert np.abs(probes.belief.log_odds).min() > 1
    assert np.abs(probes.believed[:, 2, 3]).min() > 20


def test_a_lost_head_is_sought_back_the_way_the_probe_came():
    observer, one, poses = Observer(2, "free"), np.ones(2), np.array([standard_plane("tv")] * 2)
    observer.reset(BOTH, poses, False)
    moves = np.array([UP, -UP])
    for step in range(14):
        poses = poses @ move_from_vector(moves)
        located = Located(poses, one, 2 * one, 8 * one, np.full(2, step < 4))
        seen, _ = observer.observe(BOTH, located, moves, moves, np.full(2, True))
        if step == 9:
            assert (seen[:, EXPLORED][:, 1] > 0.5).all()  # the blind views count as had
    assert not seen[:, FOUND].any()
    assert (seen[:, NEXT_STEP][:, 2] * moves[:, 2] < 0).all()


def test_a_frame_is_placed_alike_whichever_flip_its_turn_brings(phantom):
    pose = standard_plane("tv") @ move_from_vector([8, -6, 3, 5, 10, 20])
    found = locate_frames(PoseModel.load(), phantom.slice(np.array([pose] * 5)), 0.75, np.arange(5)).poses
    errors = locating_errors(found, pose)
    assert errors.centre_mm.max() < 3 and errors.geodesic_deg.max() < 12
    assert (geodesic_deg(found[1:], found[0]) > 0.01).tolist() == [True, True, True, False]


def test_a_hand_that_ignores_the_advice_does_not_carry_the_belief_away():
    probes = Probes(tracked=False)
    for _ in range(200):
        probes.step(told=UP)
    assert np.abs(probes.believed[:, :3, 3]).max() < 1


def test_frames_that_come_faster_are_each_trusted_less():
    pulled = []
    for seconds in (0.5, 0.03):
        probes = Probes(tracked=False)
        for _ in range(40):
            probes.step(seconds=seconds)
        probes.step(error=[0, 0, 0.5, 0, 0, 0], seconds=seconds)
        pulled.append(probes.belief.poses[0, 0, 2, 3])
    assert 0 < pulled[1] < pulled[0] / 2


def test_standing_still_leaves_a_bias_in_roll_and_views_from_other_heights_remove_it():
    probes = Probes()
    for _ in range(40):
        probes.step(roll_deg=6)
    assert (tilt_deg(probes.believed, probes.poses) > 5.5).all()
    assert (np.sqrt(probes.belief.covariances[:, :, 4, 4]) > ERRORS.field[4, 0]).all()
    for move in [UP] * 4 + [-UP] * 8 + [UP] * 4:
        probes.step(move, roll_deg=6)
    assert (tilt_deg(probes.believed, probes.poses) < 3).all()


def test_a_roll_is_believed_to_be_larger_than_the_pose_model_reads_it():
    probes = Probes()
    probes.belief, probes.poses = (
        Belief(2),
        np.tile(standard_plane("tv") @ move_from_vector([0, 0, 0, 15, 0, 0]), (2, 1, 1)),
    )
    short_deg = -ERRORS.field_mean[4, 3] / 2  # at half of 30 degrees
    probes.step(roll_deg=-short_deg)
    assert (tilt_deg(probes.believed, probes.poses) < short_deg / 2).all()


def test_a_doubtful_frame_counts_for_less():
    pulled = []
    for doubt in (1, 5):
        probes = Probes()
        probes.step()
        probes.step(UP, doubt=doubt, error=[0, 0.8, 0, 0, 0, 0])
        pulled.append(abs(probes.belief.poses[0, 0, 1, 3]))
    assert pulled[1] < pulled[0] / 3


@pytest.mark.parametrize("jerk", [[3, 0, 2, 0, 8, 0], [15, -10, 8, 20, 0, 30]])
def test_it_recovers_when_the_fetus_moves(jerk):
    probes = Probes()
    for move in (STILL, UP, UP, -UP, -UP):
        probes.step(move)
    probes.step(jerk, told=STILL)
    for move in (STILL, STILL, UP, -UP):
        probes.step(move)
    probes.assert_located(within_mm=1, within_deg=3)


def test_it_changes_sides_when_the_fetus_turns_over():
    probes = Probes()
    for move in [STILL] + [UP, -UP] * 10:
        probes.step(move)
    probes.poses = twin(probes.poses)
    for move in [UP, UP, -UP, -UP] * 3:
        probes.step(move)
    probes.assert_located(within_mm=1, within_deg=3)


def test_one_wild_frame_and_frames_without_a_brain_change_nothing():
    probes = Probes()
    for move in (STILL, UP, UP):
        probes.step(move)
    probes.step(error=[30, 0, 0, 60, 0, 0])
    probes.step(UP, error=[3, 0, 0, 0, 0, 0], is_brain=False)
    probes.assert_located(within_mm=0.05, within_deg=0.05)
    for _ in range(10):
        probes.step(is_brain=False)
    assert not probes.belief.found.any()


def test_simulated_errors_persist_within_an_episode_and_differ_between_them():
    rows, rng, one = np.arange(2000), np.random.default_rng(0), np.ones(2000)
    locator, poses = SimulatedLocator(2000, ERRORS), np.tile(standard_plane("tv"), (2000, 1, 1))
    locator.begin(rows, rng)
    first, second = (
        channel_errors(locator.locate(rows, poses, one, one, rng).poses, poses, plane_frame(poses)) for _ in range(2)
    )
    assert np.corrcoef(first[:, 4], second[:, 4])[0, 1] > 0.6
    expected = np.sqrt(ERRORS.field[:, 0] ** 2 + ERRORS.local**2 + ERRORS.white**2)
    np.testing.assert_allclose(first.std(0), expected, rtol=0.25)


def test_an_error_model_survives_its_file(tmp_path):
    ERRORS.save(tmp_path / "errors.json")
    np.testing.assert_equal(vars(ErrorModel.load(tmp_path / "errors.json")), vars(ERRORS))


def test_a_doubt_that_flickers_with_the_reading_does_not_carry_a_still_probe_away():
    probes = Probes(tracked=False)
    for frame in range(200):
        probes.step(doubt=(0.8, 1.1)[frame % 2], roll_deg=(-2, 2)[frame % 2], seconds=0.1)
    assert tilt_deg(probes.believed[0], probes.poses[0]) < 2


def test_a_leaning_probe_that_slides_partly_along_its_beam_is_not_thought_tilted():
    probes, told = Probes(tracked=False), np.array([0, 0, 0.6, 0, 0, 0])
    for frame in range(150):
        way = np.sign(np.cos(np.pi * frame / 30 + 0.01))
        probes.step(way * np.array([0, 0.2, 0.6, 0, 0, 0]), told=way * told, seconds=0.1)
    assert tilt_deg(probes.believed, probes.poses).max() < 1.5


def test_the_sigmas_of_a_frame_with_no_brain_count_for_nothing():
    sure, doubtful = Probes(), Probes()
    for probes, doubt in ((sure, 1), (doubtful, 15)):
        probes.step()
        probes.step(UP, is_brain=False, doubt=doubt)
    np.testing.assert_array_equal(sure.belief.covariances, doubtful.belief.covariances)


def test_going_over_the_same_planes_again_teaches_little_more():
    probes, variances = Probes(), []
    probes.step()
    for _ in range(6):
        for move in [UP] * 4 + [-UP] * 4:
            probes.step(move)
        variances.append(probes.belief.covariances[0, 0, 3, 3])
    assert variances[-1] > 0.9 * variances[0]


def test_a_long_wander_keeps_the_filter_sound_and_leaves_no_trace_after_a_reset():
    used, fresh, rng = Probes(), Probes(), np.random.default_rng(0)
    for move in rng.normal(0, [0, 0, 4, 8, 8, 0], (150, 6)):
        used.step(move + vector_from_move(invert(used.poses[0]) @ standard_plane("tv")) / 4)
    assert np.linalg.eigvalsh(used.belief.covariances).min() > -1e-6
    used.belief.reset(BOTH)
    used.poses = fresh.poses
    for probes in (used, fresh):
        for move in [UP] * 3 + [-UP] * 5:
            probes.step(move, roll_deg=4)
    np.testing.assert_array_equal(used.believed, fresh.believed)
