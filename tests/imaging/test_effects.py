from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sonoguide as sg
from sonoguide.geometry import move_from_vector
from sonoguide.imaging.effects import Beam, apply_beam, ultrasound

PLAIN = Beam(face_mm=40, radius_mm=50, half_angle_deg=30, attenuation=0, shadow=0, thickness_mm=0, noise=0)


def seen(slice_=None, **changes):
    slice_ = np.full((129, 129), 100, np.uint8) if slice_ is None else slice_
    return apply_beam(slice_[None], replace(PLAIN, **changes), 1.0, np.random.default_rng(0))[0].astype(float)


def test_the_sector_starts_at_the_face_and_opens_by_its_angle():
    image = seen()
    assert not image[:24, 64].any() and image[25:, 64].all()
    assert np.count_nonzero(image[64]) == pytest.approx(2 * 90 * np.tan(np.radians(30)), abs=2)


def test_attenuation_darkens_with_depth_and_gain_brightens():
    faded = seen(attenuation=1)[:, 64]
    assert faded[125] < 0.7 * faded[60]
    assert seen(gain_db=6)[64, 64] > 1.2 * seen()[64, 64]


def test_bone_casts_a_shadow_along_the_ray_from_the_apex():
    slice_ = np.full((129, 129), 100, np.uint8)
    slice_[46:54, 78:86] = 255
    shadow = seen(slice_, shadow=1)[126] / seen()[126, 64]
    assert shadow[64 + round(18 * 152 / 76)] < 0.7
    assert shadow[64] > 0.98


def test_contact_is_lost_from_the_ends_inwards():
    partly = seen(contact=0.5)
    assert partly[40, 64] == seen()[40, 64] and partly[40, 98] < 0.1 * seen()[40, 98]
    assert not seen(contact=0).any()


def test_a_thick_slice_shows_what_lies_beside_the_plane():
    voxels = np.zeros((40, 40, 9), np.uint8)
    voxels[..., 3] = voxels[..., 5] = 200
    scan, pose = sg.Scan(voxels, np.eye(4)), move_from_vector([20, 20, 4, 0, 0, 0])
    thin, thick = ultrasound(scan, [pose, pose], replace(PLAIN, thickness_mm=[0, 3]), size=16)
    assert thin.max() == 0 and thick.min() > 100


def test_the_same_seed_gives_the_same_noise(phantom):
    poses = sg.sample_poses("near", 20, seed=0)
    first, again, other = (ultrasound(phantom, poses, Beam(), rng=np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()
