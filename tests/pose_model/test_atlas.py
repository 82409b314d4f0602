import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sonoguide as sg
from sonoguide.geometry import as_rigid, locating_errors, move_from_vector, scaled, twin
from sonoguide.pose_model.atlas import Atlas, mean_head
from sonoguide.pose_model.evaluation import try_slices
from sonoguide.pose_model.network import Prediction
from sonoguide.pose_model.storage import write_model
from sonoguide.pose_model.training.loop import train_pose
from sonoguide.pose_model.training.settings import PoseTraining

COUNT = 40


@pytest.fixture(scope="module")
def own_head(phantom):
    return mean_head([phantom])


@pytest.fixture(scope="module")
def trial(phantom):
    """Slices, their poses in a head of size 1, and answers that are a little off."""
    true = sg.sample_poses("wide", COUNT, seed=0)
    off = move_from_vector(np.random.default_rng(0).normal(0, (0.7, 0.7, 1, 3, 3, 2), (COUNT, 6)))
    first = Prediction(true @ off, *np.outer([0.77 / phantom.size, 2, 7, 5], np.ones(COUNT)))
    return phantom.slice(scaled(true, phantom.size)), true, first


def test_slices_are_drawn_to_their_place_in_their_own_head(phantom, own_head, trial):
    images, true, first = trial
    found = Atlas({"own": own_head}).refine(images, first)
    before, after = (np.median(locating_errors(answer.poses, true)[:2], axis=1) for answer in (first, found))
    assert (after < before / 4).all()
    assert np.median(found.scale) == pytest.approx(0.75 / phantom.size, rel=0.005)
    assert (found.sigma_mm < first.sigma_mm).all() and (found.sigma_deg < first.sigma_deg).all()
    as_rigid(found.poses)


def test_twins_are_refined_alike(own_head, trial):
    images, _, first = trial
    atlas = Atlas({"own": own_head})
    mirrored = atlas.refine(images, first._replace(poses=twin(first.poses)))
    assert_allclose(twin(mirrored.poses), atlas.refine(images, first).poses, atol=0.05)


def test_the_head_most_like_the_image_is_used(own_head, trial):
    images, _, first = trial
    wrong = own_head[:, ::-1, ::-1]
    alone = Atlas({"own": own_head}).refine(images, first)
    assert_array_equal(Atlas({"a": wrong, "own": own_head, "z": wrong}).refine(images, first).poses, alone.poses)


def test_images_with_nothing_to_match_keep_their_answers(own_head, trial):
    images, _, first = trial
    atlas, far = Atlas({"own": own_head}), first.poses @ move_from_vector([0, 0, 200, 0, 0, 0])
    for given in (first._replace(brain_logit=-first.brain_logit), first._replace(poses=far)):
        for column, expected in zip(atlas.refine(images, given), given, strict=True):
            assert_array_equal(column, expected)
    blank = atlas.refine(np.zeros_like(images), first)
    assert np.max(locating_errors(blank.poses, first.poses).geodesic_deg) < 7
    assert_allclose(blank.sigma_deg, first.sigma_deg)


def test_the_shipped_atlas_improves_on_the_network_for_a_new_phantom(phantom):
    model = sg.PoseModel.load()
    with_atlas, without = (
        np.median(try_slices(it, phantom, "wide", 300).errors[:2], axis=1)
        for it in (model, sg.PoseModel(model.network))
    )
    assert (with_atlas < 0.85 * without).all()


def test_adapting_a_model_keeps_its_heads_and_adds_that_of_the_new_scans(tmp_path, phantom, own_head):
    train_pose(tmp_path / "adapted", PoseTraining(steps=1, batch=4, phantoms=0, start_from="shipped"), [phantom])
    heads = sg.PoseModel.load(tmp_path / "adapted").atlas.heads
    np.testing.assert_equal(heads, sg.PoseModel.load().atlas.heads | {f"scans {phantom.name}": own_head})


def test_a_damaged_head_is_refused(tmp_path, own_head):
    write_model(tmp_path / "cut", sg.PoseModel.load().network, {}, Atlas({"cut": own_head[:9]}))
    with pytest.raises(sg.SonoguideError, match="mean heads"):
        sg.PoseModel.load(tmp_path / "cut")
