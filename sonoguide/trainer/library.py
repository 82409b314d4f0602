"""The scans that the trainer offers: phantoms, those named at the start, fetched ones, and those in its own folder."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path

import numpy as np

from sonoguide.files import SonoguideError, written_whole
from sonoguide.geometry import STANDARD_PLANES
from sonoguide.pose_model.align_import import import_scan
from sonoguide.pose_model.model import PoseModel
from sonoguide.scans.names import fetched_names, open_scan
from sonoguide.scans.public import cached_path
from sonoguide.scans.scan import Scan
from sonoguide.scans.sidecar import Sidecar, sidecar_path
from sonoguide.scans.volumes import Volume, read_volume
from sonoguide.trainer.names import tidy_name

_PHANTOM_WEEKS = (22, 18, 20, 24, 26)
_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")


class Library:
    """A scan's name is its absolute path, or phantom:WEEKS:SEED. Calls may come from any thread."""

    def __init__(self, folder: Path, names: Sequence[str] = ()) -> None:
        self.folder = folder.absolute()
        self._given = [_name_of(open_scan(name)) for name in names]
        self._lock = threading.Lock()
        self._opened = lru_cache(maxsize=3)(self._load)

    def titles(self) -> dict[str, str]:
        """Each scan's title, by its name."""
        phantoms = [f"phantom:{weeks}:0" for weeks in _PHANTOM_WEEKS]
        fetched = [str(cached_path(name).absolute()) for name in fetched_names()]
        own = [str(path) for path in sorted(self.folder.glob("[!.]*.nii.gz")) if sidecar_path(path).exists()]
        titles: dict[str, str] = {}
        for name in dict.fromkeys([*self._given, *phantoms, *fetched, *own]):
            title = _title(name)
            titles[name] = f"{title} (in {Path(name).parent})" if title in titles.values() else title
        return titles

    def planes(self, name: str) -> list[str]:
        """The standard planes and those saved for this scan, without reading its voxels."""
        sidecar = sidecar_path(self._file(name))
        return list({**STANDARD_PLANES, **(Sidecar.read(sidecar).planes if sidecar.exists() else {})})

    def open(self, name: str) -> Scan:
        """The scan with its sidecar as it now stands."""
        file = self._file(name)
        with self._lock:
            sidecar = sidecar_path(file)
            return self._opened(
                name, file.exists() and sidecar.exists() and (file.stat().st_mtime, sidecar.read_bytes())
            )

    def open_to_annotate(self, name: str) -> Scan:
        """A phantom has no sidecar, so it is first written to a file, which other commands can then take too."""
        scan, file = self.open(name), self._file(name)
        if scan.path is None:
            with self._lock:
                with written_whole(file, replace=True) as partial:
                    Volume(scan.voxels, scan.head_from_voxel).save(partial)
                if not sidecar_path(file).exists():
                    Sidecar(np.eye(4), scan.size, scan.weeks).write(sidecar_path(file))
        return self.open(name)

    def add(self, uploaded: Path, title: str | None, model: PoseModel) -> tuple[str, list[str]]:
        """Copy in the one scan that a folder holds, aligned unless it has its sidecar. Returns name and warnings."""
        stem = re.sub(r'[<>:"/\\|?*]', "-", tidy_name(title or "Scan", "the scan's name")).strip(". ") or "Scan"
        numbered = (self.folder / f"{stem}{f' {number}' * (number > 1)}.nii.gz" for number in count(1))
        out = next(path for path in numbered if not (path.exists() or sidecar_path(path).exists()))
        files = list(uploaded.iterdir())
        heads = [file for file in files if file.name.lower().endswith(_VOLUME_SUFFIXES)]
        if len(heads) > 1:
            raise SonoguideError(f"these files hold {len(heads)} scans; add one at a time")
        source = heads[0] if heads else files[0] if len(files) == 1 else uploaded
        if not (heads and sidecar_path(source).exists()):
            return str(out), import_scan(source, out, model=model).warnings
        sidecar = Sidecar.read(sidecar_path(source))
        with written_whole(out) as partial:
            read_volume(source).save(partial)
            sidecar.write(sidecar_path(out))
        return str(out), []

    def _file(self, name: str) -> Path:
        return self.folder / "phantoms" / f"{name.replace(':', '-')}.nii.gz" if _is_phantom(name) else Path(name)

    def _load(self, name: str, files: object) -> Scan:
        """`files` changes when they do, and is False while either is missing."""
        scan = open_scan(name)
        if _is_phantom(name) and files:
            saved = Scan.load(self._file(name))
            if np.array_equal(saved.voxels, scan.voxels):
                scan = replace(saved, structures=scan.structures)
            elif saved.planes:  # they were saved on another release's phantom, so that one is kept
                scan = saved
        scan.slice(np.eye(4))  # packs the volume now, not at the first picture
        return scan


def _is_phantom(name: str) -> bool:
    return name.startswith("phantom:")


def _name_of(scan: Scan) -> str:
    return str(scan.path) if scan.path else f"phantom:{scan.weeks:g}:{scan.name.rpartition('-')[2]}"


def _title(name: str) -> str:
    if not _is_phantom(name):
        return sidecar_path(name).stem
    _, weeks, seed = name.split(":")
    return f"Phantom, {weeks} weeks" + (f", number {seed}" if seed != "0" else "")
