import pytest
import torch

from sonoguide.pose_model.winograd import SmallGridConv


@pytest.mark.parametrize("side", [4, 8, 16])
def test_values_and_gradients_are_those_of_a_plain_convolution(side):
    torch.manual_seed(side)
    layer, features = SmallGridConv(12, 20, 3, padding=1), torch.randn(24, 12, side, side, requires_grad=True)
    with torch.inference_mode():
        layer(features)  # must not leave behind constants that training cannot use
    ours, plain = layer(features), torch.nn.functional.conv2d(features, layer.weight, layer.bias, padding=1)
    assert (ours - plain).abs().max() < 1e-3
    inputs, towards = (features, layer.weight, layer.bias), torch.randn_like(plain)
    for got, wanted in zip(*(torch.autograd.grad(out, inputs, towards) for out in (ours, plain)), strict=True):
        assert (got - wanted).abs().max() < 1e-3 * wanted.abs().max()
