"""`sonoguide demo`: guide the probe on a phantom, and save the episode as a GIF."""

import argparse
import json
from pathlib import Path

from sonoguide.cli.options import add_json, natural_int
from sonoguide.files import SonoguideError, refuse_existing, unused_path

_DEFAULT_NAME = "sonoguide-demo.gif"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help=f"a new GIF (default: {_DEFAULT_NAME}, numbered if taken)"
    )
    parser.add_argument("--plane", choices=("tv", "tt", "tc"), default="tv", help="(default: tv)")
    parser.add_argument("--seed", type=natural_int, default=0, help="picks the head and the start (default: 0)")
    parser.add_argument("--model", metavar="FILE", help="a pose model (default: the shipped one)")
    parser.add_argument("--policy", help="a policy's file, or proportional (default: the shipped one)")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.out:
        refuse_existing(args.out)
        if args.out.suffix.lower() != ".gif":
            raise SonoguideError(f"the demo saves a GIF, so --out must end in .gif, not {args.out}")
    if not args.json:
        print(f"Guiding the probe to the {args.plane.upper()} plane of a phantom...", flush=True)

    from sonoguide.agents.scoring import record_episode
    from sonoguide.drawing.animation import save_gif
    from sonoguide.drawing.episode import EpisodeFilm
    from sonoguide.scans.scan import Scan

    scan = Scan.phantom(seed=args.seed)
    replay = record_episode(scan, args.plane, seed=args.seed, model=args.model, policy=args.policy)
    arrived, steps = replay.advice[-1].arrived, len(replay.poses) - 1
    frames, seconds = EpisodeFilm(scan, args.plane, replay.poses, arrived, replay.mirrored).frames()
    path = args.out or unused_path(_DEFAULT_NAME)
    save_gif(frames, path, seconds)

    start, end = ({name: float(error[at]) for name, error in replay.errors._asdict().items()} for at in (0, -1))
    if args.json:
        report = {"gif": str(path), "plane": args.plane, "seed": args.seed, "success": replay.success}
        print(json.dumps(report | {"arrived": arrived, "steps": steps, "start": start, "end": end}))
        return
    outcome = "Arrived" if replay.success else "Stopped off the plane" if arrived else "Gave up"
    print(
        f"{outcome} after {steps} moves: offset {start['offset_mm']:.1f} -> {end['offset_mm']:.1f} mm,"
        f" tilt {start['tilt_deg']:.1f} -> {end['tilt_deg']:.1f} degrees."
    )
    print(f"Saved {path}")
