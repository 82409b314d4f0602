"""The score of a frozen picture, from its true pose, and what was wrong with it in plain words."""

from dataclasses import dataclass

import numpy as np

from sonoguide.geometry import PLANE_TOLERANCE, Floats, invert, plane_errors

PASS_POINTS = 70

_SHARES = np.array([0.35, 0.35, 0.15, 0.15])  # of the points, in the order of PlaneErrors
_AXIAL = np.cos(np.radians(50))  # a plane whose normal is at least this near the crown has a front and a back edge


@dataclass(frozen=True)
class Score:
    offset_mm: float
    tilt_deg: float
    framing_mm: float
    level_deg: float
    passed: bool
    points: int  # 100 for the ideal picture; PASS_POINTS or more exactly when it passes


def score(pose: Floats, target: Floats) -> Score:
    errors = plane_errors(pose, target)
    tolerances = np.array(errors) / PLANE_TOLERANCE
    points = 100 * _SHARES @ (PASS_POINTS / 100) ** tolerances
    if not errors.on_target:
        points = min(points, PASS_POINTS - 1) * 0.85 ** (tolerances.max() - 1)
    offset_mm, tilt_deg, framing_mm, level_deg = map(float, errors)
    return Score(offset_mm, tilt_deg, framing_mm, level_deg, bool(errors.on_target), round(points))


def faults(pose: Floats, target: Floats) -> list[str]:
    """A sentence or two for each measure that is out of tolerance."""
    errors = plane_errors(pose, target)
    offset, tilted, off_centre, sloping = np.array(errors) > PLANE_TOLERANCE
    right_mm, down_mm, away_mm = (invert(pose) @ target)[:3, 3]
    found = []
    if offset:
        where = _anatomical_side(-away_mm * pose[:3, 2])
        slide = "away from you" if away_mm > 0 else "towards you"
        found.append(f"Your plane was {errors.offset_mm:.1f} mm {where}. Slide {slide}.")
    if tilted:
        found.append(f"Your plane was tilted by {errors.tilt_deg:.1f}°{_kind_of_tilt(pose, target)}")
    if sloping:
        found.append(f"The midline was {errors.level_deg:.0f}° from level. Rock until it lies across the beam.")
    if off_centre:
        sideways = abs(right_mm) > abs(down_mm)
        side = ("right of" if right_mm > 0 else "left of") if sideways else ("below" if down_mm > 0 else "above")
        cure = f"Slide {'right' if right_mm > 0 else 'left'}." if sideways else "Change your pressure or your spot."
        found.append(f"The plane's centre was {errors.framing_mm:.0f} mm {side} the middle of the picture. {cure}")
    return found


def _anatomical_side(shift_mm: Floats) -> str:
    axis = int(np.abs(shift_mm).argmax())
    sides = [
        ("too far to one side",) * 2,
        ("too far back", "too far forward"),
        ("too low, towards the base of the skull", "too high, towards the crown"),
    ]
    return sides[axis][int(shift_mm[axis] > 0)]


def _kind_of_tilt(pose: Floats, target: Floats) -> str:
    normal = pose[:3, 2] * np.sign(pose[:3, 2] @ target[:3, 2])
    by_turning = abs(normal @ target[:3, 0]) > abs(normal @ target[:3, 1])
    cure = "Rotate the probe" if by_turning else "Slide and fan"
    if abs(target[2, 2]) < _AXIAL:
        return f". {cure} to correct it."
    lean = (normal - target[:3, 2]) * np.sign(target[2, 2])
    if abs(lean[0]) > np.hypot(lean[1], lean[2]):
        return f" from side to side. {cure} until the two halves of the brain look alike."
    return f": too {'high' if lean[1] > 0 else 'low'} at the back of the head. {cure} to correct it."
