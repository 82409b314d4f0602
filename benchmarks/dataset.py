"""Slices to disk, beside SimpleITK and Pillow: python -m benchmarks.dataset [SCAN] [--million]"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image

from benchmarks.measure import DEFAULT_SCAN, enlarged, run_command
from sonoguide import sample_poses
from sonoguide.imaging.datasets.reader import SliceSet
from sonoguide.imaging.datasets.settings import DatasetSettings
from sonoguide.imaging.datasets.writer import write_dataset
from sonoguide.scans.names import open_scan
from sonoguide.scans.threads import thread_count


def peer_rate(scan, count, side, threads):
    """SimpleITK resampling and Pillow at its quickest compression, a slice a thread."""
    volume = sitk.GetImageFromArray(scan.voxels.T)
    pixel_mm = 96 / side
    corner = (-pixel_mm * (side - 1) / 2,) * 2 + (0,)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)

    def write(job):
        path, pose = job
        matrix = scan.voxel_from_head @ pose
        transform = sitk.AffineTransform(matrix[:3, :3].ravel(), matrix[:3, 3])
        image = sitk.Resample(volume, (side, side, 1), transform, sitk.sitkLinear, corner, (pixel_mm,) * 3)
        Image.fromarray(sitk.GetArrayFromImage(image)[0]).save(path, compress_level=1)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(threads) as pool:
        started = time.perf_counter()
        list(pool.map(write, ((f"{folder}/{n}.png", pose) for n, pose in enumerate(sample_poses("wide", count, 0)))))
        return count / (time.perf_counter() - started)


def our_rates(scan, settings):
    """Slices a second written, and read back at random."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        write_dataset(folder, [scan], settings)
        written = settings.count / (time.perf_counter() - started)
        slices, count = SliceSet(folder), settings.count // 20
        started = time.perf_counter()
        slices.random_batch(count, np.random.default_rng(0))
        return written, count / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", default=DEFAULT_SCAN)
    parser.add_argument("--million", action="store_true", help="also write a million slices (10 GB, then deleted)")
    args = parser.parse_args()
    scan, threads = open_scan(args.scan), thread_count()
    large = enlarged(scan)
    for each in (scan, large):
        our_rates(each, DatasetSettings(count=128, effects=True))  # packs the volume and loads the kernels

    print(
        f"| Slices of {scan.name}, {threads} threads | Written a second | SimpleITK + Pillow | Ratio | Read a second |"
    )
    print("|---|---|---|---|---|")
    for label, chosen, settings in [
        ("128², PNG files", scan, DatasetSettings(count=16384)),
        ("128², shards", scan, DatasetSettings(count=16384, format="shards")),
        (
            "128², shards, effects and masks",
            scan,
            DatasetSettings(count=8192, format="shards", effects=True, masks=True),
        ),
        ("64², PNG files", scan, DatasetSettings(count=16384, image_size=64)),
        ("512², PNG files", scan, DatasetSettings(count=1024, image_size=512)),
        ("128² of a 512³ scan, PNG files", large, DatasetSettings(count=8192)),
    ]:
        written, read = our_rates(chosen, settings)
        peer = peer_rate(chosen, settings.count // 8, settings.image_size, threads)
        versus = "– | –" if settings.effects else f"{peer:,.0f} | {written / peer:.1f}×"
        print(f"| {label} | {written:,.0f} | {versus} | {read:,.0f} |")

    print(
        "\n| `sonoguide dataset --format shards`, cold | Seconds | Peak memory, MB | On disk, MB |\n|---|---|---|---|"
    )
    for count in [1000, 100_000] + [1_000_000] * args.million:
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak_mb = run_command(
                "dataset", args.scan, "--format", "shards", "--count", count, "--out", folder
            )
            disk_mb = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6
        print(f"| {count:,} slices | {seconds:.1f} | {peak_mb:.0f} | {disk_mb:,.0f} |")


if __name__ == "__main__":
    main()
