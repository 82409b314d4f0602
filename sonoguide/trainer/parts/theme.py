"""The look that all pages share. The classes that pages use are in theme.css."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from nicegui import ui

from sonoguide.files import SonoguideError

ACCENT = "#38bdd1"


@contextmanager
def page_frame(title: str, links: Mapping[str, str] | None = None) -> Iterator[None]:
    """The top bar, with `links` (label to path), and a main area for the block's elements."""
    ui.page_title(f"{title} · sonoguide")
    ui.colors(primary=ACCENT, positive="#4ade80", negative="#c2413b", warning="#fbbf24", dark="#151d27")
    ui.add_css(Path(__file__).with_name("theme.css"))
    with ui.element("header").classes("top-bar"):
        ui.element("img").props("src=/favicon.ico alt=''").classes("logo")
        ui.label("sonoguide").classes("brand")
        with ui.element("nav"):
            for label, path in (links or {title: "/"}).items():
                ui.link(label, path).classes("current" if label == title else "")
        ui.label("For training and research, not diagnosis").classes("disclaimer")
    with ui.element("main").classes("page"):
        yield


@contextmanager
def card(heading: str = "", classes: str = "") -> Iterator[ui.element]:
    with ui.element("section").classes(f"card {classes}") as section:
        if heading:
            ui.label(heading).classes("heading").props("role=heading aria-level=2")
        yield section


def button(text: str, on_click: object = None, icon: str | None = None, *, main: bool = False) -> ui.button:
    """A filled button for the `main` thing to do, and an outlined one otherwise."""
    made = ui.button(text, on_click=on_click, icon=icon)  # type: ignore[arg-type]
    return made.props("no-caps no-wrap " + ("unelevated text-color=dark" if main else "outline"))


def figure(title: str, value: str, note: str = "", tone: str = "") -> None:
    """One tile within an element of the class `figures`."""
    with ui.element().classes("figure"):
        ui.label(title).classes("muted")
        ui.label(value).classes(f"value {tone}")
        if note:
            ui.label(note).classes("muted")


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show on the page a fault that the user can mend, and carry on after the block."""
    try:
        yield
    except SonoguideError as error:
        message = str(error)
        ui.notify(
            message[:1].upper() + message[1:], type="negative", multi_line=True, timeout=10_000, close_button=True
        )
