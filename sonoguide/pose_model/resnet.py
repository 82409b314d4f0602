"""ResNet-18 (He et al. 2016), with the parameter names that published ImageNet weights use."""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, features: Tensor) -> Tensor:
        return relu(self.bn2(self.conv2(relu(self.bn1(self.conv1(features))))) + self.downsample(features))


class ResNet18(nn.Module):
    """Images (N, channels, H, W) to `outputs` numbers each."""

    def __init__(self, outputs: int = 9, channels: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(channels, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(max(width // 2, 64), width), _Block(width, width)) for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, outputs)

    def forward(self, images: Tensor) -> Tensor:
        features = max_pool2d(relu(self.bn1(self.conv1(images))), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(features)))).mean((2, 3)))
