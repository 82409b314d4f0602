"""Watching a recorded attempt again."""

import asyncio
import time

from nicegui import ui

from sonoguide.files import SonoguideError
from sonoguide.scans.scan import Scan
from sonoguide.trainer.levels import plane_notes
from sonoguide.trainer.pages.case_view import CaseView
from sonoguide.trainer.pages.result import show_figures
from sonoguide.trainer.pages.site import Site, site_frame
from sonoguide.trainer.parts.image_view import ImageView
from sonoguide.trainer.parts.theme import button, card
from sonoguide.trainer.replay import Replay
from sonoguide.trainer.reports import attempt_row, clock
from sonoguide.trainer.scoring import faults

_TICK_S = 1 / 15


async def replay_page(site: Site, attempt: int) -> None:
    with site_frame("Replay"):
        await ui.context.client.connected()
        try:
            replay = Replay(site.records, attempt)
            scan = await asyncio.to_thread(site.library.open, replay.attempt.task.scan)
        except SonoguideError as error:
            with card("This attempt cannot be replayed", "sheet"):
                ui.label(str(error))
            return
        _Player(replay, scan)


class _Player:
    def __init__(self, replay: Replay, scan: Scan) -> None:
        self._replay, self._scan = replay, scan
        self._played_at_s = 0.0
        attempt, row = replay.attempt, attempt_row(replay.attempt)
        self._end_s = attempt.effort.seconds
        with ui.element().classes("workstation"):
            with ui.element().classes("screen"):
                with ImageView() as self._image:
                    ui.label(f"{row['Learner']}\n{row['Scan']}\n{row['Date']}").classes("corner")
                    self._caption = ui.label().classes("corner right warn")
                with card(), ui.element().classes("line"):
                    self._button = button("Play", self._toggle, "play_arrow", main=True)
                    self._time = ui.slider(min=0, max=self._end_s, step=0, value=0, on_change=self._draw)
                    self._time.classes("grow").props("aria-label=Time")
                    self._clock = ui.label()
            with ui.element().classes("side"):
                with card():
                    ui.label(plane_notes(attempt.task.plane)[0]).classes("title")
                    ui.label(f"{row['Result']} · {row['Help']} · {row['Start']}").classes("muted")
                    show_figures(attempt.score, attempt.effort)
                    for fault in faults(replay.at(self._end_s).pose, replay.case.target) if attempt.score else []:
                        ui.label(fault).classes("muted")
                self._view = CaseView(replay.case, scan.size, with_target=True)
        self._timer = ui.timer(_TICK_S, self._advance, active=False)
        self._draw()

    def _toggle(self) -> None:
        self._timer.active = playing = not self._timer.active
        self._button.text, self._button.icon = ("Pause", "pause") if playing else ("Play", "play_arrow")
        self._played_at_s = time.monotonic()
        if playing and self._time.value >= self._end_s:
            self._time.value = 0

    def _advance(self) -> None:
        before_s, self._played_at_s = self._played_at_s, time.monotonic()
        self._time.value = min(self._time.value + self._played_at_s - before_s, self._end_s)
        if self._time.value >= self._end_s:
            self._toggle()

    def _draw(self) -> None:
        pose, gain_db, instruction = self._replay.at(self._time.value)
        picture = self._replay.case.picture(self._scan, pose, gain_db)
        self._image.show(picture.pixels, picture.mm_per_pixel, top_mm=picture.top_mm)
        self._view.show(pose, instruction.motion if instruction else None)
        self._caption.text = f"Guide: {instruction.text}" if instruction else ""
        self._clock.text = f"{clock(self._time.value)} / {clock(self._end_s)}"
