"""The 3D view: the head and planes through it and, where there is one, the belly with the probe on it."""

from typing import Any

import numpy as np
from nicegui import ui
from nicegui.elements.scene import Scene  # noqa: F401  (importing it publishes three.js as "nicegui-scene")

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats
from sonoguide.guidance.instructions import Motion
from sonoguide.imaging.effects import Beam


class HeadView(ui.element, component="head_view.js"):
    """Redrawn only when something changes. Dragging orbits it. Poses are in the head frame; the world's z is up."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: dict[str, Any] = {}
        self.on("ready", lambda: self._shown and self.run_method("show", self._shown))
        self.props["skull"] = {"centre": SKULL_CENTRE_MM.tolist(), "radii": SKULL_RADII_MM.tolist()}

    def stage(self, skin_mm: Floats, beam: Beam, depth_mm: float, eye_mm: Floats, focus_mm: Floats) -> None:
        """Add a belly, as a grid of world points (rows, cols, 3), and a probe that sees `depth_mm` deep."""
        self.props["stage"] = {
            "skin": skin_mm.round(1).tolist(),
            "radius": beam.radius_mm,
            "halfAngle": beam.half_angle_deg,
            "depth": depth_mm,
            "eye": eye_mm.tolist(),
            "focus": focus_mm.tolist(),
        }

    def show(
        self,
        pose: Floats | None,
        *,
        size: float = 1.0,
        target: Floats | None = None,
        guess: Floats | None = None,
        motion: Motion | None = None,
        world_from_head: Floats | None = None,
        face_mm: float = 55.0,
    ) -> None:
        """The image's plane in blue, `target` in green, `guess` in violet, and an arrow for `motion`.

        The arrow is at the probe's face, `face_mm` above the image's centre.
        """
        head = np.eye(4) if world_from_head is None else world_from_head
        planes = {"pose": pose, "target": target, "guess": guess}
        shown: dict[str, Any] = {name: None if at is None else _columns(head @ at) for name, at in planes.items()}
        shown |= {"head": _columns(head), "size": float(size), "face": float(face_mm)}
        shown["motion"] = motion and (motion.axis, motion.sign)
        if shown != self._shown:
            self._shown = shown
            self.run_method("show", shown)


def _columns(transform: Floats) -> list[float]:
    return transform.T.round(4).ravel().tolist()
