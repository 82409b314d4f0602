"""Slicing at `sphere` poses beside vtkImageReslice, one core each: python -m benchmarks.slicing [SCAN]"""

import sys

import numba
import numpy as np

from benchmarks.measure import DEFAULT_SCAN, enlarged, median_seconds, peak_mb
from benchmarks.peers import VtkSlicer
from sonoguide import sample_poses
from sonoguide.scans.names import open_scan


def row(scan, side, batch):
    count, pixel_mm = 2**23 // side**2, 96 / side
    poses = sample_poses("sphere", count, seed=side)
    batches, peer = np.array_split(poses, -(-count // batch)), VtkSlicer(scan, side, pixel_mm)
    inside = peer(poses[0])[scan.slice(poses[0], side, pixel_mm) > 0].astype(int)
    assert np.abs(inside - (ours := scan.slice(poses[0], side, pixel_mm))[ours > 0]).max() <= 1
    our_s, peer_s = median_seconds(
        lambda: [scan.slice(part, side, pixel_mm) for part in batches], lambda: [peer(pose) for pose in poses], rounds=5
    )
    volume = " × ".join(map(str, scan.voxels.shape))
    rates = f"{count / our_s:,.0f} | {count / peer_s:,.0f} | {peer_s / our_s:.1f}×"
    print(f"| {volume} | {side}² | {min(batch, count)} | {rates} |")


def main():
    numba.config.NUMBA_NUM_THREADS = 1
    scan = open_scan(sys.argv[1] if sys.argv[1:] else DEFAULT_SCAN)
    print("| Voxels | Image | Batch | Slices a second | VTK | Ratio |\n|---|---|---|---|---|---|")
    for side, batch in ((128, 256), (128, 1), (64, 256), (512, 32)):
        row(scan, side, batch)
    large = enlarged(scan)
    for side, batch in ((128, 256), (512, 32)):
        row(large, side, batch)
    print(f"\nPeak memory: {peak_mb():.0f} MB")


if __name__ == "__main__":
    main()
