"""The dialog in which a teacher adds a scan of their own."""

import asyncio
import tempfile
from collections.abc import Callable
from pathlib import Path

from nicegui import ui
from nicegui.events import MultiUploadEventArguments

from sonoguide.files import SonoguideError
from sonoguide.trainer.names import MAX_NAME_LENGTH
from sonoguide.trainer.pages.site import Site
from sonoguide.trainer.parts.theme import button

_MAX_FILES = 1000
_MAX_BYTES = 2 << 30


def add_scan_dialog(site: Site, on_added: Callable[[str], object]) -> ui.dialog:
    """`on_added` gets the new scan's name."""

    async def add(uploaded: MultiUploadEventArguments) -> None:
        status.text = "Finding the head…"
        with tempfile.TemporaryDirectory() as folder:
            try:
                for file in uploaded.files:
                    await file.save(Path(folder) / Path(file.name).name)
                name, warnings = await asyncio.to_thread(site.library.add, Path(folder), title.value, site.model)
            except (SonoguideError, OSError) as error:
                status.text = "Not added: " + str(error).replace(folder, "…")
                return
            finally:
                upload.reset()
        status.text = ""
        dialog.close()
        for warning in warnings:
            ui.notify(f"Check this scan: {warning}", type="warning", multi_line=True, timeout=0, close_button=True)
        on_added(name)

    def refuse() -> None:
        status.text = f"Choose at most {_MAX_FILES} files and {_MAX_BYTES >> 30} GB, or use `sonoguide import`."

    with ui.dialog() as dialog, ui.card():
        ui.label("Add a 3D scan of a fetal head").classes("title")
        ui.label(
            "NIfTI, NRRD, MetaImage or DICOM; for a series, choose all its files. "
            "A copy is aligned and kept on this computer, without the patient's details."
        ).classes("muted")
        title = ui.input("Name for the scan").props(f"outlined dense maxlength={MAX_NAME_LENGTH}").classes("full-width")
        upload = ui.upload(
            label="Press + or drop the files here",
            multiple=True,
            auto_upload=True,
            max_files=_MAX_FILES,
            max_total_size=_MAX_BYTES,
            on_multi_upload=add,
            on_rejected=refuse,
        )
        upload.props("flat bordered text-color=dark").classes("full-width")
        status = ui.label().classes("warn")
        button("Close", dialog.close)
    return dialog
