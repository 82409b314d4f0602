"""An attempt's score, and its picture beside the ideal one."""

from nicegui import ui

from sonoguide.geometry import PLANE_TOLERANCE, move_to_plane
from sonoguide.trainer.exercise import Exercise
from sonoguide.trainer.levels import plane_notes
from sonoguide.trainer.parts.image_view import jpeg, still
from sonoguide.trainer.parts.theme import card, figure
from sonoguide.trainer.records import Effort
from sonoguide.trainer.reports import clock
from sonoguide.trainer.scoring import Score, faults


def show_result(exercise: Exercise) -> None:
    case, pose, score = exercise.case, exercise.pose, exercise.hand_in()
    title, shows = plane_notes(exercise.task.plane)
    with card():
        with ui.element().classes("line"):
            tone = "good" if score.passed else "warn"
            ui.label(str(score.points)).classes(f"score {tone}")
            ui.label("of 100").classes("muted")
            ui.label(f"{'Passed' if score.passed else 'Not yet'}: {title}").classes("title grow verdict")
        for fault in faults(pose, case.target) or ["Your picture is on the plane, level and well framed."]:
            ui.label(fault).classes("fault")
        if exercise.level.arrows and exercise.advice and exercise.advice.arrived and not score.passed:
            ui.label(
                "The guide took this picture for the plane, and was wrong. It only estimates; the score is exact."
            ).classes("warn")
        show_figures(score, exercise.effort)
    with ui.element().classes("halves"):
        with card("Your picture"):
            still(jpeg(case.picture(exercise.scan, pose, exercise.gain_db, zoomed=True).pixels), "Your picture")
        with card("The ideal picture"):
            ideal = pose @ move_to_plane(pose, case.target)  # facing the way the learner's does
            still(jpeg(case.picture(exercise.scan, ideal, zoomed=True).pixels), "The ideal picture")
            ui.label(shows).classes("muted")


def show_figures(score: Score | None, effort: Effort) -> None:
    with ui.element().classes("figures"):
        if score:
            errors = (score.offset_mm, score.tilt_deg, score.framing_mm, score.level_deg)
            measures = (("Offset", " mm"), ("Tilt", "°"), ("Off centre", " mm"), ("Midline slope", "°"))
            for (title, unit), error, limit in zip(measures, errors, PLANE_TOLERANCE, strict=True):
                figure(title, f"{error:.1f}{unit}", f"limit {limit:g}{unit}", "good" if error <= limit else "warn")
        figure("Time", clock(effort.seconds), f"{effort.hints} hint{'s' * (effort.hints != 1)}" if effort.hints else "")
        figure("Path", f"{effort.path_mm:.0f} mm", f"turned {effort.turned_deg:.0f}°")
