"""The learning curve, guided against unguided attempts, and the list of attempts."""

from urllib.parse import urlencode

from nicegui import app, ui

from sonoguide.trainer import reports
from sonoguide.trainer.pages.site import Site, site_frame
from sonoguide.trainer.parts.image_view import still
from sonoguide.trainer.parts.theme import button, card, errors_shown
from sonoguide.trainer.records import Attempt, Records

_EVERYONE = ""
_ROW_BUTTONS = """
<q-td :props="props">
  <q-btn flat dense no-caps color="primary" icon="play_circle" label="Replay" :href="'/replay/' + props.row.id" />
  <q-btn flat dense color="grey" icon="delete" aria-label="Delete" @click="$parent.$emit('remove', props.row.id)" />
</q-td>
"""


async def progress_page(site: Site) -> None:
    with site_frame("Progress"), ui.element().classes("sheet"):
        await ui.context.client.connected()
        learners = site.records.learners()
        latest = app.storage.tab.get("choices", {}).get("learner")
        with ui.element().classes("line"):
            options = {_EVERYONE: "All learners"} | {name: name for name in learners}
            learner = ui.select(options, label="Learner", value=latest if latest in learners else _EVERYONE)
            learner.props("outlined dense").classes("grow")
            export = button("Export CSV", icon="download")
            report = button("Printable report", icon="print").props("target=_blank")
        body = ui.element().classes("sheet")

    def show() -> None:
        query = f"?{urlencode({'learner': learner.value})}" if learner.value else ""
        export.props["href"], report.props["href"] = f"/attempts.csv{query}", f"/report{query}"
        with body.clear(), errors_shown():
            if attempts := site.records.attempts(learner.value or None):
                _show_summary(attempts)
                _list(attempts).on("remove", lambda event: remove(event.args))
            else:
                with card():
                    ui.label("No attempts yet. They appear here as soon as someone practises.")

    async def remove(attempt: int) -> None:
        if await _delete_if_sure(site.records, attempt):
            show()

    learner.on_value_change(show)
    show()


def _show_summary(attempts: list[Attempt]) -> None:
    with card("Learning curve"):
        curve = reports.learning_curve(attempts, "#97a6b8")
        still(curve, "Score and time against the number of the attempt", "svg+xml").classes("chart")
    with card("Guided and unguided"):
        _table(reports.comparison(attempts))
        ui.label("Medians of scored attempts. Unguided means no arrows and no hint.").classes("muted")


def _list(attempts: list[Attempt]) -> ui.table:
    with card("Attempts"):
        table = _table([reports.attempt_row(attempt) for attempt in reversed(attempts)], pagination=10)
        for row, attempt in zip(table.rows, reversed(attempts), strict=True):
            row["id"] = attempt.id
        table.columns.append({"name": "id", "label": "", "field": "id"})
        table.add_slot("body-cell-id", _ROW_BUTTONS)
    return table


def _table(rows: list[reports.Row], pagination: int | None = None) -> ui.table:
    columns = [{"name": heading, "label": heading, "field": heading, "align": "left"} for heading in rows[0]]
    numbered = [row | {"id": number} for number, row in enumerate(rows)]
    return ui.table(rows=numbered, columns=columns, pagination=pagination).props("flat dense")


async def _delete_if_sure(records: Records, attempt: int) -> bool:
    with ui.dialog() as dialog, ui.card():
        ui.label("Delete this attempt? It cannot be brought back.")
        with ui.element().classes("line"):
            button("Keep it", dialog.close, main=True)
            button("Delete it", lambda: dialog.submit(True))
    sure = bool(await dialog)
    if sure:
        with errors_shown():
            records.delete(attempt)
    return sure
