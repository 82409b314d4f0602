"""A curved probe held on a maternal belly, and the fetus beneath it.

The belly is a sphere. Its frame starts at the top of the skin and has the axes of an upright probe there: x along the
image, y down into the body, z out of the image. A *grip* is six numbers that place the probe, in the order of a move
vector: slide along x (mm of skin), press (mm), slide along z (mm), fan about u, turn about the skin's normal, and rock
about n (degrees). Turns pivot on the probe's face. Every function broadcasts over leading axes.
"""

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.geometry import (
    MAX_STEP_DEG,
    MAX_STEP_MM,
    Floats,
    geodesic_deg,
    invert,
    rigid,
    rotation_from_vector,
)
from sonoguide.imaging.effects import Beam

SLIDE_X, PRESS, SLIDE_Z, FAN, TURN, ROCK = range(6)

BELLY_RADIUS_MM = 160.0
BELLY_CENTRE_MM = np.array([0.0, BELLY_RADIUS_MM, 0.0])
GRIP_LOW = np.array([-120.0, -2.0, -120.0, -40.0, -np.inf, -35.0])
GRIP_HIGH = np.array([120.0, 14.0, 120.0, 40.0, np.inf, 35.0])
RESTING_PRESS_MM = 6.0
DEPTH_RANGE_MM = (45.0, 75.0)  # from the probe's face to the centre of the target plane

_FULL_CONTACT_MM = 3.0  # the press that couples an upright probe's whole face
_PRESS_PER_LEAN = 0.1  # further millimetres that each degree of rock or fan needs


def probe_pose(grip: Floats, face_mm: ArrayLike) -> Floats:
    """`belly_from_image` for grips (..., 6), where the image's centre lies `face_mm` below the probe's face."""
    upright = _upright(grip[..., SLIDE_X], grip[..., SLIDE_Z])
    angles = np.radians(np.moveaxis(grip[..., [FAN, TURN, ROCK]], -1, 0))
    (cos_f, cos_t, cos_r), (sin_f, sin_t, sin_r) = np.cos(angles), np.sin(angles)
    held = [  # turn, then fan, then rock
        [cos_t * cos_r + sin_t * sin_f * sin_r, sin_t * sin_f * cos_r - cos_t * sin_r, sin_t * cos_f],
        [cos_f * sin_r, cos_f * cos_r, -sin_f],
        [cos_t * sin_f * sin_r - sin_t * cos_r, sin_t * sin_r + cos_t * sin_f * cos_r, cos_t * cos_f],
    ]
    rotation = upright @ np.moveaxis(np.array(held), (0, 1), (-2, -1))
    face = BELLY_CENTRE_MM + (grip[..., PRESS, None] - BELLY_RADIUS_MM) * upright[..., 1]
    return rigid(rotation, face + np.asarray(face_mm)[..., None] * rotation[..., 1])


def grip_for(belly_from_image: Floats, face_mm: ArrayLike) -> Floats:
    """The inverse of `probe_pose`. The grip may lie outside the limits."""
    face = belly_from_image[..., :3, 3] - np.asarray(face_mm)[..., None] * belly_from_image[..., :3, 1]
    x, y, z = np.moveaxis(face - BELLY_CENTRE_MM, -1, 0)
    aside = np.hypot(x, z)
    skin_per_mm = BELLY_RADIUS_MM * np.arctan2(aside, -y) / np.maximum(aside, 1e-12)
    slide_x, slide_z = x * skin_per_mm, z * skin_per_mm
    held = _upright(slide_x, slide_z).mT @ belly_from_image[..., :3, :3]
    fan = np.degrees(np.arcsin(np.clip(-held[..., 1, 2], -1, 1)))
    turn = np.degrees(np.arctan2(held[..., 0, 2], held[..., 2, 2]))
    rock = np.degrees(np.arctan2(held[..., 1, 0], held[..., 1, 1]))
    return np.stack([slide_x, BELLY_RADIUS_MM - np.hypot(aside, y), slide_z, fan, turn, rock], axis=-1)


