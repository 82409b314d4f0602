import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import sonoguide as sg
from sonoguide.files import SonoguideError
from sonoguide.geometry import move_from_vector, scaled, standard_plane, transform_points
from sonoguide.scans.phantom import Structure, slice_structures
from sonoguide.scans.phantom.growth import median_biometry

FINE = (400, 0.25)


@pytest.fixture(scope="module")
def heads():
    return [sg.Scan.phantom(weeks, seed) for seed, weeks in enumerate((18, 20.5, 22, 23, 23, 24, 26), start=1)]


def codes_in(scan, plane):
    return slice_structures(scan, scan.plane(plane), *FINE)


def extent_mm(mask, axis):
    return (np.ptp(np.nonzero(mask)[axis]) + 1) * FINE[1]


def test_a_seed_gives_one_head_and_another_seed_another(phantom, heads):
    assert np.array_equal(sg.Scan.phantom(22, 0).voxels, phantom.voxels)
    a, b = (codes_in(head, "tv") == Structure.SKULL for head in heads[3:5])
    assert (a & b).sum() / (a | b).sum() < 0.8


def test_every_structure_is_there(heads):
    for head in heads:
        assert np.bincount(head.structures.ravel(), minlength=len(Structure)).min() > 200


@pytest.mark.parametrize(
    ("plane", "shown", "absent"),
    [
        ("tv", "FRONTAL_HORN CSP VENTRICLE CHOROID_PLEXUS MIDLINE SUTURE", "CEREBELLUM CISTERNA_MAGNA ORBIT"),
        ("tt", "FRONTAL_HORN CSP THALAMUS SYLVIAN_FISSURE MIDLINE", "CEREBELLUM CISTERNA_MAGNA ORBIT"),
        ("tc", "CSP THALAMUS CEREBELLUM CISTERNA_MAGNA", "ORBIT"),
    ],
)
def test_standard_planes_show_what_the_guideline_asks(heads, plane, shown, absent):
    for head in heads:
        area_mm2 = np.bincount(codes_in(head, plane).ravel(), minlength=len(Structure)) * FINE[1] ** 2
        assert [name for name in shown.split() if area_mm2[Structure[name]] < 4] == []
        assert [name for name in absent.split() if area_mm2[Structure[name]]] == []


@pytest.mark.parametrize(
    ("structure", "place"),
    [
        (Structure.CSP, (0, 15, 0)),
        (Structure.CHOROID_PLEXUS, (11, -15, 0)),
        (Structure.CHOROID_PLEXUS, (-11, -15, 0)),
        (Structure.CEREBELLUM, (0, -20, -16)),
        (Structure.SKULL, (27, 0, 0)),
    ],
)
def test_landmarks_lie_where_they_do_in_real_heads(heads, structure, place):
    for head in heads:
        points = transform_points(head.head_from_voxel, np.argwhere(head.structures == structure)) / head.size
        assert np.linalg.norm(points - place, axis=1).min() < (2 if structure is Structure.SKULL else 1)


def test_growth_formulas_give_the_published_medians():
    assert median_biometry(18)[:3] == pytest.approx((42.0, 51.9, 17.9), abs=0.06)
    assert median_biometry(26)[:3] == pytest.approx((67.6, 84.9, 29.4), abs=0.06)


def test_heads_measure_right_for_their_age(heads):
    for head in heads:
        median, skull = median_biometry(head.weeks), np.isin(codes_in(head, "tt"), (Structure.SKULL, Structure.SUTURE))
        assert extent_mm(skull, 0) == pytest.approx(median.biparietal, rel=0.13)
        assert extent_mm(skull, 1) == pytest.approx(median.occipitofrontal, rel=0.07)
        assert extent_mm(skull, 1) == pytest.approx(76 * head.size, rel=0.04)
        assert extent_mm(codes_in(head, "tc") == Structure.CEREBELLUM, 0) == pytest.approx(median.cerebellum, rel=0.16)


def test_echoes_rank_as_in_ultrasound(heads):
    for head in heads:
        image, codes = head.slice(head.plane("tv"), *FINE)[200:], codes_in(head, "tv")[200:]
        order = (Structure.VENTRICLE, Structure.CHOROID_PLEXUS, Structure.SKULL)
        fluid, choroid, bone = (np.median(image[codes == structure]) for structure in order)
        assert 1.5 * fluid < choroid < bone


def test_the_near_hemisphere_is_hazy(heads):
    above_ventricles = move_from_vector((0, 0, 9, 0, 0, 0)) @ standard_plane("tv")
    images = np.array([head.slice(scaled(above_ventricles, head.size), 64, head.size) for head in heads])
    near_over_far = images[:, 12:18, 24:40].mean((1, 2)) / images[:, 46:52, 24:40].mean((1, 2))
    assert near_over_far.min() > 1 and near_over_far.mean() > 1.5


def test_the_volume_fills_an_image_at_every_age(heads):
    for head in heads:
        assert (head.slice([head.plane(name) for name in ("tv", "tt", "tc")]) > 0).mean() > 0.99


def test_the_mean_brain_lies_on_the_mean_of_real_ones(heads, shared_data):
    """Shifting it by 2 mm or turning it by 6 degrees, in any direction, must match the real scans worse."""
    stack = move_from_vector([(0, 0, z, 0, 0, 0) for z in range(-14, 9, 2)]) @ standard_plane("tv")

    def mean_detail(scans, nudge):
        poses = move_from_vector(nudge) @ stack
        mean = np.mean([scan.slice(scaled(poses, scan.size), (40, 56), scan.size) for scan in scans], axis=0)
        return (gaussian_filter(mean, (0, 0.7, 0.7)) - gaussian_filter(mean, (0, 3, 3)))[:, 4:-4, 4:-4].ravel()

    real = mean_detail([sg.Scan.load(path) for path in (shared_data / "scans").glob("*.nii.gz")], np.zeros(6))
    steps = np.diag([2, 2, 2, 6, 6, 6])
    match = [np.corrcoef(real, mean_detail(heads, nudge))[0, 1] for nudge in (np.zeros(6), *steps, *-steps)]
    assert match[0] == max(match) > 0.45


def test_structures_are_sliced_like_greys(phantom):
    poses = sg.sample_poses("wide", 6, seed=0).reshape(2, 3, 4, 4)
    bone = sg.Scan(np.uint8(255) * (phantom.structures == Structure.SKULL), phantom.head_from_voxel)
    codes, blended = slice_structures(phantom, poses, (90, 200), 0.8), bone.slice(poses, (90, 200), 0.8)
    assert codes.shape == (2, 3, 90, 200)
    assert (codes[blended == 255] == Structure.SKULL).all() and (codes[blended == 0] != Structure.SKULL).all()
    assert (blended == 255).sum() > 500
    assert not slice_structures(phantom, move_from_vector((200, -300, 0, 0, 0, 0))).any()


def test_a_scan_without_structures_says_so(phantom):
    with pytest.raises(SonoguideError, match="only a phantom"):
        slice_structures(sg.Scan(phantom.voxels, phantom.head_from_voxel), np.eye(4))


@pytest.mark.parametrize(("weeks", "seed"), [(17.9, 0), (27, 0), (np.nan, 0), ("22", 0), (22, -1), (22, 0.5)])
def test_bad_ages_and_seeds_are_refused(weeks, seed):
    with pytest.raises(SonoguideError, match=r"weeks old|seed"):
        sg.Scan.phantom(weeks, seed)
