"""`sonoguide unity`: show a scan in Unity, and save the planes chosen there."""

import argparse
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from sonoguide.cli.unity_options import add_unity_options
from sonoguide.files import SonoguideError
from sonoguide.geometry import invert, vector_from_move

if TYPE_CHECKING:
    from sonoguide.pyenv.unity import ChosenPlane, UnitySource
    from sonoguide.trainer.annotation import Annotation

_PAUSE_S = 0.01  # between Unity's frames


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scan",
        nargs="?",
        default="phantom",
        metavar="SCAN",
        help="an aligned NIfTI file or a fetched scan, whose sidecar takes the planes (default: phantom, to look only)",
    )
    parser.add_argument("--plane", default="tv", help="the plane to start on (default: %(default)s)")
    add_unity_options(parser, required=True)


def run(args: argparse.Namespace) -> None:
    from sonoguide.pyenv.unity import UnitySource, UnityStopped
    from sonoguide.scans.names import open_scan
    from sonoguide.trainer.annotation import Annotation

    scan = open_scan(args.scan)
    start = scan.plane(args.plane)
    annotation = Annotation(scan) if scan.path else None
    with UnitySource(args.unity, port=args.unity_port, timeout_s=args.unity_timeout, interactive=True) as source:
        source.edit(scan, start)
        print(f"Showing {scan.name}. To finish, close Unity or press Ctrl-C.", flush=True)
        with suppress(UnityStopped, KeyboardInterrupt):
            while True:
                for chosen in source.poll():
                    print(_save(chosen, annotation, source), flush=True)
                time.sleep(_PAUSE_S)


def _save(chosen: ChosenPlane, annotation: Annotation | None, source: UnitySource) -> str:
    """Store the plane as the trainer does, and tell Unity how that went. A refusal does not end the session."""
    try:
        if annotation is None:
            raise SonoguideError(f"{chosen.scan.name} has no file, so nowhere to keep its planes")
        annotation.move(vector_from_move(invert(annotation.pose) @ chosen.pose))
        saved = chosen._replace(name=annotation.save(chosen.name))
    except SonoguideError as error:
        source.tell(outcome := f"Not saved: {error}")
    else:
        source.tell(outcome := f"Saved {saved.name} in {annotation.path}", saved)
    return outcome
