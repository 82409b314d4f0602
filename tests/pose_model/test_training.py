import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import sonoguide as sg
from sonoguide.cli.main import main
from sonoguide.geometry import locating_errors, scaled, standard_plane, twin
from sonoguide.imaging.datasets.reader import SliceSet
from sonoguide.pose_model.coordinate_net import CoordinateNet
from sonoguide.pose_model.evaluation import try_slices
from sonoguide.pose_model.network import Batch
from sonoguide.pose_model.training import loop
from sonoguide.pose_model.training.batches import BatchMaker
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.heads import Heads, Variety
from sonoguide.pose_model.training.knots import KNOTS, knot_points
from sonoguide.pose_model.training.settings import PoseTraining
from sonoguide.pose_model.training.views import draw_views
from sonoguide.pose_model.training.volumes import DeviceVolumes, HostVolumes

CPU = torch.device("cpu")


def test_an_unbent_head_shows_the_labelled_pose_or_its_twin(phantom):
    poses = sg.sample_poses("near", 12, seed=0)
    heads = Heads([phantom], np.ones(1), Variety(trimmed=0), CPU)
    points = knot_points(poses, np.full(12, 0.6), CPU)
    layers, _ = heads.layers(Dice(0), points, np.zeros(12), np.ones(12, bool))
    true = scaled(poses, phantom.size)
    either = np.array([phantom.slice(side, mm_per_pixel=0.6 * phantom.size) for side in (true, twin(true))], float)
    differences = np.abs(either - layers[:, 0].numpy()).mean(axis=(2, 3))
    assert differences.min(axis=0).max() < 0.5
    assert set(differences.argmin(axis=0)) == {0, 1}


def test_coronal_planes_are_mostly_taught_level_and_either_way_up():
    poses, _ = draw_views(np.random.default_rng(0), 20_000, "mixed")
    coronal = poses[np.abs(poses[:, 1, 2]) > 0.85]
    beam_deg = np.degrees(np.arctan2(coronal[:, 0, 0], coronal[:, 0, 1]))
    down, up = np.abs(beam_deg) < 20, np.abs(beam_deg) > 160
    assert 0.35 < down.mean() < 0.5 and 0.35 < up.mean() < 0.5
    assert np.histogram(beam_deg, 12, (-180, 180))[0].min() > 5


def test_the_slicer_for_gpus_agrees_with_the_kernel():
    rng = np.random.default_rng(0)
    shapes = (9, 14, 20), (17, 6, 11), (9, 14, 20)
    volumes = [rng.integers(0, 256, shape, np.uint8) for shape in shapes]
    which, knots = np.array([1, 2, -1, 0, 1]), torch.tensor(rng.uniform(-3, 22, (5, 3, KNOTS**2))).float()
    host, device = HostVolumes(volumes).slice_bent(which, knots), DeviceVolumes(volumes, CPU).slice_bent(which, knots)
    assert (host - device).abs().max() < 0.6 and host.any(dim=(1, 2)).tolist() == [True, True, False, True, True]


def test_only_heights_outside_the_slack_are_corrected():
    poses = np.tile(standard_plane("tv"), (3, 1, 1))
    poses[:, 2, 3] = 3
    batch = Batch(torch.empty(0), poses, np.full(3, 0.75), np.ones(3), np.ones(3), slack_mm=np.array([0, 2, 4]))
    outputs = torch.zeros(3, 64 * 6 + 3, requires_grad=True)  # every cell answers the origin
    CoordinateNet().loss(outputs, batch).backward()
    pulls = -outputs.grad[:, :-3].view(3, 64, 6).sum(1)
    assert pulls[0, 1] == pulls[2, 1] != 0 and pulls[:, 2].sign().tolist() == [1, 1, 0]


def test_doubtful_images_do_not_shrink_the_scale(phantom):
    batch = BatchMaker([], [phantom], 0.5, Variety(), CPU).batch(Dice(0), 1200)
    found = sg.PoseModel.load().predict(batch.images.numpy())
    ratios, sigma_deg = (found.scale / batch.scale)[batch.is_brain == 1], found.sigma_deg[batch.is_brain == 1]
    assert np.median(ratios[sigma_deg > 35]) == pytest.approx(np.median(ratios[sigma_deg < 15]), abs=0.045)


