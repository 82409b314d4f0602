"""What the benchmarks share: the scan to use, timing, and peak memory."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from sonoguide import Scan

REAL_SCAN = Path(__file__).resolve().parents[2] / "shared" / "data" / "scans" / "22w.nii.gz"
DEFAULT_SCAN = str(REAL_SCAN) if REAL_SCAN.exists() else "phantom"

_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
# A child's ru_maxrss starts from its parent's, so a small process stands between.
_MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def peak_mb():
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_MB


def run_command(*arguments, **options):
    """The seconds and peak megabytes of a sonoguide command, from a cold start."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "sonoguide", *map(str, arguments)]
    peak = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout)
    return time.perf_counter() - started, peak / _RSS_PER_MB


def median_seconds(*jobs, rounds=7):
    """Each job's median time after a warm-up. They take turns, so that a busy spell slows all alike."""
    times = np.empty((rounds + 1, len(jobs)))
    for turn, index in np.ndindex(times.shape):
        started = time.perf_counter()
        jobs[index]()
        times[turn, index] = time.perf_counter() - started
    return np.median(times[1:], axis=0)


def enlarged(scan, side=512):
    """The same head on a finer grid, `side` voxels cubed."""
    nearest = [(np.arange(side) + 0.5) * n // side for n in scan.voxels.shape]
    step = np.array(scan.voxels.shape) / side
    coarse_from_fine = np.diag([*step, 1])
    coarse_from_fine[:3, 3] = (step - 1) / 2
    voxels = scan.voxels
    for axis, indices in enumerate(nearest):
        voxels = voxels.take(indices.astype(int), axis)
    return Scan(voxels, scan.head_from_voxel @ coarse_from_fine, scan.size, name=scan.name)
