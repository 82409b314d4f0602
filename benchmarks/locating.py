"""Locating images beside ResNet-18 on the same cores: python -m benchmarks.locating [SCAN]"""

import sys

import torch

from benchmarks.measure import DEFAULT_SCAN, median_seconds, peak_mb
from benchmarks.peers import ResNetLocator
from sonoguide import PoseModel, sample_poses
from sonoguide.scans.names import open_scan


def main():
    scan = open_scan(sys.argv[1] if sys.argv[1:] else DEFAULT_SCAN)
    poses = sample_poses("wide", 256, seed=0)
    images, screens = scan.slice(poses), scan.slice(poses[:32], (600, 800), 0.2)
    model, peer = PoseModel.load(), ResNetLocator()
    cases = {
        "One 128² image": (32, lambda: [model.locate(image, 0.75) for image in images[:32]]),
        "256 at once": (256, lambda: model.locate(images, 0.75)),
        "256 at once, in one flip": (256, lambda: model.locate(images, 0.75, flip=0)),
        "One 800 × 600 screen, with the search": (32, lambda: [model.locate(screen) for screen in screens]),
        "ResNet-18, one 128² image": (32, lambda: [peer(image) for image in images[:32]]),
    }
    counts, jobs = zip(*cases.values(), strict=True)
    each_ms = 1000 * median_seconds(*jobs) / counts
    print(f"| On {torch.get_num_threads()} cores | ms an image | Against ResNet-18 |\n|---|---|---|")
    for name, ms in zip(cases, each_ms, strict=True):
        print(f"| {name} | {ms:.2f} | {each_ms[-1] / ms:.1f}× |")
    print(f"\nPeak memory: {peak_mb():.0f} MB")


if __name__ == "__main__":
    main()
