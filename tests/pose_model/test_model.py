import pickle

import cv2
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import save_file

import sonoguide as sg
from sonoguide.geometry import as_rigid, locating_errors, move_from_vector, scaled
from sonoguide.imaging.effects import Beam, ultrasound
from sonoguide.pose_model import integer_conv
from sonoguide.pose_model.evaluation import try_slices
from sonoguide.pose_model.model import SHIPPED_WEIGHTS
from sonoguide.pose_model.search import locate_pictures


@pytest.fixture(scope="module")
def model():
    return sg.PoseModel.load()


@pytest.mark.parametrize(("pose_range", "mm", "deg"), [("near", 1.0, 4.5), ("axial", 1.4, 5), ("sphere", 2.0, 7.5)])
def test_a_new_phantom_is_located(model, phantom, pose_range, mm, deg):
    figures = try_slices(model, phantom, pose_range, 200).figures()
    assert figures["centre_mm"] < mm and figures["geodesic_deg"] < deg
    assert figures["is_brain"] >= 0.95


def test_the_heads_size_is_found(model):
    small = sg.Scan.phantom(weeks=18, seed=1)
    found = model.locate(small.slice(sg.sample_poses("near", 50, 0, small.size)), 0.75)
    assert np.median(found.size) == pytest.approx(small.size, rel=0.06)


def screen(scan, pose):
    image = ultrasound(scan, pose, Beam(face_mm=70), (600, 900), 0.25, np.random.default_rng(0))
    for line in range(6):
        cv2.putText(image, "GA 22w0d  MI 1.1", (10, 30 + 25 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    return image


@pytest.mark.parametrize("mm_per_pixel", [0.25, None])
def test_a_head_off_centre_on_a_screen_is_found_with_or_without_a_pixel_size(model, phantom, mm_per_pixel):
    poses = phantom.plane("tt") @ move_from_vector([[22, -12, 0, 0, 0, 15], [-20, -10, 0, 0, 180, 0]])
    found = model.locate([screen(phantom, pose) for pose in poses], mm_per_pixel)
    errors = locating_errors(found.poses, poses if mm_per_pixel else scaled(poses, 1 / phantom.size))
    assert found.is_brain.all() and errors.centre_mm.max() < 4 and errors.geodesic_deg.max() < 7
    assert_allclose(found.size, phantom.size if mm_per_pixel else 1, rtol=0.07)


@pytest.mark.parametrize(("shape", "mm_per_pixel"), [((128, 128), 0.75), ((300, 411), None)])
def test_blank_frames_and_noise_are_not_brains(model, shape, mm_per_pixel):
    noise = np.random.default_rng(0).integers(0, 256, (6, *shape), np.uint8)
    noise[0], noise[1], noise[2], noise[3] = 0, 255, 90, cv2.GaussianBlur(noise[3], (0, 0), 2)
    found = model.locate(noise, mm_per_pixel)
    assert not found.is_brain.any()
    as_rigid(found.poses)


def test_planes_that_miss_the_head_are_not_brains(model, phantom):
    poses = sg.sample_poses("near", 60, seed=0)
    poses[:, 2, 3] = 42
    assert model.locate(phantom.slice(poses), 0.75).is_brain.mean() <= 0.05


def test_floats_one_image_and_no_image_are_taken(model, phantom):
    image = phantom.slice(phantom.plane("tc"))
    errors = locating_errors(model.locate(image / 255, 0.75).poses, model.locate(image[None], 0.75).poses)
    assert np.max(errors) < 1
    assert model.locate(image[None][:0]).poses.shape == (0, 4, 4)


def test_integers_give_nearly_the_answers_of_floats(model, phantom):
    images = phantom.slice(sg.sample_poses("wide", 100, seed=0))
    in_floats = model.network.decode(model.network(torch.from_numpy(images)))
    errors = locating_errors(model.predict(images).poses, in_floats.poses)
    assert np.median(errors.centre_mm) < 0.15 and np.median(errors.geodesic_deg) < 0.5
    assert errors.centre_mm.max() < 0.6 and errors.geodesic_deg.max() < 2.5


@pytest.mark.parametrize("has_byte_kernels", {False, integer_conv._HAS_BYTE_KERNELS})
def test_an_answer_depends_neither_on_the_batch_nor_on_the_cpu(model, phantom, has_byte_kernels, monkeypatch):
    images = phantom.slice(sg.sample_poses("wide", 70, seed=0))
    together = model.locate(images, 0.75).poses
    monkeypatch.setattr(integer_conv, "_HAS_BYTE_KERNELS", has_byte_kernels)
    other = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose([other.locate(image, 0.75).poses[0] for image in images[:9]], together[:9], atol=1e-3)
    np.testing.assert_allclose(other.locate(images, 0.75).poses, together, atol=1e-3)


@pytest.mark.parametrize(
    ("images", "mm_per_pixel", "cause"),
    [
        (np.zeros((300, 400, 3), np.uint8), None, "make colour pictures grey"),
        ([np.zeros((64, 64)), np.zeros((64, 65))], None, "differ in shape"),
        (np.zeros((64, 64)), 0, "positive"),
        (np.zeros((16, 9000), np.uint8), None, "past the limit"),
    ],
)
def test_bad_images_are_refused(model, images, mm_per_pixel, cause):
    with pytest.raises(sg.SonoguideError, match=cause):
        model.locate(images, mm_per_pixel)


def test_only_our_own_files_load(tmp_path):
    torch.save({"a": torch.zeros(1)}, tmp_path / "pickled")
    save_file({"a": torch.zeros(1)}, tmp_path / "foreign")
    save_file({"a": torch.zeros(1)}, tmp_path / "newer", {"format": "sonoguide pose model", "version": "2"})
    causes = {"pickled": "cannot read", "absent": "cannot read", "foreign": "not a sonoguide", "newer": "upgrade"}
    for name, cause in causes.items():
        with pytest.raises(sg.SonoguideError, match=cause):
            sg.PoseModel.load(tmp_path / name)


def test_the_shipped_weights_are_under_10_mb():
    assert SHIPPED_WEIGHTS.stat().st_size <= 10e6


def test_one_view_with_a_shrunken_plane_does_not_lose_the_head(model, phantom):
    def torn_once(images):
        found = model.predict(images)
        return found._replace(scale=np.full(1, 0.2)) if len(images) == 1 else found

    pose = phantom.plane("tt")
    found = locate_pictures(torn_once, screen(phantom, pose)[None])
    errors = locating_errors(scaled(found.poses, phantom.size), pose[None])
    assert errors.centre_mm < 4 and errors.geodesic_deg < 7
