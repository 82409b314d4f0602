"""What a teacher takes away: tables of attempts, the learning curve, a CSV file and a printable report."""

import base64
import csv
import io
from collections import defaultdict
from dataclasses import asdict, fields
from datetime import date
from pathlib import Path
from statistics import mean, median

import jinja2
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sonoguide.trainer.levels import DIFFICULTIES, LEVELS, short_title
from sonoguide.trainer.records import Attempt, Effort, Task
from sonoguide.trainer.scoring import PASS_POINTS, Score

type Row = dict[str, str]  # a heading to the text under it

CSV_COLUMNS = [
    "attempt",
    "started_at",
    "guided",
    *(field.name for part in (Task, Effort, Score) for field in fields(part)),
]


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


def attempt_row(attempt: Attempt) -> Row:
    task, effort, score = attempt.task, attempt.effort, attempt.score
    return {
        "Date": f"{attempt.started_at:%Y-%m-%d %H:%M}",
        "Learner": task.learner,
        "Scan": task.scan_title,
        "Plane": short_title(task.plane),
        "Help": LEVELS[task.level].title + (f" ({effort.hints})" if effort.hints else ""),
        "Start": DIFFICULTIES[task.difficulty].title,
        "Result": f"{score.points}, {'passed' if score.passed else 'missed'}" if score else "Unfinished",
        "Offset": f"{score.offset_mm:.1f} mm" if score else "",
        "Tilt": f"{score.tilt_deg:.1f}°" if score else "",
        "Time": clock(effort.seconds),
    }


def comparison(attempts: list[Attempt]) -> list[Row]:
    """Guided beside unguided attempts. Errors, time and path are medians over those that were scored."""
    rows = []
    for title, guided in (("Guided", True), ("Unguided", False)):
        group = [attempt for attempt in attempts if attempt.guided == guided]
        scores = [attempt.score for attempt in group if attempt.score]
        efforts = [attempt.effort for attempt in group if attempt.score]
        row = {"Attempts": title, "Learners": str(len({attempt.task.learner for attempt in group}))}
        row |= {"Scored": str(len(scores)), "Unfinished": str(len(group) - len(scores))}
        row |= {
            "Passed": f"{mean(score.passed for score in scores):.0%}" if scores else "–",
            "Score": f"{median(score.points for score in scores):.0f}" if scores else "–",
            "Offset": f"{median(score.offset_mm for score in scores):.1f} mm" if scores else "–",
            "Tilt": f"{median(score.tilt_deg for score in scores):.1f}°" if scores else "–",
            "Time": clock(median(effort.seconds for effort in efforts)) if scores else "–",
            "Path": f"{median(effort.path_mm for effort in efforts):.0f} mm" if scores else "–",
        }
        rows.append(row)
    return rows


def curve_points(attempts: list[Attempt], guided: bool) -> dict[int, tuple[float, float]]:
    """The median score and time of each learner's first, second, ... scored attempt, where it was of this kind."""
    counts: dict[str, int] = defaultdict(int)
    results = defaultdict(list)
    for attempt in attempts:
        if attempt.score:
            counts[attempt.task.learner] += 1
            if attempt.guided == guided:
                results[counts[attempt.task.learner]].append((attempt.score.points, attempt.effort.seconds))
    return {
        number: (median(points for points, _ in pairs), median(seconds for _, seconds in pairs))
        for number, pairs in sorted(results.items())
    }


def learning_curve(attempts: list[Attempt], ink: str) -> bytes:
    """An SVG picture with a clear background, whose text and axes have the colour `ink`."""
    figure = Figure((10, 2.7), layout="constrained")
    score_axes, time_axes = figure.subplots(1, 2, sharex=True)
    last = 5
    for title, guided, colour, marker in (("Guided", True, "#1fa5ba", "o"), ("Unguided", False, "#e59a0b", "s")):
        points = curve_points(attempts, guided)
        last = max([last, *points])
        for column, axes in enumerate((score_axes, time_axes)):
            values = [pair[column] for pair in points.values()]
            axes.plot(list(points), values, color=colour, marker=marker, markersize=5, label=title)
    score_axes.axhline(PASS_POINTS, color=ink, linestyle=":", linewidth=1, label="Pass mark")
    score_axes.set(ylim=(-3, 103), xlim=(0.5, last + 0.5))
    time_axes.set_ylim(bottom=0)
    for axes, title in ((score_axes, "Score"), (time_axes, "Seconds")):
        axes.set_ylabel(title, color=ink)
        axes.set_xlabel("Attempt", color=ink)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.tick_params(colors=ink)
        axes.spines[:].set_color(ink)
        axes.spines[["top", "right"]].set_visible(False)
    score_axes.legend(frameon=False, labelcolor=ink, ncols=3, loc="lower left", bbox_to_anchor=(0, 1.02))
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", transparent=True)
    return drawn.getvalue()


def as_csv(attempts: list[Attempt]) -> bytes:
    """One row an attempt, in UTF-8 with the mark by which spreadsheets know it."""
    text = io.StringIO()
    writer = csv.DictWriter(text, CSV_COLUMNS)
    writer.writeheader()
    for attempt in attempts:
        row = {"attempt": attempt.id, "started_at": attempt.started_at.isoformat(), "guided": int(attempt.guided)}
        row |= {name: _as_text(value) for name, value in asdict(attempt.task).items()}
        numbers = asdict(attempt.effort) | (asdict(attempt.score) if attempt.score else {})
        writer.writerow(row | {name: round(value, 2) for name, value in numbers.items()})
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """Put an apostrophe wherever a spreadsheet might start to read a formula or a number.

    That includes after a semicolon, at which spreadsheets in many countries split a row.
    """
    return ";".join(part if part[:1].isalpha() else f"'{part}" for part in cell.split(";"))


def printable_report(attempts: list[Attempt], learner: str | None) -> str:
    """A page of HTML that needs no other file."""
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(
        subject=learner or "All learners",
        today=date.today(),
        curve=base64.b64encode(learning_curve(attempts, "#333")).decode(),
        comparison=comparison(attempts),
        attempts=[attempt_row(attempt) for attempt in attempts],
    )
