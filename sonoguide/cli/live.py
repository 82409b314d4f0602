"""`sonoguide live`: guide a real probe."""

import argparse
import json
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from sonoguide.cli.haptic_options import add_haptic_options, haptic_session
from sonoguide.cli.options import natural_int, positive_float

if TYPE_CHECKING:
    from sonoguide.guidance.session import LiveSession

_SMALLEST_SIDE = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source", metavar="SOURCE", help="a capture device's number or path, a clip's file, or igtl://HOST:PORT[/IMAGE]"
    )
    add("--plane", choices=("tv", "tt", "tc"), default="tv", help="the plane to find (default: %(default)s)")
    add("--mm-per-pixel", type=positive_float, metavar="MM", help="instead of the source's own pixel size")
    add("--crop", type=crop, metavar="LEFT,TOP,WIDTH,HEIGHT", help="use only this part of the screen, in pixels")
    add("--capture-size", type=size, metavar="WIDTHxHEIGHT", help="ask a capture device for pictures of this size")
    add("--transform", metavar="NAME", help="the OpenIGTLink transform that holds the image's pose")
    add("--loop", action="store_true", help="play a clip again and again")
    add("--record", type=Path, metavar="FILE.mp4", help="store the frames; nothing is stored without this")
    add("--model", metavar="FILE", help="a pose model (default: the shipped one)")
    add("--policy", metavar="FILE", help="a policy, or proportional (default: the shipped one)")
    add("--port", type=natural_int, default=0, help="of the page, on this machine only (default: any free one)")
    add("--no-browser", action="store_true", help="print the page's address without opening it")
    add("--json", action="store_true", help="open no page, and print one JSON object a frame")
    add_haptic_options(parser)


def size(text: str, separator: str = "x") -> tuple[int, int]:
    width, height = map(int, text.lower().split(separator))
    if min(width, height) < _SMALLEST_SIDE:
        raise argparse.ArgumentTypeError(f"the width and height must be {_SMALLEST_SIDE} or more")
    return width, height


def crop(text: str) -> tuple[int, int, int, int]:
    left, top, rest = text.split(",", 2)
    return natural_int(left), natural_int(top), *size(rest, ",")


def run(args: argparse.Namespace) -> None:
    from sonoguide.guidance.recording import recording
    from sonoguide.guidance.sources.names import open_source

    source = open_source(args.source, loop=args.loop, transform=args.transform, capture_size=args.capture_size)
    with ExitStack() as stack:
        # So that being terminated, like Ctrl+C, finishes the recording and stops the force.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        record = stack.enter_context(recording(args.record)) if args.record else None

        import cv2
        import torch

        from sonoguide.guidance.live import LiveGuide
        from sonoguide.guidance.session import LiveSession
        from sonoguide.pose_model.model import PoseModel

        # One frame is too little work to share, and waiting for a busy core would make it late.
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
        by_words = not args.json and not args.haptics
        guide = LiveGuide(PoseModel.load(args.model), args.plane, args.policy, by_words=by_words)
        haptics = stack.enter_context(haptic_session(args))
        session = LiveSession(source, guide, haptics, args.mm_per_pixel, args.crop, record)
        if args.json:
            _print_frames(session)
        else:
            from sonoguide.trainer.live_page import serve_live

            serve_live(session, args.source, args.port, open_browser=not args.no_browser)


def _print_frames(session: LiveSession) -> None:
    """Frames go to stdout. Why there are none goes to stderr, once for each cause."""
    told = None
    with closing(session.outputs()) as outputs:
        for update, number, lag_s in outputs:
            if number is not None:
                print(json.dumps({"frame": number, **update.record(), "lag_ms": round(1000 * lag_s, 1)}), flush=True)
            trouble = None if number is not None else session.source.trouble or "no frames are coming"
            trouble = (session.haptics and session.haptics.fault) or trouble
            if trouble and trouble != told:
                print(f"sonoguide: {trouble}", file=sys.stderr)
            told = trouble
