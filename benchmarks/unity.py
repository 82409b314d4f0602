"""Images a second through the headless player, beside the other ways of getting them.

Run `make unity`, then `.venv-unity/bin/python -m benchmarks.unity [SCAN]`. With `--episodes N` it instead scores the
shipped agent through the player and through the built-in slicer, from the same starts.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np

import sonoguide as sg
from benchmarks.measure import DEFAULT_SCAN, median_seconds, peak_mb
from sonoguide.pyenv.unity import UnitySource
from sonoguide.scans.names import open_scan


def speed(scan, player):
    from benchmarks.peers import VtkSlicer

    poses, vtk = sg.sample_poses("wide", 2048, seed=0, size=scan.size), VtkSlicer(scan)
    started = time.perf_counter()
    with UnitySource(player) as source:
        source.slice(scan, poses[0])
        ready_s = time.perf_counter() - started
        through_player = partial(source.slice, scan)
        ways = {  # what makes images, and how many a call
            "Player, 1 a call": (through_player, 1),
            "Player, 16 a call": (through_player, 16),
            "Player, 256 a call": (through_player, 256),
            "Player's PNG sensor, ML-Agents' usual way": (lambda _: source.move_probe([0, 0, 0, 0, 0, 1]), 1),
            "`vtkImageReslice` in the same process, one thread": (lambda some: vtk(some[0]), 1),
            "Built-in slicer, 256 a call": (scan.slice, 256),
        }
        jobs = [(make, poses[: 128 * batch].reshape(-1, batch, 4, 4)) for make, batch in ways.values()]
        seconds = median_seconds(*(lambda job=job: list(map(*job, strict=True)) for job in jobs), rounds=5)
        print("| 128 x 128 images from | a second |\n|---|---:|")
        for name, (_, batches), taken_s in zip(ways, jobs, seconds, strict=True):
            print(f"| {name} | {np.prod(batches.shape[:2]) / taken_s:,.0f} |")
        worst = np.abs(source.slice(scan, poses).astype(np.int16) - scan.slice(poses)).max()
        status = Path(f"/proc/{source.pid}/status")
        player_kb = float(status.read_text().split("VmHWM:")[1].split()[0]) if status.exists() else np.nan
    print(
        f"\nStart to first image: {ready_s:.2f} s. Largest difference from the built-in slicer: {worst} grey level. "
        f"Peak memory: player {player_kb / 1024:.0f} MB, Python with VTK and torch {peak_mb():.0f} MB."
    )


def agreement(scan, player, episodes, model):
    from sonoguide.agents.scoring import run_episodes

    print("| Probe | Success, built-in slicer | Success, player | Episodes that end alike |\n|---|---:|---:|---:|")
    with UnitySource(player) as source:
        for probe in ("free", "belly"):
            here, there = (
                run_episodes(None, episodes, probe, scans=scan, model=model, source=images).success
                for images in (None, source)
            )
            print(f"| {probe} | {here.mean():.1%} | {there.mean():.1%} | {(here == there).sum()} of {episodes} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", default=DEFAULT_SCAN)
    parser.add_argument("--player", default="sonoguide-player")
    parser.add_argument("--episodes", type=int)
    parser.add_argument("--model", help="a pose model's file (default: the shipped one)")
    args = parser.parse_args()
    if args.episodes:
        agreement(open_scan(args.scan), args.player, args.episodes, args.model)
    else:
        speed(open_scan(args.scan), args.player)
