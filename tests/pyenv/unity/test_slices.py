import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import sonoguide as sg
from sonoguide.geometry import move_from_vector, rigid, twin
from sonoguide.pyenv.unity import messages


@pytest.fixture(scope="module")
def lopsided():
    """Noise, so that no two voxels agree, in a box with three different sides that is sheared, turned and mirrored."""
    voxels = np.random.default_rng(0).integers(0, 256, (37, 52, 29), np.uint8)
    stretch = [[-1.5, 0.2, 0, 25], [0, 1.1, 0.1, -30], [0, 0, 2, -24], [0, 0, 0, 1]]
    return sg.Scan(voxels, move_from_vector([1, 2, 3, 20, -35, 10]) @ stretch, name="lopsided ü")


def difference(a, b):
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    return np.abs(a.astype(np.int16) - b)


@pytest.mark.parametrize("scan_name", ["lopsided", "real_scan"])
def test_slices_match_pythons_and_not_their_mirror_images(source, scan_name, request):
    scan, poses = request.getfixturevalue(scan_name), sg.sample_poses("sphere", 300, seed=1)
    images = source.slice(scan, poses)
    errors = difference(images, scan.slice(poses))
    assert errors.max() <= 1
    assert errors.mean() < 0.05  # so it rounds as Python does
    assert (images == 0).any() and images.std() > 20
    for wrong in (scan.slice(twin(poses)), images[:, ::-1], images[:, :, ::-1], images.mT):
        assert difference(images, wrong).max(axis=(1, 2)).min() > 30


@pytest.mark.parametrize(
    ("size", "mm_per_pixel", "count"),
    [(1, 1, 50_000), ((1, 90), 0.9, 5), ((75, 1), 0.9, 5), ((48, 80), 1.7, 5), (2300, 0.03, 1), (9, 20, 5)],
    ids=["more poses than a message holds", "row", "column", "oblong", "an image over 4 MiB", "coarse"],
)
def test_any_size_of_image_and_batch(source, lopsided, size, mm_per_pixel, count):
    poses = sg.sample_poses("wide", count, seed=2)
    images = source.slice(lopsided, poses, size, mm_per_pixel)
    assert images.any()
    assert difference(images, lopsided.slice(poses, size, mm_per_pixel)).max() <= 1


@pytest.mark.parametrize("batch_shape", [(), (0,), (2, 3)])
def test_poses_keep_their_leading_axes(source, lopsided, batch_shape):
    poses = sg.sample_poses("near", int(np.prod(batch_shape)), seed=3).reshape(*batch_shape, 4, 4)
    assert difference(source.slice(lopsided, poses, 16), lopsided.slice(poses, 16)).max(initial=0) <= 1


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_outermost_voxels_are_inside_and_all_beyond_is_black(source, order):
    voxels = np.random.default_rng(4).integers(1, 256, (5, 7, 3), np.uint8).copy(order)
    poses = rigid(np.eye(3), [(2, 3, height) for height in (0, 2, -0.001, 2.001, 1e30)])
    images = source.slice(sg.Scan(voxels, np.eye(4)), poses, (9, 7), 1.0)
    assert np.array_equal(images[:2], np.pad(voxels[:, :, [0, 2]].T, [(0, 0), (1, 1), (1, 1)]))
    assert not images[2:].any()


@pytest.mark.parametrize("mm_per_pixel", [1e6, 1e18, 1e300])
def test_absurd_scales_never_read_outside_the_volume(source, mm_per_pixel):
    flat = sg.Scan(np.full((50, 50, 50), 7, np.uint8), rigid(np.eye(3), (-25, -25, -25)))
    assert set(np.unique(source.slice(flat, sg.sample_poses("wide", 200, seed=8), 9, mm_per_pixel))) <= {0, 7}


def test_threads_each_get_their_own_images(source, lopsided):
    scans = [replace(lopsided, voxels=np.roll(lopsided.voxels, shift)) for shift in range(4)] * 10
    poses = sg.sample_poses("near", len(scans), seed=5)
    with ThreadPoolExecutor(4) as pool:
        for images, scan, pose in zip(pool.map(source.slice, scans, poses), scans, poses, strict=True):
            assert difference(images, scan.slice(pose)).max() <= 1


def test_a_scan_is_sent_once_and_forgotten_with_its_object(source, lopsided, monkeypatch):
    sent, exchange = [], source._link.exchange
    source.poll()
    monkeypatch.setattr(source._link, "exchange", lambda out, action: sent.append(out) or exchange(out, action))
    scan = replace(lopsided)
    for _ in range(2):
        source.slice(scan, sg.sample_poses("near", 100, seed=6))
    kinds = [message[0] for out in sent for message in out]
    assert (kinds.count(messages.Kind.SCAN), kinds.count(messages.Kind.SLICE)) == (1, 2)
    scan_id = source._id(scan)
    del scan
    gc.collect()
    source.poll()
    assert messages.forget(scan_id) in sent[-1]


def test_the_agents_action_moves_the_probe_and_its_sensor_sees_the_slice(source, lopsided):
    pose = sg.sample_poses("wide", 1, seed=7)[0]
    source.edit(lopsided, pose)
    for move in ([0, 0, 0, 0, 0, 0], [3, -2, 1, 0, 0, 0], [0, 1, 4, 8, -5, 20]):
        pose = pose @ move_from_vector(move)
        assert difference(source.move_probe(move), lopsided.slice(pose)).max() <= 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((np.full((4, 4), np.nan),), "NaN"),
        ((np.eye(4) * 2,), "rigid"),
        ((np.eye(4), 0), "size"),
        ((np.eye(4), 8, -1), "positive"),
    ],
)
def test_bad_arguments_are_refused_and_the_source_goes_on(source, lopsided, arguments, complaint):
    with pytest.raises(sg.SonoguideError, match=complaint):
        source.slice(lopsided, *arguments)
    assert source.slice(lopsided, np.eye(4)).any()
