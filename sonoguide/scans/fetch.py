"""Downloading a public scan into the cache."""

import hashlib
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from sonoguide.files import SonoguideError, written_whole
from sonoguide.scans.nifti import read_nifti
from sonoguide.scans.public import PUBLIC_SCANS, SLICE_FILES, SOURCE_URL, cached_path
from sonoguide.scans.sidecar import Sidecar, sidecar_path
from sonoguide.scans.volumes import read_volume

_CONNECTIONS = 8
_TIMEOUT_S = 30
_RETRY_WAITS_S = (0.0, 0.5, 2.0, 6.0)  # before each attempt
_LARGEST_FILE_BYTES = 1 << 20  # ten times the real size


def fetch_scan(name: str, url: str = SOURCE_URL, progress: bool = False) -> bool:
    """Put a public scan and its sidecar in the cache. Returns whether it had to be downloaded.

    Whole files of an earlier attempt are kept. So is an existing sidecar, which may hold the user's own planes.
    """
    if name not in PUBLIC_SCANS:
        raise SonoguideError(f"there is no public scan {name!r}; choose from {', '.join(PUBLIC_SCANS)}")
    if not url.startswith(("http://", "https://")):
        raise SonoguideError(f"the address must start with https:// or http://, not {url!r}")
    public, path = PUBLIC_SCANS[name], cached_path(name)
    downloads = path.parent / "downloads" / name
    downloads.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(downloads.with_suffix(".lock")):
        needed = not _is_readable(path)
        if needed:
            _download_series(f"{url.rstrip('/')}/{quote(public.folder)}", downloads, progress)
            _verify(downloads, public.sha256)
        if not sidecar_path(path).exists():
            world_from_head = np.array([*public.world_from_head, (0, 0, 0, 1)])
            Sidecar(world_from_head, public.size, public.weeks).write(sidecar_path(path))
        if needed:
            with written_whole(path, replace=True) as partial:
                read_volume(downloads).save(partial)
            shutil.rmtree(downloads)
    return needed


def _is_readable(path: Path) -> bool:
    try:
        read_nifti(path)
    except SonoguideError:
        return False
    return True


def _download_series(url: str, folder: Path, progress: bool) -> None:
    missing = [file for file in SLICE_FILES if not (folder / file).exists()]
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        # The first failure, or Ctrl-C, cancels the files not yet started.
        downloads = pool.map(lambda file: _download(f"{url}/{file}", folder / file), missing)
        total, quiet = len(SLICE_FILES), not progress
        for _ in tqdm(downloads, folder.name, total, initial=total - len(missing), unit=" files", disable=quiet):
            pass


def _download(url: str, path: Path) -> None:
    for wait_s in _RETRY_WAITS_S:
        time.sleep(wait_s)
        try:
            with urlopen(url, timeout=_TIMEOUT_S) as response:
                content = response.read(_LARGEST_FILE_BYTES)
                if response.length and len(content) < _LARGEST_FILE_BYTES:  # bytes promised and not sent
                    raise ConnectionError("the connection was cut")
        except HTTPError as error:
            cause = f"HTTP {error.code}"
            if error.code < 500 and error.code != 429:
                break
        except (OSError, HTTPException, ValueError) as error:
            cause = str(getattr(error, "reason", error))
        else:
            with written_whole(path) as partial:
                partial.write_bytes(content)
            return
    raise SonoguideError(f"cannot download {url} ({cause}); check the network, then `sonoguide fetch` resumes")


def _verify(folder: Path, expected: str) -> None:
    checksum = hashlib.sha256(b"".join((folder / file).read_bytes() for file in SLICE_FILES)).hexdigest()
    if checksum != expected:
        shutil.rmtree(folder)
        raise SonoguideError(
            f"the download of {folder.name} has the wrong checksum, so it was discarded; run `sonoguide fetch` again, "
            "and if this repeats, a proxy or mirror is altering the files"
        )
