"""The page of `sonoguide live`: the scanner's picture, its plane in the head, and the instruction."""

import threading
import time
from contextlib import closing, suppress

from nicegui import run, ui

from sonoguide.geometry import STANDARD_PLANES, standard_plane
from sonoguide.guidance.instructions import PRESS, Status
from sonoguide.guidance.live import State, Update
from sonoguide.guidance.session import STOPPED_S, LiveSession, Output
from sonoguide.trainer.parts.head_view import HeadView
from sonoguide.trainer.parts.image_view import ImageView
from sonoguide.trainer.parts.instruction_panel import InstructionPanel
from sonoguide.trainer.parts.theme import button, card, errors_shown, page_frame
from sonoguide.trainer.server import listen, serve

_POLL_S = 0.005
_ARROW_MM = 22.0  # near the head; at the real probe it would be out of view
_NOTICES = {
    State.NO_BRAIN: (
        "No brain in view",
        "Go back the way you came, or slide slowly until the skull appears.",
        "search",
    ),
    State.FROZEN: ("The picture is frozen", "Guidance goes on when it is live again.", "pause_circle"),
    State.NO_SIGNAL: ("No picture", "Waiting for the scanner.", "videocam_off"),
}


def serve_live(session: LiveSession, source_name: str, port: int, *, open_browser: bool = True) -> None:
    """Run the session, and serve its page until interrupted. Every tab shows the same session."""
    listening = listen(port)
    runner = _Runner(session)

    @ui.page("/")
    def page() -> None:
        _LivePage(runner, source_name)

    runner.start()
    try:
        serve(listening, open_browser=open_browser)
    finally:
        runner.stopping.set()
        runner.join()
        if runner.fault:
            raise runner.fault


class _Runner(threading.Thread):
    """Runs the session apart from the server, so that no browser can delay the force."""

    def __init__(self, session: LiveSession) -> None:
        super().__init__(name="sonoguide-live", daemon=True)
        self.session, self.stopping = session, threading.Event()
        self.fault: Exception | None = None
        self._idle = Output(Update(State.NO_SIGNAL))
        self._newest = self._idle, 0.0

    @property
    def newest(self) -> Output:
        output, made_at_s = self._newest
        return output if self.is_alive() and time.monotonic() - made_at_s < 2 * STOPPED_S else self._idle

    def run(self) -> None:
        try:
            with closing(self.session.outputs()) as outputs:
                for output in outputs:
                    self._newest = output, time.monotonic()
                    if self.stopping.is_set():
                        return
        except Exception as fault:
            self.fault = fault


class _LivePage:
    def __init__(self, runner: _Runner, source_name: str) -> None:
        self._runner, self._session = runner, runner.session
        self._shown: tuple[Output | None, bool] = None, True
        with page_frame("Live"), ui.element().classes("workstation"):
            with ui.element().classes("screen"):
                self._image = ImageView()
                with ui.element().classes("line muted"):
                    ui.label(source_name).classes("grow")
                    self._facts = ui.label()
                    recording = self._session.record is not None
                    ui.label("Recording" if recording else "No frames are stored").classes("warn" if recording else "")
            with ui.element().classes("side"):
                self._panel = InstructionPanel()
                with HeadView() as self._head:
                    ui.label("Estimated plane in blue, target in green").classes("corner bottom")
                with card():
                    self._controls()
        ui.timer(_POLL_S, self._refresh)

    def _controls(self) -> None:
        with ui.element().classes("line"):
            ui.label("Find").classes("muted")
            planes = {name: name.upper() for name in STANDARD_PLANES}
            self._plane = ui.toggle(planes, value=self._session.plane, on_change=self._choose_plane)
            self._plane.props("unelevated toggle-text-color=dark")
        with ui.element().classes("line"):
            self._haptics = ui.label().classes("muted grow")
            self._restart = button("Restart", self._restart_haptics)
        self._restart.visible = False
        ui.label("An estimate from the picture alone. Never diagnose or measure by it.").classes("muted")

    def _choose_plane(self) -> None:
        self._session.plane = self._plane.value

    async def _restart_haptics(self) -> None:
        if self._session.haptics:
            with errors_shown():
                await run.io_bound(self._session.haptics.restart)

    async def _refresh(self) -> None:
        output, running = self._runner.newest, self._runner.is_alive()
        if output is self._shown[0] and running == self._shown[1]:
            return
        self._shown, update = (output, running), output.update
        if update.frame:
            self._image.show(update.frame.shown, update.frame.mm_per_pixel)
        self._image.style(f"opacity: {1 if update.frame else 0.3}")
        self._show_advice(update, running)
        self._plane.value = self._session.plane
        if haptics := self._session.haptics:
            self._haptics.text, self._restart.visible = haptics.fault or haptics.name, bool(haptics.fault)
        # Wait for the browser, so that a slow one skips frames instead of falling behind.
        with suppress(TimeoutError):
            await ui.run_javascript("0", timeout=2)

    def _show_advice(self, update: Update, running: bool) -> None:
        advice, instruction = update.advice, update.instruction
        if advice is None or instruction is None:
            self._head.show(None, target=standard_plane(self._session.plane))
            words, note, icon = _NOTICES[update.state]
            if not running:
                words, note = "The source has ended", str(self._runner.fault or "")
            elif update.state is State.NO_SIGNAL:
                note = self._session.source.trouble or note
            self._panel.say(words, note[:1].upper() + note[1:], icon)
            self._facts.text = ""
            return
        target = standard_plane(self._session.plane, advice.size)
        self._head.show(advice.pose, size=advice.size, target=target, motion=instruction.motion, face_mm=_ARROW_MM)
        if instruction.motion and instruction.motion.axis == PRESS:
            # Pressure moves the head a few millimetres only, and advice to press must not go on without end.
            deeper = instruction.motion.sign > 0
            words = f"Bring the head {'up' if deeper else 'down'} to the middle"
            self._panel.say(words, "Change the scanner's depth or zoom, or your pressure a little.", "height")
        elif instruction.status is Status.ARRIVED and not update.tracked:
            # Pictures alone often leave more tilt than a standard plane allows.
            self._panel.say("Near the plane", "The guide can get no closer. Finish by the landmarks.", "check")
        else:
            self._panel.show(instruction)
        self._facts.text = f"±{advice.sigma_mm:.0f} mm, ±{advice.sigma_deg:.0f}°" + (", tracked" * update.tracked)
