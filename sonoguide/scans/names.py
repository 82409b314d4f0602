"""The names by which users ask for a scan."""

import re

from sonoguide.files import StrPath
from sonoguide.scans.scan import Scan

_PHANTOM = re.compile(r"phantom(?::(\d+(?:\.\d+)?)(?::(\d+))?)?")


def open_scan(name: Scan | StrPath) -> Scan:
    """A scan from a file's path or from phantom[:WEEKS[:SEED]]."""
    if isinstance(name, Scan):
        return name
    if isinstance(name, str) and (phantom := _PHANTOM.fullmatch(name)):
        return Scan.phantom(float(phantom[1] or 22), int(phantom[2] or 0))
    return Scan.load(name)
