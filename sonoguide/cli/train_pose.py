"""`sonoguide train pose`."""

import argparse
from dataclasses import replace
from pathlib import Path

from sonoguide.cli.options import add_device, add_settings, settings_from
from sonoguide.pose_model.training.settings import AS_PUBLISHED, PoseTraining


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A checkpoint is saved every minute. To resume, run the same command again."
    parser.add_argument(
        "scans", nargs="*", metavar="SCAN", help="aligned scans, or data sets' folders, to train on beside the phantoms"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("pose.safetensors"), help="the model file (default: %(default)s)"
    )
    parser.add_argument(
        "--images", action="append", default=[], metavar="DIR", help="2D pictures with a labels.csv; may be repeated"
    )
    add_settings(parser, PoseTraining)
    parser.add_argument(
        "--as-published",
        choices=AS_PUBLISHED,
        help="take a paper's network, sampling, batch, steps and rate; needs a GPU",
    )
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    from sonoguide.imaging.datasets.reader import SliceSet, is_dataset
    from sonoguide.pose_model.labelled_pictures import read_labelled_pictures
    from sonoguide.pose_model.training.loop import train_pose
    from sonoguide.scans.names import open_scan

    settings = replace(settings_from(args, PoseTraining), **AS_PUBLISHED.get(args.as_published, {}))
    pictures = [picture for folder in args.images for picture in read_labelled_pictures(folder)]
    scans = [open_scan(name) for name in args.scans if not is_dataset(name)]
    datasets = [SliceSet(name, "train") for name in args.scans if is_dataset(name)]
    train_pose(args.out, settings, scans, pictures, args.device, datasets)
    print(f"Wrote {args.out}. Score it with: sonoguide evaluate --model {args.out}")
