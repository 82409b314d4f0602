"""Finding the files in a folder, and choosing the reader for each."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sonoguide.files import SonoguideError, StrPath
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.readers.dicom import has_dicom_prefix, read_dicom
from sonoguide.guidance.readers.pictures import PICTURE_SUFFIXES, is_picture, read_picture
from sonoguide.guidance.readers.plus import PLUS_SUFFIXES, read_plus_sequence
from sonoguide.guidance.readers.video import VIDEO_SUFFIXES, read_video

type Reader = Callable[[Path], Iterator[Frame]]

_READER_OF_SUFFIX: dict[str, Reader] = {
    ".dcm": read_dicom,
    **dict.fromkeys(PICTURE_SUFFIXES, read_picture),
    **dict.fromkeys(PLUS_SUFFIXES, read_plus_sequence),
    **dict.fromkeys(VIDEO_SUFFIXES, read_video),
}


def read_frames(path: StrPath) -> Iterator[Frame]:
    """The frames of one file, decoded one at a time. Any fault in the file raises a SonoguideError that names it."""
    path = Path(path)
    try:
        if not path.is_file():
            raise SonoguideError("not a file" if path.exists() else "no such file")
        if not path.stat().st_size:
            raise SonoguideError("the file is empty")
        if (reader := _reader(path)) is None:
            raise SonoguideError("not a picture, a video, a DICOM file or a Plus sequence")
        yield from reader(path)
    except Exception as error:  # decoders raise anything from KeyError to struct.error on a damaged file
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise SonoguideError(f"cannot read {path}: {cause}") from error


def files_under(folder: Path) -> list[Path]:
    """The image files in a folder and those below it, with frame2 before frame10. Notes and hidden files are left."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = (name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in names if not name.startswith(".") and name.upper() != "DICOMDIR"]
    return sorted(filter(_may_hold_frames, found), key=_natural_order)


def _reader(path: Path) -> Reader | None:
    """By content first, since scanners save DICOM under any name."""
    if has_dicom_prefix(path):
        return read_dicom
    named = _READER_OF_SUFFIX.get(path.suffix.lower())
    return read_picture if named in (None, read_dicom) and is_picture(path) else named


def _may_hold_frames(path: Path) -> bool:
    try:
        return path.suffix.lower() in _READER_OF_SUFFIX or (path.is_file() and _reader(path) is not None)
    except Exception:
        return True  # reading it will report why not


def _natural_order(path: Path) -> list[int | str]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", str(path).lower()))]
