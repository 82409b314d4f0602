"""Writing a data set, on any number of threads and processes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import islice, tee
from pathlib import Path
from typing import Any, NamedTuple

from PIL.Image import Image
from tqdm import tqdm

from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Pixels
from sonoguide.imaging.datasets import layout
from sonoguide.imaging.datasets.folder import DatasetFolder
from sonoguide.imaging.datasets.forms import Form, Packed, PngFiles, Shards
from sonoguide.imaging.datasets.labels import csv_header
from sonoguide.imaging.datasets.plan import Batch, Part, Plan
from sonoguide.imaging.datasets.reader import read_samples
from sonoguide.imaging.datasets.render import render
from sonoguide.imaging.datasets.settings import DatasetSettings
from sonoguide.imaging.source import BuiltInSource, ImageSource
from sonoguide.scans.scan import Scan
from sonoguide.scans.threads import thread_count

_SHEET_SLICES = 32


class Team(NamedTuple):
    """This process among those that write one set into a shared folder. Rank 0 starts and finishes it."""

    rank: int = 0
    size: int = 1
    wait_for_all: Callable[[], object] = lambda: None


ALONE = Team()


def write_dataset(
    out: StrPath,
    scans: Sequence[Scan],
    settings: DatasetSettings,
    *,
    val: Sequence[Scan] = (),
    test: Sequence[Scan] = (),
    source: ImageSource | None = None,
    workers: int | None = None,
    team: Team = ALONE,
    draw_sheet: Callable[[list[Pixels], list[str]], Image] | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Write or resume a data set in the folder `out`, and return its manifest.

    `val` and `test` hold those scans' fetuses out of `train`. `draw_sheet` makes the contact sheet from some images
    and their captions. The bytes do not depend on `workers` or `team`.
    """
    plan = Plan(settings, {"train": scans, "val": val, "test": test})
    folder = DatasetFolder(Path(out), plan.manifest())
    form = (Shards if settings.format == "shards" else PngFiles)(folder.work, settings)
    workers = 1 if source else workers or thread_count()  # another source may serve only one caller
    leads = team.rank == 0
    try:
        with folder.claimed(form.subfolders) if leads else nullcontext():
            team.wait_for_all()
            folder.check_plan()
            if not folder.is_assembled:
                total = sum(part.slices for part in _share(plan, team))
                with tqdm(total=total, unit=" slices", disable=None if progress and leads else True) as bar:
                    _write_parts(_share(plan, team), folder, form, source or BuiltInSource(), workers, bar)
            team.wait_for_all()
            if leads and not folder.is_assembled:
                folder.join_labels(csv_header(settings), plan.parts())
                if draw_sheet:
                    draw_sheet(*read_samples(folder.work, _sheet_rows(settings))).save(folder.work / layout.SHEET)
            if leads:
                folder.publish()
    except (OSError, SonoguideError) as error:
        cause = error if isinstance(error, OSError) else error.__cause__
        if not isinstance(cause, OSError):
            raise
        raise SonoguideError(
            f"cannot write the data set {out}: {cause.strerror or cause}; mend that, and the same command resumes it"
        ) from error
    return folder.manifest


def _share(plan: Plan, team: Team) -> Iterator[Part]:
    return islice(plan.parts(), team.rank, None, team.size)


def _write_parts(
    parts: Iterator[Part], folder: DatasetFolder, form: Form, source: ImageSource, workers: int, bar: tqdm
) -> None:
    def undone() -> Iterator[Part]:
        for part in parts:
            if folder.is_done(part, form.files(part)):
                bar.update(part.slices)
            else:
                yield part

    def pack(batch: Batch) -> Packed:
        return form.pack(batch, render(batch, form.settings, source))

    def packed_in_order(pool: ThreadPoolExecutor, parts: Iterator[Part]) -> Iterator[Packed]:
        # Executor.map would start every batch at once, and its memory would grow with the count.
        started = (pool.submit(pack, batch) for part in parts for batch in part.batches)
        ahead: deque[Future[Packed]] = deque(islice(started, 2 * workers))
        while ahead:
            packed = ahead.popleft().result()
            ahead.extend(islice(started, 1))
            bar.update(len(packed.rows))
            yield packed

    to_pack, to_store = tee(undone())
    with ThreadPoolExecutor(workers, "sonoguide-dataset") as pool:
        batches = packed_in_order(pool, to_pack)
        for part in to_store:
            folder.mark_done(part, form.store(part, islice(batches, len(part.batches))))


def _sheet_rows(settings: DatasetSettings) -> list[int]:
    """Rows spread over the whole set or, to show the motion, over its first sweeps."""
    span = min(settings.count, 4 * settings.sweep_frames) if settings.sampling == "sweeps" else settings.count
    return sorted({span * n // _SHEET_SLICES for n in range(_SHEET_SLICES)})
