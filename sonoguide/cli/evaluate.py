"""`sonoguide evaluate`."""

import argparse
import json
import sys
from pathlib import Path

from sonoguide.cli.options import add_device, add_json, add_scans, load_scans, natural_int, positive_int
from sonoguide.files import refuse_existing, unused_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With several models, each scan and picture is scored by the first that was not trained on it."
    add_scans(parser)
    parser.add_argument("--model", action="append", metavar="FILE", help="may be repeated (default: the shipped model)")
    parser.add_argument(
        "--images", action="append", default=[], metavar="DIR", help="2D pictures with a labels.csv; may be repeated"
    )
    parser.add_argument("--ranges", nargs="+", default=["axial", "near", "sphere"], metavar="RANGE", help="of poses")
    parser.add_argument(
        "--count", type=positive_int, default=2000, help="slices for each scan and range (default: 2000)"
    )
    parser.add_argument("--seed", type=natural_int, default=0)
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder for the report (default: evaluation)")
    add_device(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    from sonoguide.pose_model.evaluation import evaluate
    from sonoguide.pose_model.model import PoseModel
    from sonoguide.pose_model.report import markdown, write_report

    out = args.out or unused_path("evaluation")
    refuse_existing(out)
    models = [PoseModel.load(path, args.device) for path in args.model or [None]]
    scans = load_scans(args.scans) if args.scans or not args.images else []
    result, trials = evaluate(models, scans, args.images, args.ranges, args.count, args.seed)
    write_report(out, result, trials)
    print(json.dumps(result) if args.json else markdown(result))
    print(f"Wrote the report to {out}", file=sys.stderr)
