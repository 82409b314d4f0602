"""`sonoguide navigate`: run and score guided episodes."""

import argparse
import json
from typing import Any

from sonoguide.cli.haptic_options import add_haptic_options, haptic_session
from sonoguide.cli.options import add_json, add_scans, load_scans, natural_int, positive_int
from sonoguide.cli.unity_options import add_unity_options, image_source
from sonoguide.files import SonoguideError

_COLUMNS = {
    "episodes": "d",
    "success": ".1%",
    "false_arrival": ".1%",
    "timed_out": ".1%",
    "offset_mm": ".2f",
    "tilt_deg": ".2f",
    "framing_mm": ".1f",
    "steps": ".1f",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scans(parser)
    parser.add_argument("--plane", default="tv", help="tv, tt, tc, or a plane annotated in the scans (default: tv)")
    parser.add_argument("--probe", choices=("free", "belly"), default="free", help="(default: free)")
    parser.add_argument("--episodes", type=positive_int, metavar="N", help="in all (default: 200; 5 with --haptics)")
    parser.add_argument("--model", metavar="FILE", help="a pose model (default: the shipped one)")
    parser.add_argument("--policy", help="a policy's file, proportional or still (default: the shipped one)")
    parser.add_argument("--hand", choices=("exact", "human", "slow"), help="how moves are obeyed (default: exact)")
    parser.add_argument("--no-tracker", action="store_true", help="do not tell the guide what moves were made")
    parser.add_argument("--start", choices=("near", "wide", "axial", "sphere", "lost"), help="(default: wide)")
    parser.add_argument("--seed", type=natural_int, default=0, help="(default: 0)")
    add_json(parser)
    add_unity_options(parser)
    add_haptic_options(parser, port_alias=True)


def run(args: argparse.Namespace) -> None:
    if args.haptics and (args.hand or args.no_tracker or args.start):
        raise SonoguideError("with --haptics the device is the hand: leave out --hand, --no-tracker and --start")
    scans = load_scans(args.scans)

    from sonoguide.agents.scoring import run_episodes
    from sonoguide.pyenv.sensors import open_model

    shared = {"plane": args.plane, "probe": args.probe, "seed": args.seed, "policy": args.policy}
    shared["model"] = open_model(args.model)
    with image_source(args) as source, haptic_session(args, lever=True) as haptics:
        if haptics is not None:
            import torch

            from sonoguide.guidance.haptic_episode import describe, run_haptic_episodes

            torch.set_num_threads(1)  # its idle threads spin, which delays the serial port
            report = run_haptic_episodes(haptics, scans, episodes=args.episodes or 5, source=source, **shared)
            print(json.dumps(report) if args.json else describe(report))
            return
        task: dict[str, Any] = {"hand": args.hand or "exact", "tracker": not args.no_tracker}
        task["start"] = args.start or "wide"
        outcomes = run_episodes(episodes=args.episodes or 200, scans=scans, source=source, **shared, **task)
    played = sorted(set(outcomes.scan_index))
    by_scan = [{"scan": scans[index].name} | outcomes.summary(outcomes.scan_index == index) for index in played]
    if args.json:
        print(json.dumps({"plane": args.plane, "probe": args.probe} | task | outcomes.summary() | {"scans": by_scan}))
    else:
        _print_table([*by_scan, {"scan": "all"} | outcomes.summary()] if len(by_scan) > 1 else by_scan)


def _print_table(rows: list[dict[str, Any]]) -> None:
    width = max(len("scan"), *(len(row["scan"]) for row in rows))
    print("scan".ljust(width), *(name.replace("_", " ") for name in _COLUMNS), sep="  ")
    for row in rows:
        print(
            row["scan"].ljust(width), *(f"{row[name]:{len(name)}{form}}" for name, form in _COLUMNS.items()), sep="  "
        )
