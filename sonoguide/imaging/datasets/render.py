"""The poses, images and label maps of one batch."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sonoguide.geometry import Bools, Floats, Pixels
from sonoguide.imaging.datasets import sampling
from sonoguide.imaging.datasets.masks import MASK_KINDS, yeung_masks
from sonoguide.imaging.datasets.plan import Batch
from sonoguide.imaging.datasets.settings import DatasetSettings
from sonoguide.imaging.effects import Beam, apply_beam, ultrasound
from sonoguide.imaging.pose_ranges import sample_poses
from sonoguide.imaging.source import ImageSource

POSE_DECIMALS = 6


class Slices(NamedTuple):
    poses: Floats
    images: Pixels
    structures: Pixels | None


def render(batch: Batch, settings: DatasetSettings, source: ImageSource) -> Slices:
    scan, side, pixel_mm = batch.subject.scan, settings.image_size, settings.pixel_mm
    # A stream for each purpose, so that an option changes nothing but what it names.
    pose_rng, beam_rng, mask_rng = np.random.default_rng(
        [settings.seed, batch.subject.number, batch.first_in_scan]
    ).spawn(3)
    poses = _as_labelled(_poses(batch, settings, pose_rng))
    choices = 1 if settings.sampling == "sweeps" else batch.length  # the probe and the mask last for a whole sweep

    beam = Beam.random(beam_rng, choices)
    if settings.effects:
        images = ultrasound(scan, poses, beam, side, pixel_mm, beam_rng, source)
    else:
        images = source.slice(scan, poses, side, pixel_mm)

    shown = []
    if settings.sector or (settings.effects and settings.structures):
        shown.append(_sector(beam, (choices, side, side), pixel_mm))
        images = images if settings.effects else images * shown[-1]
    if settings.masks:
        kinds, looseness = mask_rng.integers(len(MASK_KINDS), size=choices), mask_rng.random(choices)
        shown.append(yeung_masks(poses, side, pixel_mm, scan.size, mask_rng, kinds, looseness))
        images = images * shown[-1]
    if not settings.structures:
        return Slices(poses, images, None)

    from sonoguide.scans.phantom import slice_structures

    structures = slice_structures(scan, poses, side, pixel_mm)
    for mask in shown:
        structures *= mask
    return Slices(poses, images, structures)


def _poses(batch: Batch, settings: DatasetSettings, rng: np.random.Generator) -> Floats:
    scan = batch.subject.scan
    match settings.sampling:
        case "mix":
            return sampling.mixed_poses(batch.length, rng, scan.size, scan.plane(settings.plane), settings.dense_share)
        case "sweeps":
            return sampling.sweep_poses(batch.length, rng, scan.size, scan.plane(settings.plane))
        case "fibonacci":
            # A small set still covers the sphere, and a large one gets a finer grid rather than the same planes again.
            finer = batch.subject.count // (sampling.GRID_DEPTHS * sampling.GRID_TURNS)
            normals = max(min(sampling.GRID_NORMALS, batch.subject.count), finer)
            return sampling.fibonacci_poses(batch.length, rng, scan.size, normals, batch.first_in_scan)
    return sample_poses(settings.sampling, batch.length, rng, scan.size)


def _as_labelled(poses: Floats) -> Floats:
    """Poses rounded as the labels print them, so that slicing at a label gives its image exactly."""
    return poses.round(POSE_DECIMALS) + 0.0  # and no negative zero


def _sector(beam: Beam, shape: tuple[int, int, int], mm_per_pixel: float) -> Bools:
    plain = replace(beam, attenuation=0.0, shadow=0.0, gain_db=0.0, contact=1.0, noise=0.0)
    lit = apply_beam(np.full(shape, 255, np.uint8), plain, mm_per_pixel, np.random.default_rng(0))
    return lit > lit.max() // 2
