"""The screen on which a learner scans."""

import asyncio
from collections.abc import Callable

import numpy as np
from nicegui import ui

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats
from sonoguide.haptics.driver import DeviceFault
from sonoguide.trainer.device import Device
from sonoguide.trainer.exercise import Exercise
from sonoguide.trainer.levels import plane_notes
from sonoguide.trainer.pages.case_view import CaseView
from sonoguide.trainer.parts.image_view import ImageView
from sonoguide.trainer.parts.instruction_panel import InstructionPanel
from sonoguide.trainer.parts.probe_pad import ProbePad
from sonoguide.trainer.parts.theme import button, card, errors_shown
from sonoguide.trainer.reports import clock
from sonoguide.trainer.structure_names import structure_names

_TICK_S = 1 / 15
_DEVICE_TICK_S = 1 / 45
_POOR_CONTACT = 0.8


class Scanning:
    """Input is answered with a picture at once. The guide, the record and the device run on a timer."""

    def __init__(
        self, exercise: Exercise, device: Device | None, on_scored: Callable[[], None], on_leave: Callable[[], None]
    ) -> None:
        self._exercise, self._device, self._on_scored = exercise, device, on_scored
        self._drawn = exercise.pose
        self._labels: list[tuple[str, float, float]] = []
        self._labelled: Floats | None = None
        task, level = exercise.task, exercise.level
        title = plane_notes(task.plane)[0]
        with ui.element().classes("workstation"):
            with ui.element().classes("screen"):
                with ImageView().classes("steerable") as self._image:
                    with ui.element().classes("corner"):
                        ui.label(title).classes("task")
                        ui.label(f"{task.learner}\n{task.scan_title}")
                    self._readout = ui.label().classes("corner right")
                    self._warning = ui.label().classes("corner bottom warn")
                self._add_scanner_controls(on_leave)
            with ui.element().classes("side"):
                self._panel = InstructionPanel()
                if level.hints:
                    with self._panel:
                        button("Hint (H)", exercise.hint, "lightbulb").props("dense")
                self._view = CaseView(exercise.case, exercise.scan.size, level.target) if level.aids else None
                with card():
                    shortcuts = {"Space": self._freeze, "Enter": self._hand_in, "KeyH": exercise.hint}
                    self._pad = ProbePad(self._move, shortcuts)
                if device:
                    self._add_device_controls(device)
        self._timer = ui.timer(_DEVICE_TICK_S if device else _TICK_S, self._tick)
        self._draw()

    def _add_scanner_controls(self, on_leave: Callable[[], None]) -> None:
        exercise = self._exercise
        with card(), ui.element().classes("line"):
            ui.label("Gain").classes("muted")
            self._gain = ui.slider(min=-15, max=15, value=0, on_change=self._set_gain).props("dense aria-label=Gain")
            self._gain.classes("gain")
            self._zoom = ui.switch("Zoom", on_change=lambda: self._draw()).props("dense")
            self._naming = ui.switch("Name structures").props("dense")
            self._naming.visible = exercise.level.aids and exercise.scan.structures is not None
            with ui.element().classes("line last"):
                ui.button("Leave", on_click=on_leave).props("flat no-caps dense")
                self._freezer = button("Freeze (Space)", self._freeze, "ac_unit").style("width: 178px")
                self._scorer = button("Score (Enter)", self._hand_in, main=True)
                self._scorer.disable()

    def _add_device_controls(self, device: Device) -> None:
        def attach() -> None:
            with errors_shown():
                device.attach(self._exercise)

        async def take() -> None:
            with errors_shown():
                if device.session.fault:
                    await asyncio.to_thread(device.session.restart)
                attach()

        with card(), ui.element().classes("line"):
            self._device_status = ui.label().classes("muted grow")
            self._taker = button("Use it here", take).props("dense")
            if self._exercise.level.force:
                ui.label("Force").classes("muted")
                strength = ui.slider(min=0, max=1, step=0.1, value=device.session.strength).classes("gain")
                strength.props("dense aria-label=Force")
                strength.on_value_change(lambda change: setattr(device.session, "strength", change.value))
            ui.switch("Re-centre", value=device.session.clutch).props("dense").on_value_change(
                lambda change: setattr(device.session, "clutch", change.value)
            )
        attach()

    def _move(self, hand: Floats, number: int) -> None:
        self._exercise.move(hand)
        self._draw(number)

    def _set_gain(self) -> None:
        self._exercise.gain_db = self._gain.value
        self._draw()

    def _freeze(self) -> None:
        with errors_shown():
            self._exercise.freeze(not self._exercise.frozen)
        frozen = self._exercise.frozen
        self._freezer.text = "Unfreeze (Space)" if frozen else "Freeze (Space)"
        self._scorer.enabled = frozen
        self._pad.props["idle"] = frozen

    def _hand_in(self) -> None:
        if self._exercise.frozen:
            with errors_shown():
                self._exercise.hand_in()
                self._on_scored()

    def _draw(self, answers: int | None = None) -> None:
        exercise, self._drawn = self._exercise, self._exercise.pose
        picture = exercise.case.picture(exercise.scan, exercise.pose, exercise.gain_db, self._zoom.value)
        labels = [(name, right_mm, down_mm - picture.shift_mm) for name, right_mm, down_mm in self._labels]
        self._image.show(picture.pixels, picture.mm_per_pixel, top_mm=picture.top_mm, labels=labels, answers=answers)

    def _tick(self) -> None:
        exercise = self._exercise
        if not self._image.client.has_socket_connection:
            return
        try:
            if not (self._device and self._step_device(self._device)):
                exercise.tick()
        except SonoguideError as error:
            self._timer.deactivate()
            self._panel.say("This attempt cannot be recorded", str(error), "error")
            return
        if self._name_structures() or not np.allclose(self._drawn, exercise.pose, atol=1e-4):
            self._draw()
        self._show_guidance()
        state = "FROZEN" if exercise.frozen else "LIVE"
        self._readout.text = f"{state}  {clock(exercise.effort.seconds)}\nGain {exercise.gain_db:g} dB"
        poor = np.any(np.less(exercise.case.beam(exercise.pose).contact, _POOR_CONTACT))
        self._warning.text = "Poor contact with the skin: press harder" if poor and exercise.level.aids else ""

    def _step_device(self, device: Device) -> bool:
        """Whether the device moved this exercise on."""
        session, mine = device.session, device.exercise is self._exercise
        self._device_status.text = session.fault or session.name + ("" if mine else " is in use in another tab")
        self._taker.text = "Restart the device" if session.fault else "Use it here"
        self._taker.visible = bool(session.fault) or not mine
        if session.fault or not mine:
            return False
        try:
            device.step()
        except DeviceFault:
            return False
        return True

    def _name_structures(self) -> bool:
        """Whether the names have changed."""
        exercise = self._exercise
        pose = exercise.pose if self._naming.value else None
        if pose is self._labelled:
            return False
        self._labelled = pose
        self._labels = (
            [] if pose is None else structure_names(exercise.scan, exercise.case.in_scan(exercise.scan, pose))
        )
        return True

    def _show_guidance(self) -> None:
        exercise = self._exercise
        if exercise.instruction:
            self._panel.show(exercise.instruction)
        elif exercise.frozen:
            self._panel.say("Frozen", "Score this picture, or unfreeze to go on.", "ac_unit")
        else:
            look_for = plane_notes(exercise.task.plane)[1] if exercise.level.aids else "Then freeze the picture."
            self._panel.say("Find the plane", look_for, "search")
        motion = exercise.instruction.motion if exercise.instruction else None
        self._pad.advise(motion)
        if self._view:
            self._view.show(exercise.pose, motion)
