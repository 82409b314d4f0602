import numpy as np
import pytest

import sonoguide as sg
from sonoguide.geometry import geodesic_deg, locating_errors, move_from_vector, standard_plane
from sonoguide.pose_model.baselines.di_vece import DiVeceNet
from sonoguide.pose_model.network import Prediction
from sonoguide.pose_model.views import average, predict_levelled


@pytest.fixture(scope="module")
def model():
    return sg.PoseModel.load()


@pytest.mark.parametrize("turn_deg", [0, 30, 90, 125])
def test_the_network_is_shown_a_level_head_however_the_image_is_turned(turn_deg, model, phantom):
    shown, pose = [], phantom.plane("tt") @ move_from_vector([4, -3, 0, 0, 0, turn_deg])
    found = predict_levelled(lambda images: shown.append(images) or model.predict(images), phantom.slice(pose)[None])
    assert np.abs(model.predict(shown[0]).poses[:, 0, 1]).min() > 0.98
    assert 0.75 / found.scale[0] == pytest.approx(phantom.size, rel=0.04)
    errors = locating_errors(found.poses, pose)
    assert errors.centre_mm < 2 and errors.geodesic_deg < 7


def test_levelled_views_err_less_than_one_as_it_is(model, phantom):
    poses = sg.sample_poses("axial", 300, seed=0)
    images, no_atlas = phantom.slice(poses), sg.PoseModel(model.network)
    levelled, one = (locating_errors(no_atlas.locate(images, 0.75, flip=flip).poses, poses) for flip in (None, 0))
    assert np.median(levelled.geodesic_deg) < 0.95 * np.median(one.geodesic_deg)


def test_a_published_network_sees_the_image_as_it_is(phantom):
    published, images = sg.PoseModel(DiVeceNet()), phantom.slice(sg.sample_poses("axial", 2, seed=0))
    np.testing.assert_allclose(published.locate(images, 0.75).poses, published.predict(images).poses)


def test_a_view_that_disagrees_is_outvoted():
    poses = standard_plane("tv") @ move_from_vector(np.outer([-2, 0, 2, 80], np.eye(6)[4]))
    merged = average(Prediction(poses[None], *np.ones((4, 1, 4))))
    assert geodesic_deg(merged.poses, standard_plane("tv")) < 0.5


@pytest.mark.parametrize("flip", [0.5, [0, 1, 2], "up"])
def test_a_flip_that_is_no_whole_number_for_each_image_is_refused(flip, model):
    with pytest.raises(sg.SonoguideError, match="flip must be"):
        model.locate(np.zeros((2, 128, 128), np.uint8), 0.75, flip=flip)
