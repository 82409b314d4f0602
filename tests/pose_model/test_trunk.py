import pytest
import torch

from sonoguide.pose_model.trunk import Fold


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_folding_moves_each_pixel_to_its_channel(dtype):
    images = torch.randn(3, 1, 128, 128, generator=torch.Generator().manual_seed(0)).to(dtype)
    assert torch.equal(Fold()(images), torch.nn.functional.pixel_unshuffle(images, 4))
