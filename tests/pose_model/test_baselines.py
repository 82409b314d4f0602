import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import sonoguide as sg
from sonoguide.cli.main import main
from sonoguide.geometry import locating_errors, twin
from sonoguide.pose_model.baselines.di_vece import DiVeceNet
from sonoguide.pose_model.baselines.yeung import YeungNet, YeungVggNet
from sonoguide.pose_model.network import Batch
from sonoguide.pose_model.storage import NETWORKS
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.heads import Heads, Variety
from sonoguide.pose_model.training.knots import knot_points
from sonoguide.pose_model.training.settings import NETWORK_NAMES


def batch_of(phantom, count):
    poses = sg.sample_poses("sphere", count, seed=0)
    return Batch(
        torch.from_numpy(phantom.slice(poses)), poses, np.full(count, 0.75), *np.ones((2, count)), np.zeros(count)
    )


def test_every_network_can_be_chosen_by_name():
    assert set(NETWORK_NAMES) == set(NETWORKS)


@pytest.mark.parametrize(("name", "steps"), [("di-vece", 25), ("yeung", 60), ("yeung-no-attention", 60)])
def test_each_learns_a_few_images(phantom, name, steps):
    torch.manual_seed(0)
    network, batch = NETWORKS[name](), batch_of(phantom, 4)
    optimiser, errors = torch.optim.Adam(network.parameters(), 3e-4), []
    for _ in range(steps):
        outputs = network(batch.images)
        errors.append(locating_errors(network.decode(outputs).poses, batch.poses).geodesic_deg.mean())
        optimiser.zero_grad()
        network.loss(outputs, batch).backward()
        optimiser.step()
    assert errors[0] > 45 and min(errors[-5:]) < 15


def test_the_vgg_backbone_gives_every_layer_a_gradient(phantom):
    network, batch = YeungVggNet(), batch_of(phantom, 2)
    network.loss(network(batch.images), batch).backward()
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in network.modules()) == 13
    assert all(parameter.grad.any() for parameter in network.parameters())


def test_a_set_ignores_order_but_not_its_members(phantom):
    torch.manual_seed(0)
    network, images, order = YeungNet(), batch_of(phantom, 5).images, [3, 0, 4, 2, 1]
    with torch.no_grad():
        together = network(images)
        assert_allclose(network(images[order]), together[order], atol=1e-5)
        assert (network(images[:2]) - together[:2]).abs().max() > 1e-3
        network.set_size = 2
        assert_allclose(network(images)[2:4], network(images[2:4]), atol=1e-5)


def test_either_twin_is_a_right_answer(phantom):
    batch, network = batch_of(phantom, 3), DiVeceNet()
    for poses in (batch.poses, twin(batch.poses)):
        outputs = torch.tensor(np.hstack([poses[:, :3, 3] / 10, poses[:, :3, 0], poses[:, :3, 1]]), dtype=torch.float32)
        assert network.loss(outputs, batch) < 1e-5
        assert_allclose(network.decode(outputs).poses, poses, atol=1e-5)


def test_a_sets_images_come_from_one_head(phantom):
    dice = Dice(0)
    points = knot_points(np.tile(phantom.plane("tv"), (6, 1, 1)), np.full(6, 0.75), dice.device)
    heads = Heads([phantom], np.ones(1), Variety(ripple_mm=0), dice.device)
    layers, _ = heads.layers(dice, points, np.ones(6), np.zeros(6, bool), set_size=3)
    assert_allclose(layers[:3], layers[[0, 0, 0]], atol=1)
    assert (layers[3] - layers[0]).abs().mean() > 3


def test_a_published_model_trains_and_loads_by_name(tmp_path, phantom):
    out = tmp_path / "m.safetensors"
    flags = ["--network=yeung", "--sampling=yeung", "--steps=2", "--batch=8", "--phantoms=1", f"--out={out}"]
    assert main(["train", "pose", *flags]) == 0
    model = sg.PoseModel.load(out)
    assert isinstance(model.network, YeungNet)
    assert model.locate(batch_of(phantom, 35).images.numpy(), 0.75).poses.shape == (35, 4, 4)
