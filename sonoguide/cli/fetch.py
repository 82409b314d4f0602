"""`sonoguide fetch`: download the public scans."""

import argparse

from sonoguide.scans.public import CREDIT, PUBLIC_SCANS, SOURCE_URL, cached_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PUBLIC_SCANS)} (default: all)")
    parser.add_argument("--url", default=SOURCE_URL, help="a mirror of the publishers' Simulator/DataFiles folder")
    parser.epilog = "Each scan is a 15 MB download. Set SONOGUIDE_CACHE to keep them outside your cache folder."


def run(args: argparse.Namespace) -> None:
    from sonoguide.scans.fetch import fetch_scan

    names = args.names or list(PUBLIC_SCANS)
    for name in names:
        downloaded = fetch_scan(name, args.url, progress=True)
        print(f"{name}: {'saved as' if downloaded else 'already in'} {cached_path(name)}")
    print(f"\n{CREDIT}\n\nAny command now takes these names: try `sonoguide navigate {names[0]}`.")
