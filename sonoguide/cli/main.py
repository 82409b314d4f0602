"""The `sonoguide` command. Only the chosen command's module is imported, so `--help` answers at once."""

import argparse
import sys
from importlib import import_module

from sonoguide.files import SonoguideError

# Each module has add_arguments(parser) and run(args), which may return an exit status.
_COMMANDS = {
    "demo": ("demo", "guide the probe to TV on the phantom, and save a GIF"),
    "serve": ("serve", "open the trainer in a browser"),
    "navigate": ("navigate", "run and score guided episodes"),
    "locate": ("locate", "place images or a clip in the brain"),
    "live": ("live", "guide a real probe"),
    "fetch": ("fetch", "download the public scans"),
    "import": ("import_scan", "read a volume, align it, and write it with its sidecar"),
    "dataset": ("dataset", "write labelled slices"),
    "train pose": ("train_pose", "train a pose model"),
    "train agent": ("train_agent", "train a policy"),
    "evaluate": ("evaluate", "score a pose model"),
    "export": ("export", "write a pose model as ONNX"),
    "unity": ("unity", "show a scan in Unity, and save the planes chosen there"),
    "haptics": ("haptics", "find, check and calibrate a haptic device"),
}


def _parser(argv: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sonoguide",
        description="A simulator and guide for fetal brain ultrasound. For training and research, not diagnosis.",
    )
    groups = {"": parser.add_subparsers(required=True, metavar="COMMAND")}
    train = groups[""].add_parser("train", help="train a pose model or a policy")
    groups["train"] = train.add_subparsers(required=True, metavar="WHAT")
    for command, (module_name, summary) in _COMMANDS.items():
        group, _, name = command.rpartition(" ")
        chosen = groups[group].add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if argv[: command.count(" ") + 1] == command.split():
            module = import_module(f"sonoguide.cli.{module_name}")
            module.add_arguments(chosen)
            chosen.set_defaults(run=module.run)
    return parser


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    try:
        args = _parser(argv).parse_args(argv)
        return args.run(args) or 0
    except BrokenPipeError:
        return 141
    except (SonoguideError, OSError) as error:
        print(f"sonoguide: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sonoguide: interrupted", file=sys.stderr)
        return 130
