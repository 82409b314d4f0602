"""The trainer's pages and downloads, put together."""

from fastapi.responses import HTMLResponse, Response
from nicegui import app, ui

from sonoguide.trainer import reports
from sonoguide.trainer.pages.annotate import annotate_page
from sonoguide.trainer.pages.practise import practise_page
from sonoguide.trainer.pages.progress import progress_page
from sonoguide.trainer.pages.replay import replay_page
from sonoguide.trainer.pages.site import Site

_PRIVATE = {"Cache-Control": "no-store"}


def add_pages(site: Site) -> None:
    """Declare them, for `server.serve`."""

    @ui.page("/")
    async def practise() -> None:
        await practise_page(site)

    @ui.page("/progress")
    async def progress() -> None:
        await progress_page(site)

    @ui.page("/replay/{attempt}")
    async def replay(attempt: int) -> None:
        await replay_page(site, attempt)

    @ui.page("/annotate")
    async def annotate() -> None:
        await annotate_page(site)

    @app.get("/attempts.csv")
    async def attempts_csv(learner: str | None = None) -> Response:
        headers = _PRIVATE | {"Content-Disposition": "attachment"}
        return Response(reports.as_csv(site.records.attempts(learner)), media_type="text/csv", headers=headers)

    @app.get("/report")
    async def report(learner: str | None = None) -> Response:
        return HTMLResponse(reports.printable_report(site.records.attempts(learner), learner), headers=_PRIVATE)