def within_limits(grip: Floats) -> Floats:
    """The nearest grip that keeps the probe on the belly."""
    return np.clip(grip, GRIP_LOW, GRIP_HIGH)


def step_probe(belly_from_image: Floats, move: Floats, face_mm: Floats) -> Floats:
    """The poses (N, 4, 4) after one step's move, less what the belly refuses. It is still at most one step."""
    after = belly_from_image @ move
    wanted = grip_for(after, face_mm)
    allowed = within_limits(wanted)
    if (rows := np.flatnonzero((allowed != wanted).any(-1))).size:
        # A refused tilt moves the pivot, and can swing the image further than was asked.
        before, face_mm = belly_from_image[rows], face_mm[rows]
        start = grip_for(before, face_mm)
        change = allowed[rows] - start
        change[:, TURN] = (change[:, TURN] + 180) % 360 - 180
        while (steps := _length_in_steps(before, reached := probe_pose(start + change, face_mm))).max() > 1:
            change *= np.where(steps > 1, 0.97 / np.maximum(steps, 1), 1)[:, None]
        after[rows] = reached
    return after


def set_down(belly_from_image: Floats, face_mm: ArrayLike) -> Floats:
    """Poses moved along their own beam until the probe rests on the skin, then brought within the limits."""
    beam = belly_from_image[..., :3, 1]
    face = belly_from_image[..., :3, 3] - np.asarray(face_mm)[..., None] * beam - BELLY_CENTRE_MM
    along = np.vecdot(face, beam)
    half_chord_squared = along**2 - np.vecdot(face, face) + (BELLY_RADIUS_MM - RESTING_PRESS_MM) ** 2
    lift_mm = along + np.sqrt(np.maximum(half_chord_squared, 0))
    return probe_pose(within_limits(grip_for(belly_from_image, face_mm + lift_mm)), face_mm)


def contact(grip: Floats) -> Floats:
    """The share of the probe's face that touches the skin. Leaning the probe lifts one end, and pressing mends it."""
    needed_mm = _FULL_CONTACT_MM + _PRESS_PER_LEAN * np.hypot(grip[..., FAN], grip[..., ROCK])
    return np.clip((grip[..., PRESS] - GRIP_LOW[PRESS]) / (needed_mm - GRIP_LOW[PRESS]), 0, 1)


def beam_for(grip: Floats, face_mm: ArrayLike, gain_db: ArrayLike = 0.0) -> Beam:
    """The beam of a probe in this grip. A deeper head is dimmer and lies in a thicker slice."""
    deep = np.clip((np.asarray(face_mm) - 35) / 50, 0, 1)
    return Beam(
        face_mm=face_mm,
        attenuation=0.2 + 0.4 * deep,
        shadow=0.4,
        thickness_mm=0.8 + 1.2 * deep,
        gain_db=gain_db,
        contact=contact(grip),
    )


def place_fetus(targets: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """`head_from_belly` (N, 4, 4) and `face_mm` (N,) for fetuses whose target planes (N, 4, 4) can be reached.

    Each lies at a random place, depth and heading, and is seen with up to 12 degrees each of fan and rock.
    """
    spread = np.array([30.0, 1.0, 30.0, 12.0, 180.0, 12.0])
    grips = rng.uniform(-spread, spread, (len(targets), 6))
    grips[:, PRESS] += RESTING_PRESS_MM
    face_mm = rng.uniform(*DEPTH_RANGE_MM, len(targets))
    return targets @ invert(probe_pose(grips, face_mm)), face_mm


def _upright(slide_x: Floats, slide_z: Floats) -> Floats:
    """The axes of an upright probe that has slid this far over the skin from the top."""
    return rotation_from_vector(np.degrees(np.stack([-slide_z, 0 * slide_z, slide_x], axis=-1) / BELLY_RADIUS_MM))


def _length_in_steps(before: Floats, after: Floats) -> Floats:
    shift_mm = np.linalg.norm(after[..., :3, 3] - before[..., :3, 3], axis=-1)
    return np.maximum(shift_mm / MAX_STEP_MM, geodesic_deg(before, after) / MAX_STEP_DEG)
