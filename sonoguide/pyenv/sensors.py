"""Where pose estimates come from: the pose model, or a simulation of its errors that needs no image."""

import numpy as np

from sonoguide.files import StrPath
from sonoguide.geometry import Floats, Pixels, move_from_vector, transform_points, twin
from sonoguide.pose_model.model import Located, PoseModel
from sonoguide.pyenv.error_model import FIELD_TERMS, ErrorModel, plane_frame

_WAVES = 4  # that make up each channel's local error
_SEVERITY = (0.3, 1.5)  # from a fetus that the model knows to one that it finds hard
_WILD_SHARE, _WILD_TIMES = 0.01, 6.0
_SIZE_SD = 0.03
_HALF_VIEW_MM = 55.0


def open_model(model: PoseModel | StrPath | None) -> PoseModel:
    """A pose model from its file, the shipped one for None, or `model` itself."""
    return model if hasattr(model, "locate") else PoseModel.load(model)  # type: ignore[return-value]


def locate_frames(model: PoseModel, images: Pixels, mm_per_pixel: float | None, numbers: np.ndarray) -> Located:
    """Locate frames, each in the flip whose turn it is by its number in its own stream.

    The belief then averages over the flips at no cost. Other people's models need only `locate(images, mm_per_pixel)`.
    """
    if isinstance(model, PoseModel):
        return model.locate(images, mm_per_pixel, flip=numbers)
    return model.locate(images, mm_per_pixel)


class SimulatedLocator:
    """Answers as the pose model would, from true poses and errors drawn anew for each episode's fetus."""

    def __init__(self, count: int, errors: ErrorModel) -> None:
        self._errors = errors
        self._field = np.empty((count, 6, FIELD_TERMS))
        self._waves = np.empty((count, 6 * _WAVES, FIELD_TERMS), np.float32)  # the constant term holds the phase
        self._severity, self._size_error, self._doubt = np.empty((3, count))

    def begin(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        count = len(rows)
        self._severity[rows] = severity = rng.uniform(*_SEVERITY, count)
        own = severity[:, None, None] * self._errors.field * rng.normal(size=(count, 6, FIELD_TERMS))
        self._field[rows] = self._errors.field_mean + own
        waves = rng.normal(size=(count, 6 * _WAVES, FIELD_TERMS)) * 2**0.5 / self._errors.reach_in_terms
        waves[..., 0] = rng.uniform(0, 2 * np.pi, (count, 6 * _WAVES))
        self._waves[rows] = waves
        self._size_error[rows] = 1 + _SIZE_SD * severity * rng.normal(size=count)
        self._doubt[rows] = np.exp(0.15 * rng.normal(size=count))

    def locate(
        self, rows: np.ndarray, poses: Floats, size: Floats, contact: Floats, rng: np.random.Generator
    ) -> Located:
        poses = twin(poses, poses[:, 0, 1] < 0)
        frame, count = plane_frame(poses), len(rows)
        # From 0 through the middle of the head to 1 where the plane, or the edge of the view, only grazes it.
        grazing = frame.grazing(size)
        aside = np.linalg.norm(poses[:, :3, 3] - frame.anchor_mm, axis=-1) / _HALF_VIEW_MM
        doubt = self._doubt[rows] * (0.85 + 2 * grazing**4 + 3 * aside**4 + 3 * (1 - contact) ** 2)
        doubt *= 1 + 1.2 * (1 - frame.axes[:, 2, 2] ** 2)
        phases = self._waves[rows] @ frame.terms[..., None].astype(np.float32)
        local = np.sin(phases).reshape(count, 6, _WAVES).sum(-1) * (2 / _WAVES) ** 0.5
        white = rng.normal(size=(count, 6)) * np.where(
            rng.random((count, 1)) < _WILD_SHARE * doubt[:, None], _WILD_TIMES, 1
        )
        spread = self._errors.spread(np.minimum(doubt, 20), frame.terms)
        passing = self._errors.local * local * self._severity[rows, None] + self._errors.white * white
        channels = np.vecdot(self._field[rows], frame.terms[:, None]) + spread * passing
        error = move_from_vector((channels.reshape(count, 2, 3) @ frame.axes.mT).reshape(count, 6))
        error[:, :3, 3] += frame.anchor_mm - (transform_points(error, frame.anchor_mm[:, None])[:, 0] - error[:, :3, 3])
        return Located(
            poses=error @ poses,
            size=size * self._size_error[rows],
            sigma_mm=doubt * self._errors.usual_sigma_mm,
            sigma_deg=doubt * self._errors.usual_sigma_deg,
            is_brain=(grazing < rng.uniform(0.85, 1, count)) & (aside < 1) & (contact > 0.15),
        )
