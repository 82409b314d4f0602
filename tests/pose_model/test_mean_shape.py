from dataclasses import replace

import numpy as np

import sonoguide as sg
from sonoguide.geometry import move_from_vector
from sonoguide.pose_model.training.mean_shape import on_mean_shape


def test_heads_that_lie_differently_in_their_frames_meet_halfway(phantom):
    off = np.array([0.5, 1.5, -1, 3, 0, -2])
    scans = [replace(phantom, head_from_voxel=move_from_vector(way * off) @ phantom.head_from_voxel) for way in (1, -1)]
    poses = sg.sample_poses("sphere", 20, seed=0)
    halfway = phantom.slice(poses, 64).astype(float)
    for scan, bent in zip(scans, on_mean_shape(scans), strict=True):
        before, after = (np.abs(each.slice(poses, 64) - halfway).mean() for each in (scan, bent))
        assert after < 0.4 * before


def test_one_scan_is_left_as_it_is(phantom):
    assert on_mean_shape([phantom]) == [phantom]
