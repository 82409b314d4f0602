"""Train the published models and ours for equal time on one fold, and compare them on the scan left out.

    python -m benchmarks.baselines FOLDER TEST_SCAN TRAINING_SCAN... [--minutes 20]

Models already in FOLDER are scored without training again. The figure goes to FOLDER/yeung.png.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from sonoguide import PoseModel, Scan, sample_poses
from sonoguide.geometry import locating_errors, nearer_twin, transform_points, twin
from sonoguide.imaging.datasets.sampling import fibonacci_poses, mixed_poses
from sonoguide.pose_model.training.loop import train_pose
from sonoguide.pose_model.training.settings import PoseTraining
from sonoguide.scans.names import open_scan

BATCHES = {"coordinates": 128, "di-vece": 32, "yeung": 64, "yeung-no-attention": 64}
SET_SIZES = (1, 2, 4, 8, 16, 32)
AGES = (18, 20, 22, 24, 26)
PIXELS_MM = np.pad(np.mgrid[-62:63:4, -62:63:4].reshape(2, -1).T * 0.75, ((0, 0), (0, 1)))


def steps_within(seconds, settings, scans):
    """Two short runs differ only in their steps, which gives the time of one."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for steps in (2, 3, 33):
            started = time.process_time()
            train_pose(Path(folder, str(steps)), replace(settings, steps=steps, phantoms=0), scans)
            times.append(time.process_time() - started)
    return round(seconds * torch.get_num_threads() * 30 / (times[2] - times[1]))


def trained(folder, name, scans, minutes):
    """A quarter of the time on phantoms alone, then the rest with the real scans, as Di Vece does."""
    first, out = folder / f"{name}-phantoms.safetensors", folder / f"{name}.safetensors"
    if not out.exists():
        settings = PoseTraining(network=name, batch=BATCHES[name], phantoms=16)
        if name == "yeung-no-attention":  # as many steps as with attention
            steps = sum(run["steps"] for run in trained(folder, "yeung", scans, minutes).about["trained"])
        else:
            steps = steps_within(60 * minutes, settings, scans)
        if not first.exists():
            train_pose(first, replace(settings, steps=steps // 4))
        train_pose(out, replace(settings, steps=steps - steps // 4, start_from=str(first), seed=1), scans)
    return PoseModel.load(out)


def locate(model, scan, poses):
    """The true and found poses, with the scan mirrored for the second half, so that a set keeps to one side."""
    poses = twin(poses, np.arange(len(poses)) >= len(poses) // 2)
    return poses, nearer_twin(model.locate(scan.slice(poses), 0.75).poses, poses)


def yeung_scores(model, scan, count=1024):
    """For each image: distance from the centre, then Yeung's mean pixel distance, plane angle and correlation."""
    true, found = locate(model, scan, fibonacci_poses(count, 0, scan.size))
    distance_mm = np.linalg.norm(transform_points(found, PIXELS_MM) - transform_points(true, PIXELS_MM), axis=-1)
    angle = np.arccos(np.vecdot(found[:, :3, 2], true[:, :3, 2]).clip(-1, 1))
    a, b = (scan.slice(poses).reshape(count, -1) - 0.0 for poses in (true, found))
    a, b = a - a.mean(1, keepdims=True), b - b.mean(1, keepdims=True)
    correlation = np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b) + 1e-9)
    return np.array([np.linalg.norm(true[:, :3, 3], axis=1), distance_mm.mean(1), angle, correlation])


def print_table(models, scan):
    print("| Network | Images seen | Random, mm / ° | Near TV | Tilt, `near`, ° | Distance, mm | Angle, rad | NCC |")
    print("|---" * 8 + "|")
    for name, model in models.items():
        seen = sum(run["steps"] * run["batch"] for run in model.about["trained"])
        sets = [mixed_poses(1024, 0, scan.size, dense_share=share) for share in (0, 1)]
        errors = [
            locating_errors(*locate(model, scan, poses)[::-1]) for poses in (*sets, sample_poses("near", 1024, 0))
        ]
        cells = [f"{np.median(e.centre_mm):.1f} / {np.median(e.geodesic_deg):.1f}" for e in errors[:2]]
        _, distance, angle, correlation = yeung_scores(model, scan).mean(1)
        cells += [f"{np.median(errors[2].tilt_deg):.1f}", f"{distance:.1f}", f"{angle:.2f}", f"{correlation:.2f}"]
        print(f"| `{name}` | {seen:,} | {' | '.join(cells)} |")


def draw(models, scan, path):
    figure = Figure((13, 6.4), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(1.5, 1))
    by_set, by_distance, by_age = top.subplots(1, 3, sharey=True)
    phantoms = [Scan.phantom(weeks, seed=weeks) for weeks in AGES]
    for name, model in models.items():
        means = []
        for model.network.set_size in SET_SIZES:
            means.append((scores := yeung_scores(model, scan))[1].mean())
        print(f"{name}: mean distance in sets of {SET_SIZES}: {np.round(means, 1)} mm")
        by_set.plot(SET_SIZES, means, "o-", label=name)
        rings = np.unique(scores[0].round(1))
        by_distance.plot(rings, [scores[1, scores[0].round(1) == ring].mean() for ring in rings], "o-")
        by_age.plot(AGES, [yeung_scores(model, phantom, 256)[1].mean() for phantom in phantoms], "o-")
    by_set.set(xscale="log", xlabel="Images in a set", ylabel="Mean pixel distance, mm", ylim=(0, None))
    by_set.set_xticks(SET_SIZES, map(str, SET_SIZES))
    by_set.minorticks_off()
    by_set.legend()
    by_distance.set(xlabel="From the head's centre, mm")
    by_age.set(xlabel="Weeks (new phantoms)", xticks=AGES)

    poses = np.tile(phantoms[2].plane("tv"), (6, 1, 1))
    poses[:, 2, 3] = (-20, -10, 0, 8, 16, 24)
    network, images = models["yeung"].network, phantoms[2].slice(poses)
    attention = network.attention(network.features(torch.from_numpy(images))).float()
    shares = (attention / attention.sum(1, keepdim=True)).mean(0)
    for axes, image, pose, share in zip(bottom.subplots(1, 6), images, poses, shares, strict=True):
        axes.imshow(image, cmap="gray")
        axes.set(xticks=[], yticks=[], title=f"z = {pose[2, 3]:.0f} mm: {share:.0%}")
    bottom.suptitle("The share of a set's attention that each image draws")
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("test_scan")
    parser.add_argument("training_scans", nargs="+")
    parser.add_argument("--minutes", type=float, default=20)
    args = parser.parse_args()
    scans, scan = [open_scan(name) for name in args.training_scans], open_scan(args.test_scan)
    models = {name: trained(args.folder, name, scans, args.minutes) for name in BATCHES}
    print_table(models, scan)
    draw(models, scan, args.folder / "yeung.png")


if __name__ == "__main__":
    main()
