"""The names by which users ask for a scan."""

import re

from sonoguide.files import SonoguideError, StrPath
from sonoguide.scans.public import PUBLIC_SCANS, cached_path
from sonoguide.scans.scan import Scan

_PHANTOM = re.compile(r"phantom(?::(\d+(?:\.\d+)?)(?::(\d+))?)?")


def open_scan(name: Scan | StrPath) -> Scan:
    """A scan from a file's path, from a fetched scan's name such as 22w, or from phantom[:WEEKS[:SEED]]."""
    if isinstance(name, Scan):
        return name
    if isinstance(name, str) and (phantom := _PHANTOM.fullmatch(name)):
        return Scan.phantom(float(phantom[1] or 22), int(phantom[2] or 0))
    if isinstance(name, str) and name in PUBLIC_SCANS:
        if not cached_path(name).exists():
            raise SonoguideError(f"the public scan {name} has not been downloaded; run `sonoguide fetch`")
        return Scan.load(cached_path(name))
    return Scan.load(name)


def fetched_names() -> list[str]:
    """The public scans that are in the cache."""
    return [name for name in PUBLIC_SCANS if cached_path(name).exists()]
