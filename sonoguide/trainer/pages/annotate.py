"""The teacher's page: save planes in a scan, and correct its alignment."""

import asyncio
from collections.abc import Callable

from nicegui import app, ui

from sonoguide.geometry import STANDARD_PLANES, Floats, geodesic_deg
from sonoguide.pose_model.model import PoseModel
from sonoguide.trainer.annotation import SIZE_RANGE, Annotation, Prediction, skull_outline
from sonoguide.trainer.levels import short_title
from sonoguide.trainer.names import MAX_NAME_LENGTH
from sonoguide.trainer.pages.add_scan import add_scan_dialog
from sonoguide.trainer.pages.site import Site, site_frame
from sonoguide.trainer.parts.head_view import HeadView
from sonoguide.trainer.parts.image_view import ImageView
from sonoguide.trainer.parts.probe_pad import ProbePad
from sonoguide.trainer.parts.theme import button, card, errors_shown, figure

_SHAPE = (400, 480)
_MM_PER_PIXEL = 0.24  # for a head of size 1
_PREDICT_S = 0.15


async def annotate_page(site: Site) -> None:
    with site_frame("Annotate"):
        await ui.context.client.connected()
        titles, remembered = site.library.titles(), app.storage.tab
        with ui.element().classes("line"):
            first = remembered["annotating"] if remembered.get("annotating") in titles else next(iter(titles))
            chooser = ui.select(titles, label="Scan", value=first).props("outlined dense").classes("chooser")
            adding = add_scan_dialog(site, lambda name: chooser.set_options(site.library.titles(), value=name))
            button("Add a scan", adding.open, "add")
            where = ui.label().classes("muted grow path")
        body = ui.element().style("display: contents")

    async def open_chosen() -> None:
        name = remembered["annotating"] = chooser.value
        body.clear()
        with errors_shown():
            annotation = Annotation(await asyncio.to_thread(site.library.open_to_annotate, name))
            if name == chooser.value:
                where.text = f"Saved in {annotation.path}"
                with body.clear():
                    _Editor(annotation, site.model)

    chooser.on_value_change(open_chosen)
    await open_chosen()


class _Editor:
    def __init__(self, annotation: Annotation, model: PoseModel) -> None:
        self._annotation, self._model = annotation, model
        self._stale = True  # whether the prediction is of an earlier picture
        with ui.element().classes("workstation"):
            with ui.element().classes("screen"):
                self._image = ImageView().classes("steerable")
                with card():
                    self._add_tools()
            with ui.element().classes("side"):
                with HeadView() as self._view:
                    ui.label("Blue is your plane · violet is the network's guess").classes("corner bottom")
                with card("Where the network puts this picture"):
                    self._comparison = ui.element().classes("figures comparison")
                with card():
                    ProbePad(self._move, free=True)
        ui.timer(_PREDICT_S, self._predict)
        self._refresh()

    def _add_tools(self) -> None:
        annotation = self._annotation
        with ui.element().classes("line"):
            self._mode = ui.toggle(["Planes", "Alignment"], value="Planes", on_change=self._refresh)
            self._mode.props("no-caps unelevated toggle-text-color=dark")
            self._planes = ui.element().classes("line grow planes")
            self._undo = button("Undo", lambda: self._edit(self._take_back), "undo")
        with ui.element().classes("line") as self._plane_tools:
            for plane in STANDARD_PLANES:
                button(f"Save as {short_title(plane)}", lambda plane=plane: self._save(plane))
            name = ui.input("Or your own name").props(f"outlined dense maxlength={MAX_NAME_LENGTH}").classes("grow")
            name.on("keydown.enter", lambda: self._save(name.value))
            button("Save", lambda: self._save(name.value), main=True)
        with ui.element().classes("line") as self._alignment_tools:
            ui.label(
                "Find the TV plane with the face to the left and the crown away from you, "
                "and fit the skull to the dashed line."
            ).classes("muted grow")
            self._size = ui.number(
                "Head size", value=annotation.sidecar.size, step=0.01, on_change=lambda: self._draw()
            )
            self._size.props(f"outlined dense min={SIZE_RANGE[0]} max={SIZE_RANGE[1]}").style("width: 110px")
            button("Align the head", lambda: self._edit(self._align), main=True)

    def _move(self, vector: Floats, number: int) -> None:
        self._annotation.move(vector)
        self._draw(number)

    def _go_to(self, plane: str) -> None:
        self._annotation.go_to(plane)
        self._draw()

    def _save(self, name: str) -> None:
        self._edit(lambda: f"Saved {short_title(self._annotation.save(name))}")

    def _remove(self, plane: str) -> str:
        self._annotation.remove(plane)
        return f"Removed {short_title(plane)}"

    def _align(self) -> str:
        before = self._annotation.sidecar.world_from_head
        self._annotation.align(self._size.value)
        return f"Aligned: the head turned by {geodesic_deg(before, self._annotation.sidecar.world_from_head):.0f}°"

    def _take_back(self) -> str:
        what = self._annotation.undoable
        self._annotation.undo()
        return f"Undid {what}"

    def _edit(self, change: Callable[[], str]) -> None:
        with errors_shown():
            ui.notify(change(), position="top", timeout=2000)
        self._refresh()

    def _refresh(self) -> None:
        annotation, aligning = self._annotation, self._mode.value == "Alignment"
        self._plane_tools.visible, self._alignment_tools.visible = not aligning, aligning
        self._undo.enabled = bool(annotation.undoable)
        self._size.value = round(annotation.sidecar.size, 3)
        with self._planes.clear():
            ui.label("Go to").classes("muted")
            for plane in {**STANDARD_PLANES, **annotation.sidecar.planes}:
                saved = plane in annotation.sidecar.planes
                chip = ui.chip(short_title(plane), icon="bookmark" if saved else None, removable=saved)
                chip.props("outline square").on_click(lambda plane=plane: self._go_to(plane))
                chip.on("remove", lambda plane=plane: self._edit(lambda: self._remove(plane)))
        self._draw()

    def _draw(self, answers: int | None = None) -> None:
        annotation, self._stale = self._annotation, True
        mm_per_pixel = _MM_PER_PIXEL * annotation.scan.size
        outline = skull_outline(self._size.value) if self._alignment_tools.visible and self._size.value else None
        picture = annotation.image(annotation.pose, _SHAPE, mm_per_pixel)
        self._image.show(picture, mm_per_pixel, outline_mm=outline, answers=answers)

    def _predict(self) -> None:
        if self._stale:
            annotation, self._stale = self._annotation, False
            prediction = annotation.predict(self._model)
            self._view.show(annotation.pose, size=annotation.sidecar.size, guess=prediction and prediction.pose)
            with self._comparison.clear():
                _compare(prediction)


def _compare(prediction: Prediction | None) -> None:
    if prediction is None:
        figure("The network sees", "no brain")
        return
    errors = prediction.errors
    figure("Centre", f"{errors.centre_mm:.1f} mm")
    figure("Rotation", f"{errors.geodesic_deg:.1f}°")
    figure("Offset", f"{errors.offset_mm:.1f} mm")
    figure("Tilt", f"{errors.tilt_deg:.1f}°")
