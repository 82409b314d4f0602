"""Options that several commands share."""

import argparse
import dataclasses
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sonoguide.scans.scan import Scan


def positive_int(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return value


def natural_int(text: str) -> int:
    if (value := int(text)) < 0:
        raise argparse.ArgumentTypeError(f"must be 0 or more, not {text}")
    return value


def positive_float(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a positive number, not {text}")
    return value


def add_scans(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scans",
        nargs="*",
        metavar="SCAN",
        help="an aligned NIfTI file, a fetched scan such as 22w, or phantom[:WEEKS[:SEED]] (default: phantom)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="where the network runs, such as cuda (default: cpu)")


def load_scans(names: list[str]) -> list[Scan]:
    from sonoguide.scans.names import open_scan

    return [open_scan(name) for name in names or ["phantom"]]


def add_settings(parser: argparse.ArgumentParser, settings: type) -> None:
    """One flag for each field of a dataclass. A field's metadata holds argparse's keywords, `help` at least."""
    for field in dataclasses.fields(settings):
        keywords: dict[str, Any] = {"default": field.default}
        keywords |= {"action": argparse.BooleanOptionalAction} if field.type is bool else {"type": field.type}
        keywords |= field.metadata
        keywords["help"] += "" if field.default is None else " (default: %(default)s)"
        parser.add_argument("--" + field.name.replace("_", "-"), **keywords)


def settings_from(args: argparse.Namespace, settings: Any) -> Any:
    return settings(**{field.name: getattr(args, field.name) for field in dataclasses.fields(settings)})
