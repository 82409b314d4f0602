"""A data set's folder from start to finish.

All work happens in `unfinished/`. A part is done when its label rows are there. At the end the outputs move up,
the manifest last, so a run that stops at any moment can be resumed and never looks whole.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sonoguide.files import SonoguideError, refuse_existing, written_whole
from sonoguide.imaging.datasets import layout
from sonoguide.imaging.datasets.plan import Part

_PLAN = "plan.json"  # the manifest to be
_ROWS = "rows"
_LOCK = "lock"
_ASSEMBLED = "assembled"  # marks that only the moves are left


def refuse_finished(root: Path) -> None:
    if (root / layout.MANIFEST).exists():
        raise SonoguideError(f"{root} already holds a finished data set or its manifest; choose another folder")


class DatasetFolder:
    def __init__(self, root: Path, manifest: dict[str, Any]) -> None:
        self.root, self.work, self.manifest = root, root / layout.UNFINISHED, manifest

    @contextmanager
    def claimed(self, subfolders: list[str]) -> Iterator[None]:
        """Start or resume the set, keeping other runs out. Leaving without an error clears the work away."""
        self._refuse_others_files()
        self.work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.work / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise SonoguideError(f"another run is writing {self.root}; wait for it or choose another folder") from None
        try:
            if not (self.work / _PLAN).exists():
                with written_whole(self.work / _PLAN) as partial:
                    partial.write_bytes(json.dumps(self.manifest, indent=1).encode() + b"\n")
            self.check_plan()
            for name in [] if self.is_assembled else [_ROWS, *subfolders]:
                (self.work / name).mkdir(exist_ok=True)
                for leftover in (self.work / name).glob(".*"):  # partial files of a run that was killed
                    leftover.unlink()
            yield
        finally:
            lock.release()
        shutil.rmtree(self.work)

    def _refuse_others_files(self) -> None:
        refuse_finished(self.root)
        if not self.is_assembled:
            for name in layout.OUTPUTS:
                refuse_existing(self.root / name)
        started = (self.work / _PLAN).exists()
        if not started and any(path.name != _LOCK and not path.name.endswith(_PLAN) for path in self.work.glob("*")):
            refuse_existing(self.work)

    def check_plan(self) -> None:
        """Raise unless the folder's unfinished set is the one that we were asked for."""
        if not (self.work / _PLAN).exists():
            raise SonoguideError(f"this process cannot see {self.work}; every machine needs the same shared folder")
        stored = json.loads((self.work / _PLAN).read_bytes())
        if stored != self.manifest:
            changed = [
                f"--{name.replace('_', '-')} {value}"
                for name, value in stored["settings"].items()
                if value != self.manifest["settings"].get(name)
            ]
            raise SonoguideError(
                f"{self.root} holds an unfinished set begun with {' '.join(changed) or 'other scans or splits'}; "
                f"repeat that command to resume it, or remove {self.work}"
            )

    @property
    def is_assembled(self) -> bool:
        return (self.work / _ASSEMBLED).exists()

    def _rows(self, part: Part) -> Path:
        return self.work / _ROWS / part.name

    def is_done(self, part: Part, files: list[str]) -> bool:
        """Whether a part's rows and files are there. After a power cut, a file may be there but empty."""
        paths = (self.work / name for name in files)
        return self._rows(part).exists() and all(path.exists() and path.stat().st_size for path in paths)

    def mark_done(self, part: Part, rows: list[str]) -> None:
        with written_whole(self._rows(part), replace=True) as partial:
            partial.write_bytes(("\n".join(rows) + "\n").encode(errors="replace"))

    def join_labels(self, header: str, parts: Iterable[Part]) -> None:
        with (self.work / layout.LABELS).open("wb") as labels:
            labels.write(header.encode())
            for part in parts:
                labels.write(self._rows(part).read_bytes())
            labels.flush()
            os.fsync(labels.fileno())

    def publish(self) -> None:
        (self.work / _ASSEMBLED).touch()
        for name in layout.OUTPUTS:
            made = self.work / (_PLAN if name == layout.MANIFEST else name)
            if made.exists():
                refuse_existing(self.root / name)
                made.rename(self.root / name)
