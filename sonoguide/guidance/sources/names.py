"""The names by which users ask for a source."""

from pathlib import Path

from sonoguide.files import SonoguideError
from sonoguide.guidance.sources.capture import Capture
from sonoguide.guidance.sources.feed import Source
from sonoguide.guidance.sources.igtl import IgtlClient
from sonoguide.guidance.sources.playback import Playback


def open_source(
    name: str, *, loop: bool = False, transform: str | None = None, capture_size: tuple[int, int] | None = None
) -> Source:
    """A source from igtl://HOST:PORT, a file's path, or a capture device's number or path."""
    if name.lower().startswith("igtl://"):
        return IgtlClient(name, transform)
    if "://" in name:
        raise SonoguideError(f"cannot open {name}: the only kind of address is igtl://HOST:PORT")
    path = Path(name)
    if name.isdecimal() and not path.is_file():
        return Capture(int(name), capture_size)
    return Capture(name, capture_size) if path.is_char_device() else Playback(path, loop)
