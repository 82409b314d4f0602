"""Images a second through the headless player, beside the other ways of getting them.

Run `make unity`, then `.venv-unity/bin/python -m benchmarks.unity [SCAN]`. With `--episodes N` it instead scores the
shipped agent through the player and through the built-in slicer, from the same starts.
"""

import argparse
import resource
import time

import numpy as np

import sonoguide as sg
from sonoguide.pyenv.unity import UnitySource
from sonoguide.scans.names import open_scan

_REPEATS = 5


def images_a_second(make, poses, batch):
    """The median of several passes over the poses."""
    make(poses[:batch])
    seconds = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        for start in range(0, len(poses), batch):
            make(poses[start : start + batch])
        seconds.append(time.perf_counter() - started)
    return len(poses) / np.median(seconds)


def speed(scan, player):
    from benchmarks.peers import VtkSlicer

    poses, vtk = sg.sample_poses("wide", 2048, seed=0, size=scan.size), VtkSlicer(scan)
    started = time.perf_counter()
    with UnitySource(player) as source:
        source.slice(scan, poses[0])
        ready_s = time.perf_counter() - started
        ways = [
            ("Player, 1 an exchange", lambda some: source.slice(scan, some), 1),
            ("Player, 16 a call", lambda some: source.slice(scan, some), 16),
            ("Player, 256 a call", lambda some: source.slice(scan, some), 256),
            (
                "Player's PNG sensor, 1 a step (ML-Agents' usual way)",
                lambda _: source.move_probe([0, 0, 0, 0, 0, 1]),
                1,
            ),
            ("`vtkImageReslice` in the same process, one thread", lambda some: vtk(some[0]), 1),
            ("Built-in slicer, 256 a call", scan.slice, 256),
        ]
        print("| 128 x 128 images from | a second |\n|---|---:|")
        for name, make, batch in ways:
            print(f"| {name} | {images_a_second(make, poses[: 256 * batch], batch):,.0f} |")
        worst = np.abs(source.slice(scan, poses).astype(np.int16) - scan.slice(poses)).max()
        with open(f"/proc/{source.pid}/status") as status:  # noqa: PTH123
            player_kb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    print(
        f"\nStart to first image: {ready_s:.2f} s. Largest difference from the built-in slicer: {worst} grey level. "
        f"Peak memory: player {player_kb / 1024:.0f} MB, "
        f"Python with VTK and torch {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB."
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
    parser.add_argument("scan", nargs="?", default="phantom")
    parser.add_argument("--player", default="sonoguide-player")
    parser.add_argument("--episodes", type=int)
    parser.add_argument("--model", help="a pose model's file (default: the shipped one)")
    args = parser.parse_args()
    if args.episodes:
        agreement(open_scan(args.scan), args.player, args.episodes, args.model)
    else:
        speed(open_scan(args.scan), args.player)
