"""Time to make a phantom, to draw a plane within the head, and to run `sonoguide demo`. Unix only."""

import os
import tempfile
import tracemalloc
from collections.abc import Callable
from itertools import count

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import sonoguide as sg
from benchmarks.measure import median_seconds, run_command
from sonoguide.drawing.head import draw_planes_in_head
from sonoguide.geometry import SKULL_RADII_MM, standard_plane, transform_points


def allocated_mb(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def matplotlib_drawer(poses: np.ndarray) -> Callable[[], None]:
    """Redraws an ellipsoid and the planes on a 3D figure that is kept between calls."""
    canvas = FigureCanvasAgg(Figure((4, 4), dpi=100))
    axes = canvas.figure.add_subplot(projection="3d")
    axes.set_axis_off()
    up, around = np.meshgrid(np.linspace(0, np.pi, 16), np.linspace(0, 2 * np.pi, 24))
    ball = np.array([np.sin(up) * np.cos(around), np.sin(up) * np.sin(around), np.cos(up)])
    axes.plot_surface(*(ball * SKULL_RADII_MM[:, None, None]), alpha=0.3)
    for corners in transform_points(poses, [(-44, -36, 0), (44, -36, 0), (-44, 36, 0), (44, 36, 0)]):
        axes.plot_surface(*corners.T.reshape(3, 2, 2), alpha=0.3)
    return canvas.draw


def main() -> None:
    seeds, pose, target = count(), standard_plane("tc"), standard_plane("tv")
    jobs = {
        "`Scan.phantom`": lambda: sg.Scan.phantom(22, next(seeds)),
        "`draw_planes_in_head`": lambda: draw_planes_in_head(pose, target=target),
        "matplotlib, an ellipsoid and two planes": matplotlib_drawer(np.array([pose, target])),
    }
    times = zip(jobs, median_seconds(*jobs.values()), strict=True)
    rows = {name: (seconds, allocated_mb(jobs[name])) for name, seconds in times}
    with tempfile.TemporaryDirectory() as folder:
        for name in ("`sonoguide demo`, kernels not yet compiled", "`sonoguide demo`, again"):
            rows[name] = run_command("demo", cwd=folder, env=os.environ | {"NUMBA_CACHE_DIR": folder})
    print("| Job | Milliseconds | Peak MB |\n|---|---|---|")
    for name, (seconds, megabytes) in rows.items():
        print(f"| {name} | {1000 * seconds:,.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
