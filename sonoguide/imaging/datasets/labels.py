"""A batch's labels as text: rows of labels.csv, and the JSON beside each image in a shard."""

import json

import numpy as np

from sonoguide.geometry import STANDARD_PLANES, Floats, plane_errors
from sonoguide.imaging.datasets import layout
from sonoguide.imaging.datasets.plan import Batch
from sonoguide.imaging.datasets.render import POSE_DECIMALS
from sonoguide.imaging.datasets.settings import DatasetSettings

_ERROR_COLUMNS = tuple(f"{plane}_{error}" for plane in STANDARD_PLANES for error in ("offset_mm", "tilt_deg"))
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_header(settings: DatasetSettings) -> str:
    """Which file holds a slice, its labels, then where else to look."""
    columns = ["file", "scan", *layout.POSE_COLUMNS, "mm_per_pixel", "size", *_ERROR_COLUMNS, "fetus", "split"]
    columns += ["sequence", "frame"] * (settings.sampling == "sweeps")
    columns += [layout.SHARD_BYTE] if settings.format == "shards" else ["structures_file"] * settings.structures
    return ",".join(columns) + "\n"


class BatchLabels:
    """One template a batch and one `%` a row: the csv and json modules would take longer than slicing does."""

    def __init__(self, batch: Batch, poses: Floats, settings: DatasetSettings) -> None:
        subject = batch.subject
        errors = [error for plane in STANDARD_PLANES for error in plane_errors(poses, subject.scan.plane(plane))[:2]]
        numbers = [poses[:, :3, 3], poses[:, :3, 0], poses[:, :3, 1], *errors]
        self._texts = {"scan": subject.name, "fetus": subject.fetus, "split": subject.split}
        self._formats = {
            "scan": "",
            **dict.fromkeys(layout.POSE_COLUMNS, f"%.{POSE_DECIMALS}f"),
            "mm_per_pixel": repr(float(settings.pixel_mm)),
            "size": repr(float(subject.scan.size)),
            **dict.fromkeys(_ERROR_COLUMNS, "%.3f"),
            "fetus": "",
            "split": "",
        }
        if settings.sampling == "sweeps":
            self._formats |= {"sequence": str(batch.number), "frame": "%d"}
            numbers.append(np.arange(batch.length, dtype=float))
        self._rows = [tuple(row) for row in np.column_stack(numbers).tolist()]

    def as_csv(self) -> list[str]:
        """The columns from `scan` on, without those that point to files."""
        cells = self._formats | {name: _csv_text(text).replace("%", "%%") for name, text in self._texts.items()}
        template = ",".join(cells.values())
        return [template % row for row in self._rows]

    def as_json(self) -> list[bytes]:
        cells = self._formats | {name: json.dumps(text).replace("%", "%%") for name, text in self._texts.items()}
        template = ("{" + ",".join(f'"{name}":{cell}' for name, cell in cells.items()) + "}").encode()
        return [template % row for row in self._rows]


def _csv_text(text: str) -> str:
    """A cell that a spreadsheet shows as text, and never runs."""
    text = "'" + text if text.startswith(_FORMULA_STARTS) else text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\r\n\t') else text
