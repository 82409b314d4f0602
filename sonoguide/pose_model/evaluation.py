"""Scoring a pose model on slices of scans and on labelled 2D pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from sonoguide.files import StrPath
from sonoguide.geometry import (
    STANDARD_PLANES,
    Floats,
    LocatingErrors,
    facing_other_way,
    locating_errors,
    nearer_twin,
    plane_errors,
    rigid,
    rotation_from_vector,
    standard_plane,
    twin,
    vector_from_rotation,
)
from sonoguide.imaging.pose_ranges import sample_poses
from sonoguide.pose_model.labelled_pictures import LabelledPicture, read_labelled_pictures
from sonoguide.pose_model.model import Located, PoseModel
from sonoguide.scans.scan import MM_PER_PIXEL, Scan

_CHUNK = 1024


@dataclass(frozen=True)
class SliceTrial:
    """One range of poses in one scan. Poses are those in the scan as it is stored, mirroring undone."""

    scan: Scan
    pose_range: str
    true: Floats
    found: Located

    @property
    def errors(self) -> LocatingErrors:
        return locating_errors(self.found.poses, self.true)

    def figures(self) -> dict[str, float]:
        """Median errors, as they are and with the scan's constant bias removed, and how well the model doubts."""
        errors, found = self.errors, nearer_twin(self.found.poses, self.true)
        turn_deg = np.median(vector_from_rotation(found[:, :3, :3] @ self.true[:, :3, :3].mT), axis=0)
        unbiased = rigid(rotation_from_vector(-turn_deg), np.zeros(3)) @ found
        unbiased[:, :3, 3] -= np.median(unbiased[:, :3, 3] - self.true[:, :3, 3], axis=0)
        rest = locating_errors(unbiased, self.true)
        figures = {name: np.median(values) for name, values in errors._asdict().items()} | {
            "unbiased_centre_mm": np.median(rest.centre_mm),
            "unbiased_geodesic_deg": np.median(rest.geodesic_deg),
            "within_sigma_mm": np.mean(errors.centre_mm <= self.found.sigma_mm),
            "within_sigma_deg": np.mean(errors.geodesic_deg <= self.found.sigma_deg),
            "is_brain": np.mean(self.found.is_brain),
        }
        return {name: float(value) for name, value in figures.items()}


def evaluate(
    models: Sequence[PoseModel],
    scans: Sequence[Scan],
    picture_folders: Sequence[StrPath] = (),
    ranges: Sequence[str] = ("axial", "near", "sphere"),
    count: int = 2000,
    seed: int = 0,
) -> tuple[dict[str, Any], list[SliceTrial]]:
    """The figures and the trials behind them. Each scan and picture goes to the first model that has not met it."""
    result: dict[str, Any] = {"version": 1, "slices": [], "pictures": {}}
    trials = []
    for pose_range in ranges:
        rows: list[dict[str, Any]] = []
        for scan in scans:
            model = min(models, key=lambda model: _has_met_scan(model, scan))
            trials.append(try_slices(model, scan, pose_range, count, seed))
            rows.append(
                {"range": pose_range, "scan": scan.name, "trained_on": _has_met_scan(model, scan)}
                | trials[-1].figures()
            )
        if len(rows) > 1:
            means = {name: fmean(row[name] for row in rows) for name in trials[-1].figures()}
            rows.append(
                {"range": pose_range, "scan": "mean", "trained_on": any(row["trained_on"] for row in rows)} | means
            )
        result["slices"] += rows
    for folder in picture_folders:
        pairs = [(min(models, key=lambda model: _has_met_picture(model, p)), p) for p in read_labelled_pictures(folder)]
        if any(not _has_met_picture(*pair) for pair in pairs):
            pairs = [pair for pair in pairs if not _has_met_picture(*pair)]
        result["pictures"][Path(folder).resolve().name] = {"trained_on": _has_met_picture(*pairs[0])} | picture_figures(
            pairs
        )
    return result, trials


def _has_met_scan(model: PoseModel, scan: Scan) -> bool:
    return any(scan.name in run["scans"] for run in model.about.get("trained", []))


def _has_met_picture(model: PoseModel, picture: LabelledPicture) -> bool:
    runs = model.about.get("trained", [])
    return any(picture.collection in run["picture_folders"] and picture.group != run["leave_out_group"] for run in runs)


def try_slices(model: PoseModel, scan: Scan, pose_range: str, count: int, seed: int = 0) -> SliceTrial:
    """Locate random slices. The scan is mirrored for half of them and, independently, half face the other way."""
    order = np.arange(count)
    poses = twin(facing_other_way(sample_poses(pose_range, count, seed, scan.size), order % 4 >= 2), order % 2 == 1)
    parts = [model.locate(scan.slice(poses[at : at + _CHUNK]), MM_PER_PIXEL) for at in range(0, count, _CHUNK)]
    return SliceTrial(scan, pose_range, poses, _joined(parts))


def _joined(parts: Sequence[Located]) -> Located:
    return Located(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def picture_figures(trials: Sequence[tuple[PoseModel, LabelledPicture]]) -> dict[str, Any]:
    """How pictures land, each located by its own model.

    Those with a drawn ellipse are scored by nearness to their plane, the head's long axis and its size; the others
    by which standard plane is nearest.
    """
    found = _joined([model.locate(picture.pixels, picture.mm_per_pixel) for model, picture in trials])
    pictures = [picture for _, picture in trials]
    planes = np.array([[standard_plane(name, size) for name in STANDARD_PLANES] for size in found.size])
    errors = plane_errors(found.poses[:, None], planes)
    own = np.array([list(STANDARD_PLANES).index(picture.plane) for picture in pictures])
    drawn = np.array([picture.ellipse is not None for picture in pictures])
    figures: dict[str, Any] = {"pictures": len(pictures), "is_brain": float(found.is_brain.mean())}
    if not drawn.all():
        right = errors.distance.argmin(axis=1) == own
        kinds = {name: ~drawn & (own == index) for index, name in enumerate(STANDARD_PLANES)}
        shares = {name: float(right[kind].mean()) for name, kind in kinds.items() if kind.any()}
        figures |= {f"nearest_own_{name}": share for name, share in shares.items()}
        figures["nearest_own_mean"] = float(np.mean(list(shares.values())))
    if drawn.any():
        near = (errors.offset_mm <= 5) & (errors.tilt_deg <= 15)
        figures["within_5_mm_15_deg"] = float(near[drawn, own[drawn]].mean())
        axis_deg = np.degrees(np.arctan2(found.poses[drawn, 1, 1], found.poses[drawn, 1, 0]))
        gap_deg = (axis_deg - [picture.ellipse.angle_deg for picture in pictures if picture.ellipse] + 90) % 180 - 90
        figures["long_axis_deg"] = float(np.median(np.abs(gap_deg)))
    measured = [
        (size, picture.ellipse.perimeter_px * picture.mm_per_pixel)
        for size, picture in zip(found.size, pictures, strict=True)
        if picture.ellipse and picture.mm_per_pixel
    ]
    if len(measured) > 2:
        figures["size_correlation"] = float(np.corrcoef(np.transpose(measured))[0, 1])
    return figures
