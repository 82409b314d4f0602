"""The front page: choose an exercise, scan, and see the score."""

import asyncio
from collections.abc import Mapping
from typing import Any

from nicegui import app, ui

from sonoguide.trainer.exercise import Exercise
from sonoguide.trainer.levels import DIFFICULTIES, LEVELS, plane_notes
from sonoguide.trainer.names import MAX_NAME_LENGTH, tidy_name
from sonoguide.trainer.pages.result import show_result
from sonoguide.trainer.pages.scanning import Scanning
from sonoguide.trainer.pages.site import Site, site_frame
from sonoguide.trainer.parts.theme import button, card, errors_shown
from sonoguide.trainer.records import Task

_FIRST_CHOICES = {"learner": "", "scan": None, "plane": "tv", "level": "full", "difficulty": "easy"}


async def practise_page(site: Site) -> None:
    with site_frame("Practise"):
        body = ui.element().style("display: contents")
    await ui.context.client.connected()
    _Practice(site, body, app.storage.tab.setdefault("choices", _FIRST_CHOICES)).choose()


class _Practice:
    """One tab's way from form to picture to score, and round again."""

    def __init__(self, site: Site, body: ui.element, chosen: dict[str, Any]) -> None:
        self._site, self._body, self._chosen = site, body, chosen
        self._starting = False

    def choose(self) -> None:
        chosen, titles = self._chosen, self._site.library.titles()
        if chosen["scan"] not in titles:
            chosen["scan"] = next(iter(titles))
        with self._body.clear(), ui.element().classes("sheet"):
            ui.label("Find a standard plane of the fetal brain").classes("title")
            with card(), ui.element().classes("halves"):
                name = ui.input("Your name", autocomplete=self._site.records.learners()).bind_value(chosen, "learner")
                name.props(f"outlined autofocus maxlength={MAX_NAME_LENGTH}").on("keydown.enter", self.start)
                scan = ui.select(titles, label="Scan").bind_value(chosen, "scan").props("outlined")
            with card("Plane"):
                planes = ui.element()
            with card("Help"):
                self._choices("level", {key: (level.title, level.summary) for key, level in LEVELS.items()})
            with card("Difficulty"):
                self._choices("difficulty", {key: (each.title, each.summary) for key, each in DIFFICULTIES.items()})
            with ui.element().classes("line"):
                button("Start scanning", self.start, "play_arrow", main=True).props("size=16px")
                ui.label("Move the probe, freeze the picture you believe in, and get a score.").classes("muted")

        def offer_planes() -> None:
            with planes.clear(), errors_shown():
                self._choices("plane", {name: plane_notes(name) for name in self._site.library.planes(scan.value)})

        scan.on_value_change(offer_planes)
        offer_planes()

    async def start(self) -> None:
        if self._starting:
            return
        self._starting, site, chosen = True, self._site, dict(self._chosen)
        try:
            with errors_shown():
                chosen["learner"] = tidy_name(chosen["learner"], "your name")
                scan = await asyncio.to_thread(site.library.open, chosen["scan"])
                task = Task(**chosen, scan_title=site.library.titles().get(chosen["scan"], scan.name))
                exercise = Exercise(task, scan, site.model, site.records, next(site.seeds))
                with self._body.clear():
                    Scanning(exercise, site.device, on_scored=lambda: self._show_score(exercise), on_leave=self.choose)
        finally:
            self._starting = False

    def _show_score(self, exercise: Exercise) -> None:
        with self._body.clear(), ui.element().classes("sheet"):
            show_result(exercise)
            with ui.element().classes("line"):
                button("Try again", self.start, "refresh", main=True)
                button("Another exercise", self.choose, "tune")
                button("Replay", icon="play_circle").props(f"href=/replay/{exercise.attempt}")
                button("Progress", icon="trending_up").props("href=/progress")

    def _choices(self, key: str, options: Mapping[str, tuple[str, str]]) -> None:
        """A row of tiles, each with a title and a summary, of which one is chosen."""
        tiles: dict[str, ui.element] = {}

        def pick(picked: str) -> None:
            self._chosen[key] = picked
            for value, tile in tiles.items():
                tile.props(f"aria-checked={'true' if value == picked else 'false'}")

        with ui.element().classes("choices").props("role=radiogroup"):
            for value, (title, summary) in options.items():
                with ui.element("button").classes("choice").props("role=radio") as tiles[value]:
                    ui.label(title).classes("name")
                    ui.label(summary).classes("muted")
                tiles[value].on("click", lambda _, value=value: pick(value), [])
        pick(self._chosen[key] if self._chosen[key] in options else next(iter(options)))
