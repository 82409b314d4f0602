"""`sonoguide export`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="FILE", help="a pose model (default: the shipped one)")
    parser.add_argument("--out", type=Path, default=Path("pose.onnx"), help="a new file (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    from sonoguide.pose_model.export import export_onnx
    from sonoguide.pose_model.model import PoseModel

    export_onnx(PoseModel.load(args.model), args.out)
    print(f"Wrote {args.out}")
