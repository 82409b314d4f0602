"""How the pose model errs on a fetus that it has not seen.

An error has six channels: the shift (mm) of the point of the plane nearest the head's origin, and the turn (degrees),
each along three axes that follow the plane: across the head, along it, and the normal. It is the sum of three parts:

field   one for each fetus, and linear in the plane's height, pitch and roll. Its mean is not zero: the model reads
        all three as smaller than they are
local   smooth, and unrelated between planes that are further apart than `reach_mm` or `reach_deg`
white   new in each frame
"""

import json
from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoguide.files import SonoguideError, StrPath, written_whole
from sonoguide.geometry import SKULL_RADII_MM, Floats, standard_plane, transform_points, vector_from_rotation

FIELD_TERMS = 4  # constant, height above the standard plane of that pitch, pitch, roll
HEIGHT_UNIT_MM = 15.0
SLOPE_UNIT = 0.5  # the sine of 30 degrees

_VERSION = 1
# The model reads heights best about the standard planes: the y of their normals, and their heights.
_NORMALS, _CENTRES_MM = np.array([standard_plane("tc"), standard_plane("tv")])[:, :3, 2:].transpose(2, 0, 1)
_STANDARD_HEIGHTS = _NORMALS[:, 1], np.vecdot(_NORMALS, _CENTRES_MM)


class PlaneFrame(NamedTuple):
    """What errors are measured against. It does not depend on how the picture is turned or slid in its plane."""

    axes: Floats  # (..., 3, 3): the head's axes, turned the shortest way to put z on the normal
    anchor_mm: Floats  # (..., 3): the point of the plane nearest the head's origin
    terms: Floats  # (..., FIELD_TERMS)

    def grazing(self, size: Floats) -> Floats:
        """From 0 for a plane through the middle of a head of this size, to 1 for one that only grazes it."""
        return np.linalg.norm(self.anchor_mm / SKULL_RADII_MM, axis=-1) / size


def plane_frame(poses: Floats, upward: Floats | None = None) -> PlaneFrame:
    """`upward` is the sign that turns each normal towards the crown, for callers that keep it steady along a path."""
    upward = np.copysign(1, poses[..., 2, 2]) if upward is None else upward
    normal = poses[..., :3, 2] * upward[..., None]
    halfway = normal + np.array([0, 0, 1])
    axes = np.eye(3) - halfway[..., :, None] * (halfway / halfway[..., 2:])[..., None, :]
    axes[..., 2] = normal
    height_mm = np.vecdot(normal, poses[..., :3, 3])
    terms = np.ones((*height_mm.shape, FIELD_TERMS))
    usual_mm = np.interp(normal[..., 1], *_STANDARD_HEIGHTS)
    terms[..., 1] = (height_mm - usual_mm) / HEIGHT_UNIT_MM
    terms[..., 2:] = normal[..., 1::-1] / SLOPE_UNIT
    return PlaneFrame(axes, normal * height_mm[..., None], terms)


def channel_errors(found: Floats, poses: Floats, frame: PlaneFrame) -> Floats:
    """The six channels (..., 6) of the difference between found poses and `poses`, whose frame is given."""
    in_image = (frame.anchor_mm - poses[..., :3, 3])[..., None, :] @ poses[..., :3, :3]
    shift = transform_points(found, in_image)[..., 0, :] - frame.anchor_mm
    turn = vector_from_rotation(found[..., :3, :3] @ poses[..., :3, :3].mT)
    return (np.stack([shift, turn], axis=-2) @ frame.axes).reshape(*shift.shape[:-1], 6)


@dataclass(frozen=True)
class ErrorModel:
    """Standard deviations of each part, for a level plane through the middle of the head, with the usual sigmas."""

    field: Floats  # (6, FIELD_TERMS)
    local: Floats  # (6,)
    white: Floats  # (6,)
    growth: Floats  # (6, 3): of `local` and `white`, with the squares of height, pitch and roll
    reach_mm: float
    reach_deg: float
    usual_sigma_mm: float
    usual_sigma_deg: float
    field_mean: Floats  # (6, FIELD_TERMS)

    @classmethod
    def load(cls, path: StrPath) -> ErrorModel:
        stored = json.loads(Path(path).read_bytes())
        if stored.pop("version", None) != _VERSION:
            raise SonoguideError(f"{path} is not an error model of version {_VERSION}")
        return cls(**stored | {name: np.array(value) for name, value in stored.items() if isinstance(value, list)})

    def save(self, path: StrPath, *, replace: bool = False) -> None:
        stored = {"version": _VERSION} | {f.name: np.round(getattr(self, f.name), 3).tolist() for f in fields(self)}
        lines = ",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in stored.items())
        with written_whole(path, replace=replace) as partial:
            partial.write_text("{\n" + lines + "\n}\n", encoding="utf-8")

    @property
    def reach_in_terms(self) -> Floats:
        """The local part's reach along each of a frame's terms."""
        slope = np.radians(self.reach_deg) / SLOPE_UNIT
        return np.array([np.inf, self.reach_mm / HEIGHT_UNIT_MM, slope, slope])

    def doubt(self, sigma_mm: Floats, sigma_deg: Floats) -> Floats:
        """The pose model's own uncertainty in each frame, against its usual one."""
        return np.clip(np.sqrt(sigma_mm / self.usual_sigma_mm * sigma_deg / self.usual_sigma_deg), 0.7, 20.0)

    def spread(self, doubt: Floats, terms: Floats) -> Floats:
        """How many times `local` and `white` each channel's errors are (..., 6), for this doubt and these terms."""
        return doubt[..., None] * np.sqrt(1 + terms[..., 1:] ** 2 @ self.growth.T)


@cache
def shipped_error_model() -> ErrorModel:
    return ErrorModel.load(str(files(__package__) / "error_model.json"))
