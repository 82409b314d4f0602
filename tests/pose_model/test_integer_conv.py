import pytest
import torch

from sonoguide.pose_model.integer_conv import IntegerConv, round_weights
from sonoguide.pose_model.network import standardise


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(3, 1, 1), (4, 2, 1), (1, 1, 0)])
@torch.no_grad()
def test_each_image_is_convolved_at_its_own_scale_up_to_the_edge(kernel, stride, padding):
    torch.manual_seed(kernel)
    conv, features = torch.nn.Conv2d(16, 24, kernel, stride, padding), torch.randn(5, 16, 8, 8)
    features[0] *= 1000
    features[1].relu_()
    features[2] -= 6
    features[3] = 0
    for got, wanted in zip(IntegerConv(conv)(features), conv(features), strict=True):
        assert (got - wanted).abs().max() < 0.04 * wanted.abs().max()


@torch.no_grad()
def test_the_largest_products_do_not_overflow():
    conv, features = torch.nn.Conv2d(128, 8, 3, padding=1), torch.ones(2, 128, 4, 4)
    conv.weight.fill_(1)
    assert torch.allclose(IntegerConv(conv)(features), conv(features), rtol=1e-4)


@torch.no_grad()
def test_rounding_keeps_the_mean_and_leaves_the_integers_nothing_to_lose():
    torch.manual_seed(0)
    conv, features = torch.nn.Conv2d(16, 8, 4, 2, 1), torch.randint(2, (6, 16, 8, 8)).float()
    before = conv(features)
    assert not torch.allclose(IntegerConv(conv)(features), before, atol=1e-3)
    round_weights(conv, features)
    assert torch.allclose(conv(features).mean((0, 2, 3)), before.mean((0, 2, 3)), atol=1e-5)
    assert torch.allclose(IntegerConv(conv)(features), conv(features), atol=1e-5)


@torch.no_grad()
def test_bytes_are_standardised():
    torch.manual_seed(0)
    conv, pixels = torch.nn.Conv2d(1, 8, 3, padding=1), torch.randint(256, (3, 128, 128), dtype=torch.uint8)
    pixels[1] //= 20
    pixels[2] = 255
    assert torch.allclose(IntegerConv(conv)(pixels[:, None]), conv(standardise(pixels)[:, None]), atol=0.05)
