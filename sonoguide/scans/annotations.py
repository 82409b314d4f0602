"""Planes that a user saves in a scan's sidecar, and the names that users give."""

import unicodedata
from dataclasses import replace

from sonoguide.files import SonoguideError
from sonoguide.geometry import STANDARD_PLANES, Floats, as_rigid
from sonoguide.scans.scan import Scan
from sonoguide.scans.sidecar import Sidecar, sidecar_path

MAX_NAME_LENGTH = 80


def tidy_name(text: str | None, what: str) -> str:
    """The same name however it was spaced or its accents were typed. `what` completes 'enter ...'."""
    name = " ".join(unicodedata.normalize("NFC", text or "").split())
    if not name:
        raise SonoguideError(f"enter {what}")
    if len(name) > MAX_NAME_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise SonoguideError(f"{what} must be plain text of at most {MAX_NAME_LENGTH} characters")
    return name


def plane_name(text: str | None, sidecar: Sidecar) -> str:
    """The name to store. One that differs from a standard or saved plane's only in case is that plane's."""
    name = tidy_name(text, "a name for the plane")
    return next((known for known in (*STANDARD_PLANES, *sidecar.planes) if known.casefold() == name.casefold()), name)


def save_plane(scan: Scan, name: str, pose: Floats) -> str:
    """Write a head-frame pose into the scan's sidecar, in place of any of that name. Returns the stored name."""
    if scan.path is None:
        raise SonoguideError(f"{scan.name} has no file, so nowhere to keep its planes")
    path = sidecar_path(scan.path)
    sidecar = Sidecar.read(path)
    name = plane_name(name, sidecar)
    replace(sidecar, planes=sidecar.planes | {name: as_rigid(pose)}).write(path, replace=True)
    return name
