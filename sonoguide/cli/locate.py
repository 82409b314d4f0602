"""`sonoguide locate`: place pictures and clips in the brain."""

import argparse
import json
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from sonoguide.cli.options import positive_float
from sonoguide.files import SonoguideError, refuse_existing, written_whole

_TWINS_NOTE = (
    "A picture cannot show which side the fetus lies on. "
    "If it is the other, swap away with towards, and clockwise with anticlockwise."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a picture, video, DICOM file, Plus sequence or folder"
    )
    parser.add_argument("--plane", choices=("tv", "tt", "tc"), help="give the way to this plane (default: the nearest)")
    parser.add_argument(
        "--mm-per-pixel", type=positive_float, metavar="MM", help="instead of the files' own pixel size"
    )
    parser.add_argument("--clip", action="store_true", help="take all the files, in order, as one sweep over one head")
    parser.add_argument("--best", type=Path, metavar="DIR", help="save each sweep's best frame for each plane here")
    parser.add_argument("--draw", type=Path, metavar="FILE.png", help="draw the planes, and frames beside a reference")
    parser.add_argument("--reference", default="phantom", metavar="SCAN", help="for --draw (default: %(default)s)")
    parser.add_argument("--model", metavar="FILE", help="a pose model (default: the shipped one)")
    parser.add_argument("--device", default="cpu", help="where the model runs (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a frame")


def run(args: argparse.Namespace) -> int:
    if args.draw:
        refuse_existing(args.draw)
        if args.draw.suffix.lower() not in (".png", ".jpg", ".jpeg"):
            raise SonoguideError(f"cannot draw to {args.draw}: the name must end in .png or .jpg")
    if args.best and args.best.exists() and not args.best.is_dir():
        raise SonoguideError(f"--best takes a folder to save frames in, and {args.best} is a file")

    import cv2
    import torch

    from sonoguide.guidance.locating import locate_files
    from sonoguide.guidance.sweeps import BestFrames, SweepFigure
    from sonoguide.pose_model.model import PoseModel
    from sonoguide.scans.names import open_scan

    # Decoding takes a core too, and threads that outnumber the free cores wait on each other at every layer.
    torch.set_num_threads(max(torch.get_num_threads() // 2, 1))
    cv2.setNumThreads(1)
    figure = SweepFigure(open_scan(args.reference)) if args.draw else None
    faults, brains = 0, 0

    def report(fault: SonoguideError) -> None:
        nonlocal faults
        faults += 1
        print(f"sonoguide: {fault}", file=sys.stderr)

    model = PoseModel.load(args.model, args.device)
    placements = locate_files(args.files, model, report, mm_per_pixel=args.mm_per_pixel, one_clip=args.clip)
    # Each clip is a sweep, and so is each run of still pictures.
    for _, sweep in groupby(placements, lambda placed: args.clip or placed.frame.seconds is None or placed.file):
        best = BestFrames()
        for placed in sweep:
            _print(placed.record(args.plane), args.json)
            brains += placed.is_brain
            best.add(placed)
            if figure:
                figure.add(placed)
        for plane, placed, path in best.save(args.best) if args.best else ():
            _print(placed.record(plane) | {"best_for": plane, "saved": str(path)}, args.json)
    if brains and not args.json:
        print(_TWINS_NOTE)
    if figure:
        with written_whole(args.draw) as partial:
            figure.draw().save(partial)
    return 1 if faults else 0


def _print(record: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(record), flush=True)
        return
    line = record["file"] + ("" if record["seconds"] is None else f" frame {record['frame']}")
    if not record["is_brain"]:
        print(f"{line}: no brain seen")
        return
    line += ": {offset_mm:.1f} mm and {tilt_deg:.0f}° from {0} (±{sigma_mm:.1f} mm, ±{sigma_deg:.0f}°)".format(
        record["plane"].upper(), **record
    )
    print(f"best: {line}; saved as {record['saved']}" if "saved" in record else f"{line}; {record['way']}")
