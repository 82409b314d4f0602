"""Mean heads, against which the network's answer for an image is refined.

The network finds the neighbourhood. A mean head holds finer anatomy than so small a network can, and errs differently.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import affine_transform, gaussian_filter

from sonoguide.geometry import Floats, Pixels
from sonoguide.pose_model.atlas_fit import LEVELS, REACH_MM, ZERO_LEVEL, fit_to_heads
from sonoguide.pose_model.cores import map_on_cores
from sonoguide.pose_model.network import SIDE, USUAL_SCALE, Prediction
from sonoguide.scans.kernel import PackedVolume
from sonoguide.scans.scan import Scan

type Blur = Callable[[Floats, float], Floats]  # by a sigma in millimetres

PHANTOMS = "phantoms"  # the name of their mean head

_PHANTOMS_HANDICAP = 1.05  # being smooth, their head would win wherever a real image matches no head well
_BINNING = 2
_SPECKLE_MM, _SHADING_MM, _CONTRAST_MM = 0.5, 3.2, 2.5
_LEAST_CONTRAST = 0.005
_HEAD_BLUR_MM = (0, 0.9, 0.9)  # the midline and the walls beside it are thin, and agree best between heads
_MM_POWER, _DEG_POWER = 0.7, 0.6  # of the unexplained share in the sigmas, measured on scans left out of training


class Atlas:
    """Named mean heads: int8 volumes of detail, in 1 mm voxels about the origin of a head of size 1."""

    def __init__(self, heads: dict[str, np.ndarray] | None = None) -> None:
        self.heads = heads or {}

    @cached_property
    def _packed(self) -> tuple[Pixels, Floats]:
        """Each head as its symmetric part and the rest, and its handicap.

        An image takes more or less of the rest, as its beam lies.
        """
        heads = np.array(list(self.heads.values())) / 2
        halves = np.rint(ZERO_LEVEL + np.stack([heads + heads[:, ::-1], heads - heads[:, ::-1]], axis=1))
        volumes = np.array([[PackedVolume(half).columns for half in head] for head in halves.astype(np.uint8)])
        return volumes, np.array([_PHANTOMS_HANDICAP if name == PHANTOMS else 1.0 for name in self.heads])

    def refine(self, images: Pixels, found: Prediction) -> Prediction:
        """Move the answers for images (N, SIDE, SIDE) to where each best matches the head that it is most like.

        The sigmas shrink with the share of the image's detail that the head explains.
        """
        if not self.heads:
            return found
        poses, scale, unexplained = found.poses.copy(), found.scale * _BINNING, np.ones(len(images))
        heads = self._packed

        def fit(rows: np.ndarray) -> None:
            for row in map(int, rows):
                first = poses[row], scale[row], found.sigma_mm[row], found.sigma_deg[row]
                poses[row], scale[row], unexplained[row] = fit_to_heads(*heads, _image_detail(images[row]), *first)

        map_on_cores(fit, np.flatnonzero(found.is_brain))
        sigmas = found.sigma_mm * unexplained**_MM_POWER, found.sigma_deg * unexplained**_DEG_POWER
        return Prediction(poses, scale / _BINNING, *sigmas, found.brain_logit)


def mean_head(scans: Sequence[Scan]) -> np.ndarray:
    total = sum(_detail(amplitude_about_origin(scan, REACH_MM, 0.4), gaussian_filter) for scan in scans)
    mean = gaussian_filter(total / len(scans), _HEAD_BLUR_MM)
    return np.round(np.clip(mean * LEVELS, -127, 127)).astype(np.int8)


def amplitude_about_origin(scan: Scan, reach_mm: Sequence[int], blur_mm: float) -> Floats:
    """The root of the echo, 1 for bone, in 1 mm voxels of a head of size 1."""
    steps = scan.voxel_from_head[:3, :3] * scan.size
    smooth = gaussian_filter(scan.voxels, blur_mm * np.linalg.norm(steps, axis=1), output=np.float32)
    corner, shape = scan.voxel_from_head[:3, 3] - steps @ reach_mm, [2 * reach + 1 for reach in reach_mm]
    return np.sqrt(affine_transform(smooth, steps, corner, shape, order=1) / scan.white)


def _image_detail(image: Pixels) -> Floats:
    def blur(values: Floats, sigma_mm: float) -> Floats:
        sigma_px = sigma_mm / (USUAL_SCALE * _BINNING)
        return np.asarray(cv2.GaussianBlur(values, (2 * int(3 * sigma_px) + 1,) * 2, sigma_px))

    binned = cv2.resize(image, (SIDE // _BINNING,) * 2, interpolation=cv2.INTER_AREA)
    return _detail(np.sqrt(binned / np.float32(255)), blur)


def _detail(amplitude: Floats, blur: Blur) -> Floats:
    """Only what is a few millimetres wide."""
    detail = blur(amplitude, _SPECKLE_MM) - blur(amplitude, _SHADING_MM)
    return at_even_contrast(detail, blur, _CONTRAST_MM, _LEAST_CONTRAST)


def at_even_contrast(detail: Floats, blur: Blur, over_mm: float, least: float) -> Floats:
    """Detail over its own local spread, since gain and shadows differ between scans."""
    return detail / (np.sqrt(blur(detail * detail, over_mm)) + least)