def test_a_network_learns_from_nothing(tmp_path, phantom):
    loop.train_pose(tmp_path / "m.safetensors", PoseTraining(steps=250, batch=24, phantoms=0), [phantom])
    model = sg.PoseModel.load(tmp_path / "m.safetensors")
    assert len(model.network.up.weight[0].abs().unique()) <= 64  # rounded for the integers
    trial = try_slices(model, phantom, "wide", 200)
    # Always answering "TV" would leave medians of 10 mm and 22 degrees, even if it knew which way the head faces.
    assert np.median(trial.errors.centre_mm) < 7 and np.median(trial.errors.geodesic_deg) < 20


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, phantom, monkeypatch):
    settings = PoseTraining(steps=5, batch=4, phantoms=0)
    loop.train_pose(tmp_path / "whole", settings, [phantom])
    made, make = [], BatchMaker.batch

    def interrupted_once(self, dice, count):
        made.append(count)
        if len(made) == 4:
            raise KeyboardInterrupt
        return make(self, dice, count)

    monkeypatch.setattr(loop, "_CHECKPOINT_S", -1)
    monkeypatch.setattr(BatchMaker, "batch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        loop.train_pose(tmp_path / "cut", settings, [phantom])
    assert not (tmp_path / "cut").exists()
    with pytest.raises(sg.SonoguideError, match="other steps"):
        loop.train_pose(tmp_path / "cut", PoseTraining(steps=6, batch=4, phantoms=0), [phantom])
    loop.train_pose(tmp_path / "cut", settings, [phantom])
    assert len(made) == 6
    np.testing.assert_equal(load_file(tmp_path / "cut"), load_file(tmp_path / "whole"))
    with pytest.raises(sg.SonoguideError, match="already exists"):
        loop.train_pose(tmp_path / "cut", settings, [phantom])


def test_two_processes_train_one_model(tmp_path):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = ["train", "pose", "--steps=2", "--batch=4", "--phantoms=1", "--out"]
    subprocess.run([*torchrun, "-m", "sonoguide", *command, tmp_path / "two"], check=True, timeout=300)
    assert main([*command, str(tmp_path / "one")]) == 0
    one, two = load_file(tmp_path / "one"), load_file(tmp_path / "two")
    assert one.keys() == two.keys() and (one["merge.weight"] != two["merge.weight"]).any()


def test_evaluate_tells_trained_on_from_unseen(tmp_path, shared_data, capsys):
    scans = [str(shared_data / "scans" / f"{name}.nii.gz") for name in ("21w", "22w")]
    model = str(tmp_path / "m.safetensors")
    assert main(["train", "pose", scans[0], "--steps=1", "--batch=4", "--phantoms=0", "--out", model]) == 0
    capsys.readouterr()
    report = tmp_path / "report"
    assert main(["evaluate", *scans, "--model", model, "--count=8", "--ranges=near", "--json", f"--out={report}"]) == 0
    rows = json.loads(capsys.readouterr().out)["slices"]
    assert [(row["scan"], row["trained_on"]) for row in rows] == [("21w", True), ("22w", False), ("mean", True)]
    assert {file.name for file in report.iterdir()} == {"results.json", "results.md", "errors.png", "planes-near.png"}


def test_a_data_set_is_trained_on_with_the_poses_it_shows(tmp_path):
    assert main(["dataset", "phantom:19:2", "--count=40", f"--out={tmp_path / 'set'}"]) == 0
    maker = BatchMaker([], [], 0.3, Variety(), CPU, [SliceSet(tmp_path / "set", "train")])
    batch = maker.batch(Dice(0), 32)
    assert (
        np.median(locating_errors(sg.PoseModel.load().predict(batch.images.numpy()).poses, batch.poses).centre_mm) < 2.5
    )
    assert main(["train", "pose", str(tmp_path / "set"), "--steps=1", "--phantoms=0", f"--out={tmp_path / 'm'}"]) == 0
    assert sg.PoseModel.load(tmp_path / "m").about["trained"][0]["scans"] == ["phantom-19w-2"]
