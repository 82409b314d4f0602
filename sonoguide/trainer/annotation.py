"""Moving a free plane through a scan, and saving planes and corrections of its alignment in the sidecar."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoguide.files import SonoguideError
from sonoguide.geometry import (
    SKULL_CENTRE_MM,
    SKULL_RADII_MM,
    Floats,
    LocatingErrors,
    Pixels,
    invert,
    locating_errors,
    move_from_vector,
    nearer_twin,
    standard_plane,
)
from sonoguide.pose_model.model import PoseModel
from sonoguide.scans.scan import IMAGE_SIZE, MM_PER_PIXEL, ImageSize, Scan
from sonoguide.scans.sidecar import Sidecar, sidecar_path
from sonoguide.trainer.levels import short_title
from sonoguide.trainer.names import plane_name

SIZE_RANGE = (0.4, 1.8)


class Prediction(NamedTuple):
    """Where the CNN puts the picture, of the two twins the nearer."""

    pose: Floats
    errors: LocatingErrors


class _Edit(NamedTuple):
    what: str
    before: Sidecar


class Annotation:
    """Each edit is written at once. It is refused if something else has changed the sidecar meanwhile."""

    def __init__(self, scan: Scan) -> None:
        if scan.path is None:
            raise SonoguideError(f"{scan.name} has no file, so nowhere to keep its planes")
        self.scan = scan
        self.path: Path = sidecar_path(scan.path)
        self._on_disk = self.path.read_bytes()
        self.sidecar = Sidecar.read(self.path)
        self._scan_from_world = invert(self.sidecar.world_from_head)
        self._edits: list[_Edit] = []
        self.go_to("tv")

    @property
    def pose(self) -> Floats:
        """The free plane, in the head frame. It stays on the same anatomy when the alignment changes."""
        return invert(self.sidecar.world_from_head) @ self._world_from_image

    def plane(self, name: str) -> Floats:
        saved = self.sidecar.planes
        return saved[name] if name in saved else standard_plane(name, self.sidecar.size)

    def go_to(self, name: str) -> None:
        self._world_from_image = self.sidecar.world_from_head @ self.plane(name)

    def move(self, vector: Floats) -> None:
        self._world_from_image = self._world_from_image @ move_from_vector(vector)

    def image(self, pose: Floats, size: ImageSize = IMAGE_SIZE, mm_per_pixel: float = MM_PER_PIXEL) -> Pixels:
        return self.scan.slice(self._scan_from_world @ self.sidecar.world_from_head @ pose, size, mm_per_pixel)

    def predict(self, model: PoseModel) -> Prediction | None:
        """None if the CNN sees no brain."""
        found = model.locate(self.image(self.pose)[None], MM_PER_PIXEL)
        if not found.is_brain[0]:
            return None
        return Prediction(nearer_twin(found.poses[0], self.pose), locating_errors(found.poses[0], self.pose))

    def save(self, name: str | None) -> str:
        """Save the free plane, in place of any of that name. Returns the name as it is stored."""
        name = plane_name(name, self.sidecar)
        self._edit(f"saving {short_title(name)}", planes=self.sidecar.planes | {name: self.pose})
        return name

    def remove(self, name: str) -> None:
        """A standard plane goes back to its usual place."""
        kept = {other: pose for other, pose in self.sidecar.planes.items() if other != name}
        self._edit(f"removing {short_title(name)}", planes=kept)

    def align(self, size: float | None) -> None:
        """Make the free plane TV in a head of this size, by moving the frame. Saved planes stay on their anatomy."""
        if size is None or not SIZE_RANGE[0] <= size <= SIZE_RANGE[1]:
            raise SonoguideError(f"the head's size must be from {SIZE_RANGE[0]} to {SIZE_RANGE[1]}")
        new_from_old = standard_plane("tv", size) @ invert(self.pose)
        self._edit(
            "the alignment",
            world_from_head=self.sidecar.world_from_head @ invert(new_from_old),
            size=size,
            planes={name: new_from_old @ pose for name, pose in self.sidecar.planes.items()},
        )

    @property
    def undoable(self) -> str | None:
        """What `undo` would take back."""
        return self._edits[-1].what if self._edits else None

    def undo(self) -> None:
        if self._edits:
            self._write(self._edits[-1].before)
            self._edits.pop()

    def _edit(self, what: str, **changes: object) -> None:
        before = self.sidecar
        self._write(replace(before, **changes))  # type: ignore[arg-type]
        self._edits.append(_Edit(what, before))

    def _write(self, sidecar: Sidecar) -> None:
        if not self.path.exists() or self.path.read_bytes() != self._on_disk:
            raise SonoguideError(f"{self.path.name} was changed elsewhere; open the scan again")
        sidecar.write(self.path, replace=True)
        self.sidecar, self._on_disk = sidecar, self.path.read_bytes()


def skull_outline(size: float) -> Floats:
    """Points (P, 2) of the skull on an aligned TV picture, in millimetres right of and below its centre."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    points = SKULL_CENTRE_MM + SKULL_RADII_MM * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return size * points @ standard_plane("tv")[:3, :2]
