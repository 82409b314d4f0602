"""`sonoguide serve`: the trainer, in a browser."""

import argparse
import os
from contextlib import closing
from itertools import count, repeat
from pathlib import Path

from platformdirs import user_data_path

from sonoguide.cli.haptic_options import add_haptic_options, haptic_session
from sonoguide.cli.options import add_scans, natural_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scans(parser)
    add, folder = parser.add_argument, user_data_path("sonoguide", appauthor=False)
    add("--port", type=natural_int, default=8470, help="on this computer only; 0 takes any free one (default: 8470)")
    add("--data", type=Path, default=folder, metavar="DIR", help="for records and added scans (default: %(default)s)")
    add("--model", metavar="FILE", help="a pose model (default: the shipped one)")
    add("--seed", type=natural_int, help="give the same cases in the same order each time the server starts")
    add("--no-browser", action="store_true", help="only print the address")
    add_haptic_options(parser)


def run(args: argparse.Namespace) -> None:
    from sonoguide.trainer.server import listen, serve

    with listen(args.port) as listening:
        _use_one_core()
        from sonoguide.pose_model.model import PoseModel
        from sonoguide.trainer.app import add_pages
        from sonoguide.trainer.device import Device
        from sonoguide.trainer.exercise import warm_up
        from sonoguide.trainer.library import Library
        from sonoguide.trainer.pages.site import Site
        from sonoguide.trainer.records import Records

        library, model = Library(args.data / "scans", args.scans), PoseModel.load(args.model)
        warm_up(library.open(next(iter(library.titles()))), model)
        with closing(Records(args.data / "records.sqlite")) as records, haptic_session(args) as haptics:
            seeds = repeat(None) if args.seed is None else count(args.seed)
            add_pages(Site(library, records, model, Device(haptics) if haptics else None, seeds))
            serve(listening, open_browser=not args.no_browser)


def _use_one_core() -> None:
    """One picture at a time gains little from more threads, and waits for them whenever the browser has their core."""
    os.environ.setdefault("NUMBA_NUM_THREADS", "1")
    import cv2
    import torch

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
