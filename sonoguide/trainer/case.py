"""One fetus under one belly: where it lies, how the probe moves over it, and the pictures that the probe gives."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sonoguide.geometry import (
    Floats,
    Pixels,
    facing_other_way,
    invert,
    move_from_vector,
    plane_errors,
    rigid,
    twin,
)
from sonoguide.imaging import belly
from sonoguide.imaging.effects import Beam, ultrasound
from sonoguide.scans.scan import Scan
from sonoguide.trainer.levels import Difficulty
from sonoguide.trainer.surroundings import Surrounded

_ABOVE_FACE_MM = 10.0  # the ends of the curved face
_BEYOND_CENTRE_MM = 42.0
_ROWS, _COLS = 400, 520
_CLEARLY_OFF = 2.0  # tolerances from the target, at the start


class Picture(NamedTuple):
    """A picture for the screen. Its middle is `shift_mm` below the centre of the pose that it shows."""

    pixels: Pixels
    mm_per_pixel: float
    top_mm: float  # the depth of its top edge
    shift_mm: float


@dataclass(frozen=True, eq=False)
class Case:
    """Poses are in the frame of the head as it lies, which for half the cases is the scan's mirror image."""

    target: Floats
    start: Floats
    head_from_belly: Floats
    face_mm: float  # from the probe's face to the centre of a pose
    mirrored: bool
    head_from_voxel: Floats  # the scan's alignment at the time, which a teacher may correct later

    @classmethod
    def draw(cls, scan: Scan, plane: str, difficulty: Difficulty, rng: np.random.Generator) -> Case:
        mirrored, other_way = (bool(coin) for coin in rng.integers(2, size=2))
        target = facing_other_way(twin(scan.plane(plane), mirrored), other_way)
        (head_from_belly,), (face_mm,) = belly.place_fetus(target[None], rng)
        while True:
            away = rng.normal(size=(2, 3)) * [[1, 0, 1], [1, 1, 0.5]]
            lengths = rng.uniform(0.5, 1, 2) * (difficulty.start_mm * scan.size, difficulty.start_deg)
            away *= (lengths / np.linalg.norm(away, axis=1))[:, None]
            on_belly = belly.set_down(invert(head_from_belly) @ target @ move_from_vector(away.ravel()), face_mm)
            start = head_from_belly @ on_belly
            if plane_errors(start, target).distance > _CLEARLY_OFF:
                return cls(target, start, head_from_belly, float(face_mm), mirrored, scan.head_from_voxel)

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Case:
        return cls(**{name: np.array(value) if isinstance(value, list) else value for name, value in stored.items()})  # type: ignore[arg-type]

    def grip(self, pose: Floats) -> Floats:
        return belly.grip_for(invert(self.head_from_belly) @ pose, self.face_mm)

    def face(self, pose: Floats) -> Floats:
        """Where the middle of the probe's face is."""
        return pose[:3, 3] - self.face_mm * pose[:3, 1]

    def moved(self, pose: Floats, hand: Floats) -> Floats:
        """The pose after a hand motion (see `guidance.instructions`). Slides follow the skin, within its limits."""
        lift = rigid(np.eye(3), (0, -self.face_mm, 0))
        grip = self.grip(pose @ lift @ move_from_vector([0, 0, 0, *hand[3:]]) @ invert(lift))
        heading = np.radians(grip[belly.TURN])
        grip[belly.SLIDE_X] += np.cos(heading) * hand[0] + np.sin(heading) * hand[2]
        grip[belly.SLIDE_Z] += np.cos(heading) * hand[2] - np.sin(heading) * hand[0]
        grip[belly.PRESS] += hand[1]
        return self.head_from_belly @ belly.probe_pose(belly.within_limits(grip), self.face_mm)

    def beam(self, pose: Floats, gain_db: float = 0.0) -> Beam:
        return belly.beam_for(self.grip(pose), self.face_mm, gain_db)

    def in_scan(self, scan: Scan, pose: Floats) -> Floats:
        """The pose at which to slice the scan."""
        return scan.head_from_voxel @ np.linalg.inv(self.head_from_voxel) @ twin(pose, self.mirrored)

    @property
    def depth_mm(self) -> float:
        """How deep the picture reaches."""
        return self.face_mm + _BEYOND_CENTRE_MM

    def picture(self, scan: Scan, pose: Floats, gain_db: float = 0.0, zoomed: bool = False) -> Picture:
        """The sector from the skin down or, `zoomed`, only the depths of the head."""
        top_mm = self.face_mm - _BEYOND_CENTRE_MM if zoomed else -_ABOVE_FACE_MM
        middle_mm, mm_per_pixel = (top_mm + self.depth_mm) / 2, (self.depth_mm - top_mm) / _ROWS
        shift_mm = middle_mm - self.face_mm
        middle = pose @ rigid(np.eye(3), (0, shift_mm, 0))
        source = Surrounded(invert(self.head_from_belly) @ middle)
        beam = replace(self.beam(pose, gain_db), face_mm=middle_mm)
        pixels = ultrasound(scan, self.in_scan(scan, middle), beam, (_ROWS, _COLS), mm_per_pixel, source=source)
        return Picture(pixels, mm_per_pixel, top_mm, shift_mm)
