"""`sonoguide dataset`: write labelled slices."""

import argparse
import json
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from sonoguide.cli.options import add_json, add_scans, add_settings, load_scans, positive_int, settings_from
from sonoguide.cli.unity_options import add_unity_options, image_source
from sonoguide.imaging.datasets import layout
from sonoguide.imaging.datasets.settings import DatasetSettings

if TYPE_CHECKING:
    from sonoguide.imaging.datasets.writer import Team


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scans(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or an unfinished set's")
    add_settings(parser, DatasetSettings)
    for split in layout.SPLITS[1:]:
        parser.add_argument(
            f"--{split}", nargs="+", action="extend", metavar="SCAN", help=f"put these fetuses in the {split} split"
        )
    parser.add_argument("--workers", type=positive_int, metavar="N", help="threads (default: one a core)")
    add_json(parser)
    add_unity_options(parser)


def run(args: argparse.Namespace) -> None:
    from sonoguide.drawing.sheets import contact_sheet
    from sonoguide.imaging.datasets.folder import refuse_finished
    from sonoguide.imaging.datasets.writer import write_dataset

    started = time.perf_counter()
    settings = settings_from(args, DatasetSettings)
    refuse_finished(args.out)
    held_out = {split: load_scans(names) for split in layout.SPLITS[1:] if (names := getattr(args, split))}
    scans = load_scans(args.scans) if args.scans or not held_out else []
    with _team() as team, image_source(args) as source:
        manifest = write_dataset(
            args.out,
            scans,
            settings,
            val=held_out.get("val", ()),
            test=held_out.get("test", ()),
            source=source,
            workers=args.workers,
            team=team,
            draw_sheet=contact_sheet,
            progress=True,
        )
    if team.rank > 0:
        return
    splits: Counter[str] = Counter()
    for scan in manifest["scans"]:
        splits[scan["split"]] += scan["count"]
    seconds = round(time.perf_counter() - started, 2)
    if args.json:
        print(json.dumps({"out": str(args.out), "count": settings.count, "splits": splits, "seconds": seconds}))
    else:
        shares = ", ".join(f"{count:,} {split}" for split, count in splits.items())
        print(f"Wrote {settings.count:,} slices ({shares}) in {seconds:.1f} s. See {args.out / layout.SHEET}")


@contextmanager
def _team() -> Iterator[Team]:
    """The processes that torchrun started, or this one alone."""
    from sonoguide.imaging.datasets.writer import ALONE, Team

    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ALONE
        return
    from torch import distributed

    distributed.init_process_group("gloo", timeout=timedelta(days=1))  # a resumed rank may finish hours early
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), distributed.barrier)
    finally:
        distributed.destroy_process_group()
