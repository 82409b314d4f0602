"""A player's process.

ML-Agents' own launcher cuts `.app` and `.x86` from folder names, drops the player's complaints, and waits a minute
for a player that hangs.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from sonoguide.files import SonoguideError, StrPath

_LAST_WORDS_BYTES = 400


class UnityStopped(SonoguideError):
    """The player or the editor left in good order, as when its user closes it."""


def find_player(name: StrPath) -> Path:
    """The executable, from its path, its macOS bundle, or its name on PATH or beside this Python."""
    path = Path(name).expanduser()
    if path.is_file():
        return path.absolute()
    if inside := next(path.glob("Contents/MacOS/*"), None):
        return inside.absolute()
    if installed := shutil.which(path) or shutil.which(path, path=Path(sys.executable).parent):
        return Path(installed)
    problem = "is a folder" if path.is_dir() else "does not exist"
    raise SonoguideError(f"the Unity player {name} {problem}; name its executable, or build one with `make unity`")


class Player:
    def __init__(self, executable: Path, port: int, interactive: bool) -> None:
        terminal = None if interactive else subprocess.DEVNULL
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [executable, *([] if interactive else ["-nographics", "-batchmode"]), "--mlagents-port", str(port)],
                stdin=terminal,
                stdout=terminal,
                stderr=self._complaints,
                env=os.environ | {"no_grpc_proxy": "localhost"},  # or Unity would send its calls to a user's proxy
                start_new_session=True,
            )
        except OSError as error:
            self._complaints.close()
            raise SonoguideError(
                f"cannot start the Unity player {executable}: {error.strerror}; it must be a program for this system"
            ) from error

    @property
    def pid(self) -> int:
        return self._process.pid

    def ending(self, wait_s: float = 0) -> str | None:
        """How the process ended, in words; None while it runs."""
        try:
            status = self._process.wait(wait_s)
        except subprocess.TimeoutExpired:
            return None
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        self._complaints.seek(max(0, self._complaints.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
        words = " ".join(self._complaints.read().decode(errors="replace").split())
        return f"exited with status {status}" + (f' and said "{words}"' if words else "")

    def stop(self, grace_s: float) -> None:
        """Let it leave by itself for a moment, then kill it and whatever it started."""
        try:
            self.ending(grace_s)
        finally:
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            self._complaints.close()
