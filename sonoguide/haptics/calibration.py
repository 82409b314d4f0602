"""How a device stands on the user's desk, worked out from a few movements, and kept in their settings."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from sonoguide.files import SonoguideError, written_whole
from sonoguide.geometry import Floats, as_rigid, rigid, rotation_from_vector, vector_from_rotation
from sonoguide.haptics.servo import Sample

VERSION = 1
STEPS = (
    "Hold the handle in the middle of the space that you will use, upright like a probe.",
    "Move it about 4 cm to your right.",
    "Go back to the middle, then move it about 4 cm away from you.",
)
HANDLE_STEPS = (
    "Go back to the middle, then lean its top about 30 degrees to your right.",
    "Hold it upright, then lean its top about 30 degrees away from you.",
)
_LEAST_SHIFT_MM, _LEAST_TURN_DEG = 15.0, 10.0
_MOST_SKEW_DEG = 30.0


class Calibration(NamedTuple):
    """The columns of each rotation are the user's right, away and up."""

    device_from_desk: Floats = np.eye(3)
    handle_from_desk: Floats = np.eye(3)  # in the handle's own axes, when it is upright
    centre_mm: Floats | None = None  # in the driver's axes


def grip_rotation(sample: Sample) -> Floats:
    real, *axis = sample.grip.quaternion
    length = np.linalg.norm(axis)
    return rotation_from_vector(np.multiply(axis, np.degrees(2 * np.arctan2(length, real)) / max(length, 1e-30)))


def calibrate(samples: list[Sample]) -> Calibration:
    """From a sample taken after each of `STEPS` and, if there is a handle, of `HANDLE_STEPS`."""
    centre, right, away = (np.array(sample.position_mm) for sample in samples[:3])
    found = Calibration(_axes(right - centre, away - centre, _LEAST_SHIFT_MM, "mm"), centre_mm=centre)
    if len(samples) == len(STEPS):
        return found
    upright = grip_rotation(samples[0])
    about_away, about_left = (vector_from_rotation(upright.T @ grip_rotation(sample)) for sample in samples[3:])
    return found._replace(handle_from_desk=_axes(-about_left, about_away, _LEAST_TURN_DEG, "degrees"))


def _axes(x: Floats, y: Floats, least: float, unit: str) -> Floats:
    """The rotation whose first two columns are nearest to the directions x and y."""
    lengths = np.linalg.norm([x, y], axis=1)
    if lengths.min() < least:
        raise SonoguideError(f"the handle moved only {lengths.min():.0f} {unit}; calibrate again with larger moves")
    x, y = x / lengths[0], y / lengths[1]
    if abs(x @ y) > np.sin(np.radians(_MOST_SKEW_DEG)):
        raise SonoguideError("right and away were far from a right angle; calibrate again, returning to the middle")
    left, _, right = np.linalg.svd(np.stack([x, y, np.cross(x, y)], axis=1))
    return left @ right


def calibration_path(device: str) -> Path:
    return platformdirs.user_config_path("sonoguide") / "haptics" / (re.sub(r"[^\w.-]", "_", device) + ".json")


def save_calibration(calibration: Calibration, path: Path, *, replace: bool = False) -> None:
    fields = {name: None if value is None else value.tolist() for name, value in calibration._asdict().items()}
    with written_whole(path, replace=replace) as partial:
        partial.write_text(json.dumps({"version": VERSION} | fields, indent=2) + "\n", encoding="utf-8")


def load_calibration(path: Path) -> Calibration:
    """The saved calibration, or the device's nominal axes if there is none."""
    if not path.exists():
        return Calibration()
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] != VERSION:
            raise ValueError(f"its version is {fields['version']}, and this release reads {VERSION}")
        centre = fields["centre_mm"]
        device, handle = (
            as_rigid(rigid(np.reshape(fields[name], (3, 3)), np.reshape(centre or (0, 0, 0), 3)), name)
            for name in ("device_from_desk", "handle_from_desk")
        )
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise SonoguideError(f"cannot read {path}: {cause}; run `sonoguide haptics calibrate --replace`") from None
    return Calibration(device[:3, :3], handle[:3, :3], None if centre is None else device[:3, 3])
