"""The names that users give to learners and planes."""

import unicodedata

from sonoguide.files import SonoguideError
from sonoguide.geometry import STANDARD_PLANES
from sonoguide.scans.sidecar import Sidecar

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
