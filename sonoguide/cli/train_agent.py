"""`sonoguide train agent`: train a policy."""

import argparse
import json
from pathlib import Path

from sonoguide.agents.settings import Settings
from sonoguide.cli.options import add_json, add_scans, add_settings, load_scans, settings_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scans(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run's folder (default: runs/PROBE-ALGORITHM)")
    parser.add_argument("--resume", action="store_true", help="continue the run there, with the same settings")
    add_settings(parser, Settings)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args, Settings)
    out = args.out or Path("runs", f"{settings.probe}-{settings.algorithm}")
    scans = load_scans(args.scans) if args.scans else []

    from sonoguide.agents.training import POLICY_FILE, train

    steps = train(settings, out, scans, resume=args.resume).about["steps"]
    if args.json:
        print(json.dumps({"policy": str(out / POLICY_FILE), "curves": str(out / "curves.csv"), "steps": steps}))
    else:
        print(f"Trained for {steps:,} steps; the curves are in {out / 'curves.png'}. Score it with:")
        print(f"sonoguide navigate --probe {settings.probe} --policy {out / POLICY_FILE}")
