import numpy as np
import pytest

from sonoguide.drawing.episode import EpisodeFilm
from sonoguide.drawing.palette import ACCENT, TARGET
from sonoguide.geometry import move_from_vector, twin


def screen(frame):
    return frame[46:446, 14:514]


def shows(frame, colour):
    return (screen(frame) == colour).all(axis=2).any()


def test_moves_are_marked_until_the_landmarks_are_named(phantom):
    poses = phantom.plane("tv") @ move_from_vector([(0, 0, n, 0, 0, 0) for n in (8, 4, 0)])
    frames, seconds = EpisodeFilm(phantom, "tv", poses, arrived=True).frames()
    assert len(frames) == len(seconds) > len(poses)
    assert [shows(frame, ACCENT) for frame in frames] == [True] * (len(frames) - 1) + [False]
    assert [shows(frame, TARGET) for frame in frames] == [False] * (len(frames) - 1) + [True]


@pytest.mark.parametrize(("offset_mm", "arrived"), [(3, True), (0, False)])
def test_a_failure_is_not_shown_as_a_success(phantom, offset_mm, arrived):
    poses = phantom.plane("tv") @ move_from_vector([(0, 0, offset_mm, 0, 0, 0)])
    (frame,), _ = EpisodeFilm(phantom, "tv", poses, arrived).frames()
    assert not shows(frame, TARGET)


def test_a_mirrored_episode_shows_the_same_image_from_the_twin(phantom):
    poses = phantom.plane("tv") @ move_from_vector([(1, 2, 3, 10, 20, 5)])
    plain, mirrored = (EpisodeFilm(phantom, "tv", twin(poses, side), False, side).frame(0) for side in (False, True))
    assert np.array_equal(screen(plain), screen(mirrored)) and not np.array_equal(plain, mirrored)
