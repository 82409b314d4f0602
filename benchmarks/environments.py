"""Environment steps a second, with the pose model in the loop, against vtkImageReslice and ResNet-18."""

import argparse

import gymnasium
import numpy as np

import sonoguide as sg
from benchmarks.measure import DEFAULT_SCAN, median_seconds, peak_mb
from benchmarks.peers import ResNetLocator, VtkSlicer
from sonoguide.pyenv.sb3 import BatchedVecEnv
from sonoguide.scans.names import open_scan

FREE, BELLY = "sonoguide/FindPlane-v0", "sonoguide/ScanBelly-v0"


def usual_stack(scan):
    slicer, locator, poses = VtkSlicer(scan), ResNetLocator(), sg.sample_poses("wide", 16, 0, scan.size)
    return lambda: [locator(slicer(pose)) for pose in poses], len(poses)


def wandering(rng, *shape):
    """Small moves that never stop, so that every step takes and locates an image."""
    return rng.uniform(-0.3, 0.3, (*shape, 7))


def batch(envs):
    rng = np.random.default_rng(0)
    envs.reset()
    return lambda: [envs.step(actions) for actions in wandering(rng, 4, envs.num_envs)], 4 * envs.num_envs


def single(env):
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    return lambda: [env.step(action)[3] and env.reset() for action in wandering(rng, 30)], 30


def guide(scan):
    guide, image = sg.Guide(), scan.slice(scan.plane("tt"))
    return lambda: [guide.step(image, 0.75) for _ in range(30)], 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", default=DEFAULT_SCAN)
    scan = open_scan(parser.parse_args().scan)
    cases = {
        "vtkImageReslice and ResNet-18, one image at a time": usual_stack(scan),
        "FindPlane, 256, Gymnasium": batch(gymnasium.make_vec(FREE, 256, scans=scan)),
        "FindPlane, 256, Stable-Baselines3": batch(BatchedVecEnv(FREE, 256, scans=scan)),
        "FindPlane, 16, Gymnasium": batch(gymnasium.make_vec(FREE, 16, scans=scan)),
        "FindPlane, 1,024, Gymnasium": batch(gymnasium.make_vec(FREE, 1024, scans=scan)),
        "ScanBelly, 256, Gymnasium": batch(gymnasium.make_vec(BELLY, 256, scans=scan)),
        "ScanBelly, 256, Stable-Baselines3": batch(BatchedVecEnv(BELLY, 256, scans=scan)),
        "FindPlane, one": single(gymnasium.make(FREE, scans=scan)),
        "ScanBelly, one": single(gymnasium.make(BELLY, scans=scan)),
        "`Guide.step`": guide(scan),
        "FindPlane, 256, simulated errors (no images)": batch(BatchedVecEnv(FREE, 256, scans=scan, model="simulated")),
    }
    jobs, counts = zip(*cases.values(), strict=True)
    rates = counts / median_seconds(*jobs, rounds=9)
    print("| Case | Steps a second | Times the usual stack |\n|---|---|---|")
    for name, steps in zip(cases, rates, strict=True):
        print(f"| {name} | {steps:,.0f} | {steps / rates[0]:.1f} |")
    print(f"\nPeak memory: {peak_mb():.0f} MB")


if __name__ == "__main__":
    main()
