import numpy as np
import onnxruntime
import pytest

import sonoguide as sg
from sonoguide.cli.main import main
from sonoguide.geometry import locating_errors, scaled
from sonoguide.pose_model.baselines.di_vece import DiVeceNet
from sonoguide.pose_model.export import OUTPUTS, export_onnx


def test_onnxruntime_answers_as_the_model_does(tmp_path, phantom, monkeypatch):
    out = tmp_path / "pose.onnx"
    assert main(["export", "--out", str(out)]) == 0
    session, model = onnxruntime.InferenceSession(out), sg.PoseModel.load()
    monkeypatch.setattr(model.network, "quickest", lambda: model.network)  # the graph works in floats
    images = phantom.slice(sg.sample_poses("sphere", 40, seed=0))
    images[-1] = 0
    for batch in (images, images[:1]):
        poses, scale, sigma_mm, sigma_deg, is_brain = session.run(OUTPUTS, {"images": batch.astype(np.float32)})
        found = model.locate(batch, 0.75, flip=0)
        brains = found.is_brain
        errors = locating_errors(scaled(poses[brains].astype(float), found.size[brains]), found.poses[brains])
        assert brains[0] and (is_brain == brains).all()
        assert errors.centre_mm.max() < 0.05 and errors.geodesic_deg.max() < 0.2
        assert (sigma_mm * found.size)[brains] == pytest.approx(found.sigma_mm[brains], rel=0.01)
        assert sigma_deg == pytest.approx(found.sigma_deg, rel=0.01)
        assert scale[brains] == pytest.approx(found.scale[brains], rel=0.001)
    assert b"coordinate_net.py" not in out.read_bytes()
    assert main(["export", "--out", str(out)]) == 1


def test_a_baseline_is_refused(tmp_path):
    with pytest.raises(sg.SonoguideError, match="only the default network"):
        export_onnx(sg.PoseModel(DiVeceNet()), tmp_path / "pose.onnx")
