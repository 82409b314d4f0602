"""The current instruction in large words, with the meter of closeness."""

from nicegui import ui

from sonoguide.guidance.instructions import Instruction, Motion, Status

_ICONS = {
    Motion.SLIDE_LEFT: "west",
    Motion.SLIDE_RIGHT: "east",
    Motion.SLIDE_AWAY: "north",
    Motion.SLIDE_TOWARDS: "south",
    Motion.ROCK_LEFT: "undo",
    Motion.ROCK_RIGHT: "redo",
    Motion.FAN_AWAY: "keyboard_double_arrow_up",
    Motion.FAN_TOWARDS: "keyboard_double_arrow_down",
    Motion.ROTATE_ANTICLOCKWISE: "rotate_left",
    Motion.ROTATE_CLOCKWISE: "rotate_right",
    Motion.PRESS_HARDER: "vertical_align_bottom",
    Motion.EASE_OFF: "vertical_align_top",
    Status.ARRIVED: "check_circle",
    Status.NO_BRAIN: "search",
}


class InstructionPanel(ui.element):
    def __init__(self) -> None:
        super().__init__("section")
        self._shown: object = None
        with self.classes("card instruction"):
            with ui.element().classes("line"):
                self._icon = ui.icon("")
                self._words = ui.label().classes("words").props("role=status")
                self._amount = ui.label().classes("amount")
            self._note = ui.label().classes("note muted")
            with ui.element().classes("line") as self._closeness:
                ui.label("Closeness").classes("muted")
                with ui.element().classes("meter"):
                    self._meter = ui.element().props("role=meter aria-label=Closeness")
        self.say("Waiting for a picture")

    def show(self, instruction: Instruction) -> None:
        """Cheap to call for every frame: only what changed is sent."""
        if instruction == self._shown:
            return
        self._shown, motion = instruction, instruction.motion
        amount = f"{instruction.amount}{motion.unit}" if motion and instruction.amount else ""
        icon = _ICONS.get(motion or instruction.status, "pan_tool")
        self._write(instruction.status.value, icon, instruction.text, instruction.note, amount)
        percent = round(100 * instruction.closeness)
        self._meter.style(f"width: {percent}%").props(f"aria-valuenow={percent}")

    def say(self, words: str, note: str = "", icon: str = "info") -> None:
        """Show a message in place of guidance."""
        self._shown = None
        self._write("off", icon, words, note, "")

    def _write(self, status: str, icon: str, words: str, note: str, amount: str) -> None:
        if self.props.get("data-status") != status:
            self.props(f"data-status={status}")
            self._closeness.style(f"visibility: {'hidden' if status == 'off' else 'visible'}")
        self._icon.name, self._words.text, self._note.text, self._amount.text = icon, words, note, amount
