"""The probe's controls: keys, buttons that show those keys, and dragging on the picture."""

from collections.abc import Callable, Mapping

import numpy as np
from nicegui import ui
from nicegui.events import GenericEventArguments

from sonoguide.geometry import Floats
from sonoguide.guidance.instructions import Motion

# A group's title, then for each button its motion, the key's code and cap, and its caption.
_PROBE = {
    "Slide": [
        (Motion.SLIDE_LEFT, "ArrowLeft", "←", "left"),
        (Motion.SLIDE_RIGHT, "ArrowRight", "→", "right"),
        (Motion.SLIDE_AWAY, "ArrowUp", "↑", "away"),
        (Motion.SLIDE_TOWARDS, "ArrowDown", "↓", "towards"),
    ],
    "Press": [(Motion.PRESS_HARDER, "KeyF", "F", "harder"), (Motion.EASE_OFF, "KeyR", "R", "ease")],
    "Rock": [(Motion.ROCK_LEFT, "KeyA", "A", "left"), (Motion.ROCK_RIGHT, "KeyD", "D", "right")],
    "Fan": [(Motion.FAN_AWAY, "KeyW", "W", "away"), (Motion.FAN_TOWARDS, "KeyS", "S", "towards")],
    "Rotate": [
        (Motion.ROTATE_ANTICLOCKWISE, "KeyQ", "Q", "anticl."),
        (Motion.ROTATE_CLOCKWISE, "KeyE", "E", "clockw."),
    ],
}
_DEPTH = [(Motion.PRESS_HARDER, "KeyF", "F", "down"), (Motion.EASE_OFF, "KeyR", "R", "up")]
_FREE_PLANE = dict(("Depth", _DEPTH) if title == "Press" else (title, keys) for title, keys in _PROBE.items())
_LARGEST_MOTION = 45.0  # in one input, in millimetres or degrees


class ProbePad(ui.element, component="probe_pad.js"):
    """Calls `on_move(hand_motion, number)`, which answers with `ImageView.show(..., answers=number)`.

    Input gathers in the browser until then, so a slow machine never lags behind. The mouse acts on any element with
    the class `steerable`. `shortcuts` are by key code, and `free` words the buttons for a plane with no probe.
    """

    def __init__(
        self,
        on_move: Callable[[Floats, int], None],
        shortcuts: Mapping[str, Callable[[], None]] | None = None,
        *,
        free: bool = False,
    ) -> None:
        super().__init__()
        actions = dict(shortcuts or {})
        self.props["shortcuts"] = list(actions)
        self.props["groups"] = {
            title: [
                {
                    "axis": motion.axis,
                    "sign": motion.sign,
                    "words": motion.words,
                    "code": code,
                    "cap": cap,
                    "text": text,
                }
                for motion, code, cap, text in keys
            ]
            for title, keys in (_FREE_PLANE if free else _PROBE).items()
        }

        def move(event: GenericEventArguments) -> None:
            hand = np.nan_to_num(np.array(event.args["hand"], float))
            on_move(np.clip(hand, -_LARGEST_MOTION, _LARGEST_MOTION), event.args["number"])

        self.on("move", move)
        self.on("shortcut", lambda event: actions[event.args]())

    def advise(self, motion: Motion | None) -> None:
        """Light up this motion's button."""
        if self.props.get("advised") != (words := motion and motion.words):
            self.props["advised"] = words
