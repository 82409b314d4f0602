"""A trained pose network, and locating images with it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Bools, Floats, Pixels, scaled
from sonoguide.pose_model.atlas import Atlas
from sonoguide.pose_model.cores import map_on_cores
from sonoguide.pose_model.network import SIDE, PoseNetwork, Prediction
from sonoguide.pose_model.search import locate_pictures
from sonoguide.pose_model.storage import read_model
from sonoguide.pose_model.views import predict_flipped, predict_levelled
from sonoguide.scans.nifti import to_grey
from sonoguide.scans.scan import MAX_IMAGE_SIDE

SHIPPED_WEIGHTS = Path(__file__).with_name("default.safetensors")

_CHUNK = 64  # images at a time, which bounds the memory and keeps it in cache
_GPU_CHUNK = 2048
_LEVELLED_AT_ONCE, _SEARCHED_AT_ONCE = 512, 16  # each image becomes several
_SHARED_FROM = 64  # images
_SMALLEST_SIDE = 16
_DIRECT_MM_PER_PIXEL = (0.55, 1.05)  # at which a SIDE x SIDE image needs no crop


@dataclass(frozen=True)
class Located:
    """Where images lie in the head, one row an image."""

    poses: Floats  # (N, 4, 4), either twin
    size: Floats  # of the head; 1 when the pixel size is unknown
    sigma_mm: Floats  # holds the centre's error 68% of the time
    sigma_deg: Floats  # holds the geodesic error 68% of the time
    is_brain: Bools
    scale: Floats | None = None  # the pixel size in the millimetres of a head of size 1


class PoseModel:
    """Tells from an image alone where it lies in the fetal head."""

    def __init__(
        self, network: PoseNetwork, about: dict[str, Any] | None = None, atlas: Atlas | None = None, device: str = "cpu"
    ) -> None:
        """Takes over `network`. `about` says how it was trained."""
        self.about, self.atlas = about or {}, atlas or Atlas()
        self.device = torch_device(device)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network.eval().requires_grad_(False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quickest"}

    @cached_property
    def _quickest(self) -> PoseNetwork:
        return self.network.quickest()

    @classmethod
    def load(cls, path: StrPath | None = None, device: str = "cpu") -> PoseModel:
        """The shipped model, or one written by `sonoguide train pose`."""
        return cls(*read_model(path or SHIPPED_WEIGHTS), device)

    def locate(
        self,
        images: ArrayLike,
        mm_per_pixel: float | None = None,
        near: Located | None = None,
        flip: ArrayLike | None = None,
    ) -> Located:
        """Locate grey images (N, rows, cols), or one (rows, cols), of any shape and with the head anywhere.

        Without `mm_per_pixel`, lengths are in the millimetres of a head of size 1. `near` is an earlier frame of
        the same stream: the head is then sought where it was, which is quicker. Each answer is the mean over the
        image's flips, and is refined against the atlas if the image needs no search. For such images `flip`, a
        whole number for all or for each, picks just one of four flips and no refining; 0 is the image as it is.
        """
        grey = _as_images(images)
        if mm_per_pixel is not None and not 0 < mm_per_pixel < np.inf:
            raise SonoguideError(f"mm_per_pixel must be a positive number or None, not {mm_per_pixel!r}")
        if flip is not None and (np.asarray(flip).dtype.kind not in "ui" or np.shape(flip) not in ((), (len(grey),))):
            raise SonoguideError(f"flip must be None, a whole number, or one for each image, not {flip!r}")
        least, most = _DIRECT_MM_PER_PIXEL
        whole = grey.shape[1:] == (SIDE, SIDE) and mm_per_pixel and least <= mm_per_pixel <= most
        if not len(grey):
            found = self.predict(grey)
        elif whole and (flip is not None or self.network.one_view):
            found = predict_flipped(self.predict, grey, np.broadcast_to(0 if flip is None else flip, len(grey)))
        elif whole:
            found = _joined([predict_levelled(self.predict, part) for part in _parts(grey, _LEVELLED_AT_ONCE)])
            found = self.atlas.refine(grey, found)
        elif near is None or near.scale is None:
            found = self.search(grey)
        else:
            found = self.search(grey, (scaled(near.poses[-1], 1 / near.size[-1]), near.scale[-1]))
        size = np.ones(len(grey)) if mm_per_pixel is None else mm_per_pixel / found.scale
        return Located(
            poses=scaled(found.poses, size),
            size=size,
            sigma_mm=found.sigma_mm * size,
            sigma_deg=found.sigma_deg,
            is_brain=found.is_brain,
            scale=found.scale,
        )

    def predict(self, images: Pixels) -> Prediction:
        """One pass of the network over images (N, SIDE, SIDE)."""
        if not len(images):
            return Prediction(np.empty((0, 4, 4)), *np.empty((4, 0)))
        if self.device.type == "cpu" and len(images) >= _SHARED_FROM and not self.network.training_set_sizes:
            return _joined(map_on_cores(self._in_chunks, images))
        return self._in_chunks(images)

    @torch.inference_mode()
    def _in_chunks(self, images: Pixels) -> Prediction:
        chunk = _CHUNK if self.device.type == "cpu" else _GPU_CHUNK
        parts = (torch.tensor(part, device=self.device) for part in _parts(images, chunk))
        return _joined([self.network.decode(self._quickest(part)) for part in parts])

    def search(self, pictures: Pixels, near: tuple[Floats, float] | None = None) -> Prediction:
        """Find the head in pictures (N, rows, cols), then locate it."""
        return _joined([locate_pictures(self.predict, part, near) for part in _parts(pictures, _SEARCHED_AT_ONCE)])


def _parts(images: Pixels, most: int) -> list[Pixels]:
    return [images[at : at + most] for at in range(0, len(images), most)]


def _joined(parts: list[Prediction]) -> Prediction:
    return parts[0] if len(parts) == 1 else Prediction._make(map(np.concatenate, zip(*parts, strict=True)))


def _as_images(images: ArrayLike) -> Pixels:
    try:
        stack = np.asarray(images)
    except ValueError:
        raise SonoguideError("the images differ in shape; locate each shape in its own call") from None
    shape = stack.shape
    stack = stack[None] if stack.ndim == 2 else stack
    if stack.ndim != 3 or stack.dtype.kind not in "uif" or min(stack.shape[1:]) < _SMALLEST_SIDE:
        raise SonoguideError(
            f"expected grey images of shape (N, rows, cols), at least {_SMALLEST_SIDE} pixels a side, "
            f"but got {stack.dtype} of shape {shape}; make colour pictures grey first"
        )
    if max(stack.shape[1:]) > MAX_IMAGE_SIDE:
        raise SonoguideError(f"an image of shape {stack.shape[1:]} is past the limit of {MAX_IMAGE_SIDE} pixels a side")
    if stack.dtype != np.uint8:
        stack = np.array([to_grey(image) for image in stack], np.uint8).reshape(stack.shape)
    return np.ascontiguousarray(stack)


def torch_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SonoguideError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from error
