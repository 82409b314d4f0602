"""Importing a scan turned at random: python -m benchmarks.align [--model FILE | --folds DIR] [--trials N]

The shipped model has seen all four real scans. For unseen fetuses give --folds, a folder of models named after the
scan that each left out (22w.safetensors and so on).
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from benchmarks.measure import DEFAULT_SCAN, REAL_SCAN, enlarged, run_command
from sonoguide import PoseModel
from sonoguide.geometry import geodesic_deg, invert, rigid
from sonoguide.pose_model.align import NoHeadError, align
from sonoguide.scans.names import open_scan
from sonoguide.scans.volumes import Volume

TARGET_MM, TARGET_DEG = 2.0, 5.0


def turned(scan, rng, mirrored, side=240):
    """The scan resampled by SimpleITK onto a grid turned at random, with the head off centre and resized.

    Returns the volume, and the true `world_from_head` and size.
    """
    zoom = rng.uniform(0.75, 1.2)
    world_from_head = rigid(Rotation.random(None, rng).as_matrix(), rng.uniform(-15, 15, 3) * zoom)
    world_from_voxel = rigid(np.eye(3) * 0.6 * zoom, np.full(3, -0.3 * zoom * side))
    unzoomed = np.diag([-1 / zoom if mirrored else 1 / zoom, 1 / zoom, 1 / zoom, 1])
    matrix = scan.voxel_from_head @ unzoomed @ invert(world_from_head) @ world_from_voxel
    transform = sitk.AffineTransform(matrix[:3, :3].ravel(), matrix[:3, 3])
    resampled = sitk.Resample(sitk.GetImageFromArray(scan.voxels.T), (side,) * 3, transform)
    return Volume(sitk.GetArrayFromImage(resampled).T, world_from_voxel), world_from_head, scan.size * zoom


def trial(scan, model, rng, mirrored):
    """The errors in mm, degrees and per cent of size; the agreement; and the seconds."""
    volume, world_from_head, size = turned(scan, rng, mirrored)
    started = time.perf_counter()
    try:
        found = align(volume, model)
    except NoHeadError:
        return np.inf, np.inf, np.inf, 0, time.perf_counter() - started
    error_mm = np.linalg.norm(found.world_from_head[:3, 3] - world_from_head[:3, 3])
    error_deg = geodesic_deg(found.world_from_head, world_from_head)
    return error_mm, error_deg, 100 * abs(found.size / size - 1), found.agreement, time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="*", default=[DEFAULT_SCAN])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--trials", type=int, default=4)
    args = parser.parse_args()
    cases = [(name, args.model) for name in args.scans]
    if args.folds:
        cases = [(REAL_SCAN.with_stem(f"{fold.stem}.nii"), fold) for fold in sorted(args.folds.glob("??w.safetensors"))]

    print("| Scan | Within 2 mm and 5° | mm, median / worst | Degrees | Size, % | Least agreement | Seconds to align |")
    print("|---|---|---|---|---|---|---|")
    for name, weights in cases:
        scan, model, rng = open_scan(name), PoseModel.load(weights), np.random.default_rng(0)
        *errors, agreement, seconds = np.array([trial(scan, model, rng, n % 2) for n in range(args.trials)]).T
        within = ((errors[0] <= TARGET_MM) & (errors[1] <= TARGET_DEG)).sum()
        spreads = " | ".join(f"{np.median(error):.1f} / {error.max():.1f}" for error in errors)
        summary = f"{within} of {args.trials} | {spreads} | {agreement.min():.0%} | {np.median(seconds):.1f}"
        print(f"| {scan.name} | {summary} |")

    print("\n| `sonoguide import`, cold | Seconds | Peak memory, MB |\n|---|---|---|")
    for each in (scan, enlarged(scan)):
        with tempfile.TemporaryDirectory() as folder:
            Volume(each.voxels, each.head_from_voxel).save(Path(folder, "in.nii.gz"))
            command = ["import", f"{folder}/in.nii.gz", "--out", f"{folder}/out.nii.gz"]
            seconds, peak_mb = run_command(*command, *(["--model", weights] if weights else []))
        print(f"| {' × '.join(map(str, each.voxels.shape))} voxels | {seconds:.1f} | {peak_mb:.0f} |")


if __name__ == "__main__":
    main()
