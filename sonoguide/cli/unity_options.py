"""The options that make Unity a command's source of images."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sonoguide.cli.options import positive_float, positive_int
from sonoguide.files import SonoguideError

if TYPE_CHECKING:
    from sonoguide.imaging.source import ImageSource


def add_unity_options(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    group = parser.add_argument_group("Unity")
    group.add_argument(
        "--unity",
        metavar="PLAYER",
        required=required,
        help="a Unity player's executable, sonoguide-player for the headless one, or 'editor' to wait for Play",
    )
    group.add_argument(
        "--unity-port",
        type=positive_int,
        metavar="N",
        help="the loopback port that Unity calls (default: a free one; 5004 for the editor)",
    )
    group.add_argument(
        "--unity-timeout",
        type=positive_float,
        metavar="SECONDS",
        help="how long Unity may stay silent (default: 10, and 120 while waiting for Play)",
    )


@contextmanager
def image_source(args: argparse.Namespace) -> Iterator[ImageSource | None]:
    """The Unity source that the options name, closed on leaving; None for the built-in slicer."""
    if args.unity is None:
        if args.unity_port or args.unity_timeout:
            raise SonoguideError("--unity-port and --unity-timeout need --unity PLAYER")
        yield None
        return
    from sonoguide.pyenv.unity import UnitySource

    with UnitySource(args.unity, port=args.unity_port, timeout_s=args.unity_timeout) as source:
        yield source
