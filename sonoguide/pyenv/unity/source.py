"""Slices from a Unity player or a running editor."""

import math
import weakref
from collections import deque
from collections.abc import Iterable
from itertools import count
from threading import RLock
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Floats, Pixels, as_rigid
from sonoguide.pyenv.unity import messages
from sonoguide.pyenv.unity.messages import Kind
from sonoguide.pyenv.unity.player import find_player
from sonoguide.scans.scan import IMAGE_SIZE, MM_PER_PIXEL, ImageSize, Scan, image_shape

EDITOR = "editor"

_PIXELS_AN_EXCHANGE = 1 << 21


class ChosenPlane(NamedTuple):
    """A plane that the user asked to save, in Unity."""

    scan: Scan
    name: str
    pose: Floats


class UnitySource:
    """An `ImageSource` whose slices are made in Unity. Use it in a `with` block, or close it.

    player       a player's executable, which is started and stopped, or "editor" to wait for Play
    port         on loopback; by default a free one, or 5004 for the editor
    timeout_s    how long Unity may stay silent; by default 10 s, and 120 s while waiting for Play
    interactive  whether a player opens its window; the headless one takes typed commands instead

    A scan is sent when it is first used, and the player keeps it for as long as that `Scan` object lives.
    """

    def __init__(
        self, player: StrPath, *, port: int | None = None, timeout_s: float | None = None, interactive: bool = False
    ) -> None:
        if port is not None and not 0 < port < 1 << 16:
            raise SonoguideError(f"Unity's port must be from 1 to 65535, not {port}")
        if timeout_s is not None and not 0 < timeout_s < math.inf:
            raise SonoguideError(f"Unity's timeout must be a positive number of seconds, not {timeout_s}")
        try:
            from sonoguide.pyenv.unity.link import Link
        except (ImportError, TypeError) as error:  # a new protobuf raises TypeError
            raise SonoguideError(
                "this Python has no working mlagents-envs; run `make unity`, then use .venv-unity/bin/sonoguide"
            ) from error
        self._link = Link(None if player == EDITOR else find_player(player), port, timeout_s, interactive)
        self._close = weakref.finalize(self, self._link.close)
        self._lock = RLock()
        self._new_ids = count()
        self._ids: weakref.WeakKeyDictionary[Scan, int] = weakref.WeakKeyDictionary()
        self._with_next: deque[bytes] = deque()  # messages that need no exchange of their own
        self._edited: dict[int, Scan] = {}
        self._chosen: list[ChosenPlane] = []

    @property
    def port(self) -> int:
        return self._link.server.port

    @property
    def pid(self) -> int | None:
        """The player's process; None for the editor."""
        return self._link.player.pid if self._link.player else None

    def slice(
        self, scan: Scan, poses: ArrayLike, size: ImageSize = IMAGE_SIZE, mm_per_pixel: float = MM_PER_PIXEL
    ) -> Pixels:
        """As `Scan.slice`, to within one grey level. Many poses go in one exchange."""
        batch_shape, (rows, cols) = scan.voxel_from_pixel(poses, size, mm_per_pixel).shape[:-2], image_shape(size)
        poses = np.reshape(poses, (-1, 4, 4))
        images = np.empty((len(poses), rows, cols), np.uint8)
        batch = min(max(1, _PIXELS_AN_EXCHANGE // (rows * cols)), messages.POSES_A_MESSAGE)
        with self._lock:
            for start in range(0, len(poses), batch):
                part = slice(start, start + batch)
                reply = self._exchange([messages.slices(self._id(scan), poses[part], rows, cols, mm_per_pixel)])
                images[part] = np.frombuffer(reply, np.uint8).reshape(images[part].shape)
        return images.reshape(*batch_shape, rows, cols)

    def edit(self, scan: Scan, pose: ArrayLike) -> None:
        """Show a scan at one pose, and hand the probe to the user. Then call `poll` once a frame."""
        with self._lock:
            self._edited[self._id(scan)] = scan
            self._exchange([messages.edit(self._id(scan), as_rigid(pose).reshape(4, 4))])

    def poll(self) -> list[ChosenPlane]:
        """Let Unity draw a frame. Returns the planes that the user has chosen since the last call."""
        with self._lock:
            if not self._chosen:
                self._exchange([])
            chosen, self._chosen = self._chosen, []
        return chosen

    def tell(self, text: str, saved: ChosenPlane | None = None) -> None:
        """Show the user a line of text in the next frame, and add a plane that was saved to the scene's list."""
        with self._lock:
            if saved:
                self._with_next.append(messages.plane(self._id(saved.scan), saved.name, saved.pose))
            self._with_next.append(messages.notice(text))

    def move_probe(self, move: ArrayLike) -> Pixels:
        """Act as the scene's agent: six numbers, as for `move_from_vector`. Returns what its sensor sees."""
        move = np.asarray(move, np.float32)
        if move.shape != (6,) or not np.isfinite(move).all():
            raise SonoguideError("a move is six numbers: a shift in millimetres, then a rotation vector in degrees")
        with self._lock:
            self._exchange([], move)
            return self._link.observation()

    def close(self) -> None:
        """Stop the player, or leave the editor's Play mode. It may be called again."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, _: Any) -> Self:
        """Gymnasium copies an environment's arguments, but there is one player."""
        return self

    def __reduce__(self) -> NoReturn:
        raise SonoguideError("a Unity source cannot be sent to another process; make one in each worker")

    def _id(self, scan: Scan) -> int:
        if scan not in self._ids:
            scan_id = next(self._new_ids)
            weakref.finalize(scan, self._with_next.append, messages.forget(scan_id))
            for part in messages.scan_parts(scan_id, scan):
                self._exchange(part)
            self._ids[scan] = scan_id
        return self._ids[scan]

    def _exchange(self, outgoing: Iterable[bytes], action: Floats | None = None) -> memoryview:
        """Returns the images that came back, and keeps any chosen planes for `poll`."""
        waiting = [self._with_next.popleft() for _ in range(len(self._with_next))]
        images = memoryview(b"")
        for kind, fields in self._link.exchange([*waiting, *outgoing], action):
            if kind == Kind.IMAGES:
                images = fields
            elif kind == Kind.SAVE:
                scan_id, name, pose = messages.read_save(fields)
                self._chosen.append(ChosenPlane(self._edited[scan_id], name, as_rigid(pose, f"Unity's plane {name!r}")))
        return images
