"""An evaluation's tables and pictures."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sonoguide.drawing.head import draw_planes_in_head
from sonoguide.files import written_whole
from sonoguide.geometry import nearer_twin
from sonoguide.pose_model.evaluation import SliceTrial

_COLUMNS = {
    "centre_mm": ("Centre, mm", ".2f"),
    "geodesic_deg": ("Geodesic, °", ".1f"),
    "offset_mm": ("Offset, mm", ".2f"),
    "tilt_deg": ("Tilt, °", ".1f"),
    "unbiased_centre_mm": ("Centre less bias", ".2f"),
    "unbiased_geodesic_deg": ("Geodesic less bias", ".1f"),
    "within_sigma_mm": ("In `sigma_mm`", ".0%"),
    "within_sigma_deg": ("In `sigma_deg`", ".0%"),
    "is_brain": ("`is_brain`", ".1%"),
}
_PICTURE_ROWS = {
    "pictures": ("Pictures", "d"),
    "is_brain": ("`is_brain`", ".1%"),
    **{
        f"nearest_own_{plane}": (f"{plane.upper()} pictures nearest their own plane", ".0%")
        for plane in ("tv", "tt", "tc")
    },
    "nearest_own_mean": ("Mean of those", ".0%"),
    "within_5_mm_15_deg": ("With an ellipse: within 5 mm and 15° of their plane", ".1%"),
    "long_axis_deg": ("Long axis from the ellipse's, median, °", ".1f"),
    "size_correlation": ("Correlation of `size` with the circumference", ".3f"),
}
_SHOWN_PERCENTILES = (10, 30, 50, 70, 90, 97)


def write_report(folder: Path, result: dict[str, Any], trials: Sequence[SliceTrial]) -> None:
    """Make `folder`, with the tables as Markdown and JSON, the error distributions and example planes."""
    with written_whole(folder) as partial:
        partial.mkdir()
        (partial / "results.json").write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")
        (partial / "results.md").write_text(markdown(result), encoding="utf-8")
        if trials:
            _distributions(trials).savefig(partial / "errors.png", dpi=110)
        for pose_range, trial in {trial.pose_range: trial for trial in reversed(trials)}.items():
            _planes(trial).savefig(partial / f"planes-{pose_range}.png", dpi=100)


def markdown(result: dict[str, Any]) -> str:
    tables = []
    if result["slices"]:
        body = [
            [row["range"], row["scan"] + " (trained on)" * row["trained_on"]]
            + [format(row[name], form) for name, (_, form) in _COLUMNS.items()]
            for row in result["slices"]
        ]
        tables.append(_table(["Range", "Scan", *(title for title, _ in _COLUMNS.values())], body))
    for folder, figures in result["pictures"].items():
        body = [
            [title, format(figures[name], form)] for name, (title, form) in _PICTURE_ROWS.items() if name in figures
        ]
        tables.append(_table([folder + " (trained on)" * figures["trained_on"], ""], body))
    return "\n".join(tables)


def _table(header: list[str], body: list[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * width for width in widths], *body]
    return "".join("| " + " | ".join(map(str.ljust, line, widths, strict=True)) + " |\n" for line in lines)


def _distributions(trials: Sequence[SliceTrial]) -> Figure:
    """The share of images within each error, a column a range and a line a scan."""
    ranges = list(dict.fromkeys(trial.pose_range for trial in trials))
    figure = Figure((4 * len(ranges), 6.5), layout="constrained")
    panels = figure.subplots(2, len(ranges), squeeze=False, sharey=True)
    for trial in trials:
        column = panels[:, ranges.index(trial.pose_range)]
        for axes, errors, label, most in zip(
            column, trial.errors[:2], ("Centre, mm", "Geodesic, °"), (8, 30), strict=True
        ):
            axes.ecdf(errors, label=trial.scan.name.replace("$", r"\$"))
            axes.set(xlim=(0, most), xlabel=label, title=trial.pose_range)
            axes.grid(True, alpha=0.3)
    for axes in panels[:, 0]:
        axes.set_ylabel("Share of images")
    panels[0, 0].legend()
    return figure


def _planes(trial: SliceTrial) -> Figure:
    """From good cases to bad: the image, the scan's slice at the predicted pose, and both planes in the head."""
    errors, found = trial.errors, nearer_twin(trial.found.poses, trial.true)
    ranked = np.argsort(errors.geodesic_deg)
    figure = Figure((2.3 * len(_SHOWN_PERCENTILES), 7.6), layout="constrained")
    figure.suptitle(f"{trial.scan.name}, {trial.pose_range} poses", parse_math=False)
    panels = figure.subplots(3, len(_SHOWN_PERCENTILES), subplot_kw={"xticks": [], "yticks": []})
    for column, percentile in zip(panels.T, _SHOWN_PERCENTILES, strict=True):
        index = ranked[len(ranked) * percentile // 100]
        for axes, pose in zip(column, (trial.true[index], found[index]), strict=False):
            axes.imshow(trial.scan.slice(pose, 256, 0.375), cmap="gray", vmin=0, vmax=trial.scan.white)
        column[2].imshow(draw_planes_in_head(found[index][None], size=trial.scan.size, target=trial.true[index]))
        column[0].set_title(
            f"{percentile}th percentile\n{errors.centre_mm[index]:.1f} mm, {errors.geodesic_deg[index]:.1f}°"
        )
    for axes, label in zip(panels[:, 0], ("True plane", "Predicted plane", "Both; the true one green"), strict=True):
        axes.set_ylabel(label)
    return figure
