from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

from sonoguide.geometry import facing_other_way, geodesic_deg, locating_errors, move_from_vector, standard_plane, twin
from sonoguide.guidance.clips import located_together
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.placement import Placement
from sonoguide.imaging.pose_ranges import sample_poses

FRAME = Frame(np.zeros((16, 16), np.uint8), 0.5)
SWEEP = standard_plane("tv") @ move_from_vector(np.linspace(-1, 1, 90)[:, None] * (2, 0, 15, 10, -12, 4))


def placement(index, pose, size=1.0):
    return Placement(Path("clip"), index, FRAME, True, pose, size, 0.5, sigma_mm=2.0, sigma_deg=7.0)


def joined_poses(poses):
    return np.array([placed.pose for placed in located_together(map(placement, count(), poses))])


def test_jitter_falls_and_one_twin_is_kept():
    rng = np.random.default_rng(0)
    noisy = twin(
        SWEEP @ move_from_vector(rng.normal(size=(90, 6)) * (0.4, 0.4, 0.6, 1.5, 1.5, 0.5)), rng.random(90) < 0.5
    )
    joined = joined_poses(noisy)
    assert geodesic_deg(joined[1:], joined[:-1]).max() < 3
    for before, after in zip(locating_errors(noisy, SWEEP), locating_errors(joined, SWEEP), strict=True):
        assert np.median(after) < 0.5 * np.median(before)


@pytest.mark.parametrize("at", [1, 31, 32, 60])
def test_a_frame_taken_back_to_front_is_mended_by_its_neighbours(at):
    poses = SWEEP.copy()
    poses[at] = facing_other_way(poses[at])
    assert geodesic_deg(joined_poses(poses), SWEEP).max() < 1


@pytest.mark.parametrize("pose_range", ["near", "wide"])
def test_frames_on_no_path_are_left_alone(pose_range):
    poses = sample_poses(pose_range, 100, seed=0)
    assert (locating_errors(joined_poses(poses), poses).geodesic_deg < 1e-6).mean() > 0.95


def test_a_cut_between_two_views_is_not_blurred():
    poses = np.repeat([standard_plane("tv"), standard_plane("tc")], 20, axis=0)
    assert geodesic_deg(joined_poses(poses), poses).max() < 2


def test_frames_share_a_size_and_those_without_a_brain_count_for_nothing():
    placements = [placement(index, pose, size=(0.8, 1.0)[index % 2]) for index, pose in enumerate(SWEEP[:32])]
    placements[10:14] = [replace(placed, is_brain=False, size=5.0, pose=np.eye(4)) for placed in placements[10:14]]
    joined = list(located_together(placements))
    assert [(placed.index, placed.is_brain) for placed in joined] == [(n, not 10 <= n < 14) for n in range(32)]
    assert [placed.size for placed in joined] == pytest.approx([0.9] * 32)
    assert geodesic_deg(joined[9].pose, SWEEP[9]) < 0.5


@pytest.mark.parametrize("length", [0, 1, 5, 32, 33, 38, 39, 70])
@pytest.mark.parametrize("is_brain", [True, False])
def test_every_frame_comes_out_once(length, is_brain):
    placements = [replace(placement(index, SWEEP[index]), is_brain=is_brain) for index in range(length)]
    assert [placed.index for placed in located_together(placements)] == list(range(length))


def test_an_endless_clip_is_read_only_a_little_ahead():
    indices = count()
    assert len(list(islice(located_together(placement(index, SWEEP[0]) for index in indices), 200))) == 200
    assert next(indices) < 250
