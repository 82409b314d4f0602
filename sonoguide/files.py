"""Writing files whole or not at all, and the errors that users see."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

type StrPath = str | os.PathLike[str]


class SonoguideError(ValueError):
    """A fault that the user can mend. Its message is one line that names the cause and the way out."""


def refuse_existing(path: StrPath) -> None:
    """Raise if `path` exists. Call it before long work whose result goes there."""
    if os.path.lexists(path):
        raise SonoguideError(f"{path} already exists; choose another name or remove it")


def unused_path(path: StrPath) -> Path:
    """`path`, or the first of NAME-2.ext, NAME-3.ext, ... that does not exist."""
    path = Path(path)
    candidates = (path if n == 1 else path.with_stem(f"{path.stem}-{n}") for n in count(1))
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


@contextmanager
def written_whole(path: StrPath, *, replace: bool = False) -> Iterator[Path]:
    """Yield a temporary path, of the same suffix, for a file or folder. It becomes `path` if the block succeeds."""
    path = Path(path)
    if not replace:
        refuse_existing(path)
    partial = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if partial.is_file():
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        if not replace:
            refuse_existing(path)
        partial.replace(path)
    except OSError as error:
        raise SonoguideError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        elif partial.exists():
            partial.unlink()
