"""From each image to the next move."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.agents.policy import Policy, open_policy
from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Floats, as_rigid, move_from_vector, vector_from_move
from sonoguide.pyenv.observation import Observer, read_actions, target_pose

if TYPE_CHECKING:
    from sonoguide.pose_model.model import Located, PoseModel

_ONE = np.arange(1)
_RADIUS_PER_RMS = 1.08  # the radius that holds 68% of a three-dimensional normal error
_VAGUE_MM, _VAGUE_DEG = 6.0, 20.0  # either uncertainty halves the confidence


@dataclass(frozen=True)
class Advice:
    """What to do after one image. Moves are 4 x 4, in the image's frame: `pose @ move`."""

    move: Floats  # one step, at most 5 mm and 10 degrees. It may lead away from the target, to get another view
    arrived: bool  # then `move` is the identity
    is_brain: bool  # in this image. Once the head is lost, `move` sweeps to and fro for it
    confidence: float  # 0 to 1: that `move` is the right way. 0 without a brain, at most 0.5 until the twins part
    remaining: Floats  # the whole move to the target, as believed
    pose: Floats  # `head_from_image`, of the likelier twin
    size: float  # of the head
    sigma_mm: float  # the radius that should hold the error of `remaining` 68% of the time
    sigma_deg: float
    side_known: float = 1.0  # the chance that the likelier twin is the right one, from 0.5 to 1


class Guide:
    """Guides one probe to one plane. It holds the belief, so give it every frame, and `reset` it for a new fetus.

    plane   "tv", "tt", "tc", or a 4 x 4 pose in the head's own millimetres
    probe   "free" or "belly": the environment whose shipped policy is used
    model   a `PoseModel` or its file; by default the shipped one
    policy  a policy's file, "proportional", or a function from observations (N, 44) to actions (N, 7)
    """

    def __init__(
        self,
        plane: str | ArrayLike = "tv",
        probe: str = "free",
        model: PoseModel | StrPath | None = None,
        policy: Policy | StrPath | None = None,
    ) -> None:
        self.plane, self.probe = plane, probe
        self._target = target_pose(plane)
        self._observer = Observer(1, probe)
        self._policy = open_policy(policy, probe)
        self._model = model
        self.reset()

    @cached_property
    def model(self) -> PoseModel:
        from sonoguide.pyenv.sensors import open_model

        return open_model(self._model)

    def reset(self) -> None:
        """Forget everything seen so far."""
        self._observer.reset(_ONE, self._target, isinstance(self.plane, str))
        self._advised: Floats = np.zeros((1, 6))

    def step(self, image: ArrayLike, mm_per_pixel: float | None = None, moved: ArrayLike | None = None) -> Advice:
        """Advice for a grey image (rows, cols). `moved` is the move made since the last image, if it is known.

        Without it the guide assumes that the hand made some part of the last advice, and works out how much.
        """
        from sonoguide.pyenv.sensors import locate_frames

        image = np.asarray(image)
        if image.ndim != 2:
            raise SonoguideError(f"a guide takes one grey image (rows, cols) at a time, not shape {image.shape}")
        located = locate_frames(self.model, image[None], mm_per_pixel, self._observer.flip_numbers(_ONE))
        return self.step_located(located, moved)

    def step_located(
        self,
        located: Located,
        moved: ArrayLike | None = None,
        asked: ArrayLike | None = None,
        seconds: float | None = None,
    ) -> Advice:
        """`step`, for one image that `PoseModel.locate` has already placed.

        If the hand was shown something other than the last advice, such as one motion at a time, that move is `asked`.
        If the hand does only that, `seconds` since the last image lets the guide average over more frames.
        """
        if np.shape(located.poses) != (1, 4, 4):
            raise SonoguideError(f"a guide takes one located image at a time, not poses {np.shape(located.poses)}")
        advised = self._advised if asked is None else _move_vector(asked, "asked")
        made = advised if moved is None else _move_vector(moved, "moved")
        observation, estimate = self._observer.observe(
            _ONE, located, advised, made, np.array([moved is not None]), seconds
        )
        self._advised, stops = read_actions(self._policy(observation))
        in_view = bool(estimate.in_view[0])
        sigma_mm, sigma_deg = _RADIUS_PER_RMS * np.linalg.norm(estimate.sigma.reshape(2, 3), axis=1)
        sharpness = 1 / (1 + (sigma_mm / _VAGUE_MM) ** 2 + (sigma_deg / _VAGUE_DEG) ** 2)
        return Advice(
            move=move_from_vector(self._advised[0]),
            arrived=bool(stops[0]) and in_view,
            is_brain=in_view,
            confidence=float(in_view * estimate.side_known[0] * sharpness),
            remaining=estimate.remaining[0],
            pose=estimate.poses[0],
            size=float(estimate.size[0]),
            sigma_mm=float(sigma_mm),
            sigma_deg=float(sigma_deg),
            side_known=float(estimate.side_known[0]),
        )


def _move_vector(move: ArrayLike, name: str) -> Floats:
    if (matrix := as_rigid(move, name)).shape != (4, 4):
        raise SonoguideError(f"{name} must be one 4 x 4 move, not of shape {matrix.shape}")
    return vector_from_move(matrix[None])
