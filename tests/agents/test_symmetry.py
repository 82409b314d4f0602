import numpy as np

import sonoguide as sg
from sonoguide.agents.symmetry import canonical
from sonoguide.geometry import facing_other_way, standard_plane, twin
from sonoguide.pose_model.model import Located
from sonoguide.pyenv.observation import NEXT_STEP, Observer


def test_all_four_ways_to_hold_the_probe_look_the_same():
    pose = sg.sample_poses("wide", 1, seed=1)[0]
    poses = twin(facing_other_way(pose, np.array([False, True, False, True])), np.array([False, False, True, True]))
    observer, rows, one, still = Observer(4, "free"), np.arange(4), np.ones(4), np.zeros((4, 6))
    observer.reset(rows, standard_plane("tc"), True)
    observations, _ = observer.observe(rows, Located(poses, one, 2 * one, 7 * one, one > 0), still, still, one > 0)
    flipped, signs = canonical(observations)
    assert len(np.unique(signs, axis=0)) == 4
    np.testing.assert_allclose(flipped, flipped[[0] * 4], atol=1e-5)
    np.testing.assert_array_equal(flipped[:, NEXT_STEP] * signs[:, :6], observations[:, NEXT_STEP])
