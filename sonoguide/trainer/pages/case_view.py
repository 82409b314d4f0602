"""The 3D view of a case, for scanning and for replays."""

import numpy as np
from nicegui import ui

from sonoguide.geometry import Floats, invert, rigid, rotation_from_vector, transform_points
from sonoguide.guidance.instructions import Motion
from sonoguide.imaging import belly
from sonoguide.trainer.case import Case
from sonoguide.trainer.parts.head_view import HeadView

_EYE_MM = np.array([190.0, -290.0, 175.0])  # from the focus: a little to the learner's right, and above
_SKIN_MM = 150.0  # as far as the belly is drawn from its top


class CaseView:
    """Seen from where the learner stands at the start, so that right, left, away and towards are as on the screen."""

    def __init__(self, case: Case, size: float, with_target: bool) -> None:
        self._case, self._size, self._target = case, size, case.target if with_target else None
        upright = rotation_from_vector([-90, 0, 0]) @ rotation_from_vector([0, -case.grip(case.start)[belly.TURN], 0])
        world_from_belly = rigid(upright, (0, 0, 0))
        self._world_from_head = world_from_belly @ invert(case.head_from_belly)
        focus = self._world_from_head[:3, 3] + (0, 0, 0.8 * case.face_mm)
        with HeadView() as self._view:
            ui.label("Drag to look around" + " · green is the target" * with_target).classes("corner bottom")
        self._view.stage(
            transform_points(world_from_belly, _skin()), case.beam(case.start), case.depth_mm, focus + _EYE_MM, focus
        )

    def show(self, pose: Floats, motion: Motion | None) -> None:
        self._view.show(
            pose,
            size=self._size,
            target=self._target,
            motion=motion,
            world_from_head=self._world_from_head,
            face_mm=self._case.face_mm,
        )


def _skin() -> Floats:
    """Rings of points on the belly, in its own frame."""
    around, out_mm = np.meshgrid(np.linspace(0, 2 * np.pi, 37), np.linspace(0, _SKIN_MM, 13))
    grips = np.zeros((*around.shape, 6))
    grips[..., belly.SLIDE_X], grips[..., belly.SLIDE_Z] = out_mm * np.cos(around), out_mm * np.sin(around)
    return belly.probe_pose(grips, 0.0)[..., :3, 3]
