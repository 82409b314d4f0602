"""Attempts in SQLite, each written as it happens."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from sonoguide.files import SonoguideError
from sonoguide.trainer.levels import LEVELS
from sonoguide.trainer.names import tidy_name
from sonoguide.trainer.scoring import Score

VERSION = 1


@dataclass(frozen=True)
class Task:
    """Who is to find what."""

    learner: str
    scan: str
    scan_title: str
    plane: str
    level: str
    difficulty: str


@dataclass
class Effort:
    """What an attempt has taken so far."""

    hints: int = 0
    seconds: float = 0.0
    path_mm: float = 0.0  # of the probe's face
    turned_deg: float = 0.0


@dataclass(frozen=True)
class Attempt:
    id: int
    started_at: datetime
    task: Task
    effort: Effort
    score: Score | None  # None if no picture was handed in

    @property
    def guided(self) -> bool:
        """Whether the guide had any part in it."""
        return LEVELS[self.task.level].arrows or self.effort.hints > 0


class Records:
    """Every write is committed at once, so a killed server loses nothing that it had recorded. For one thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(path)
            self._db.row_factory = sqlite3.Row
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise SonoguideError(f"{path} is version {version}; upgrade sonoguide, which reads version {VERSION}")
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
            )
            if version == 0:
                self._db.executescript(Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))

    def close(self) -> None:
        self._db.close()

    def begin(self, task: Task, setting: dict[str, Any]) -> int:
        """The new attempt's number. A name that differs from a known learner's only in case is that learner's."""
        learner = tidy_name(task.learner, "your name")
        row = asdict(task) | {
            "learner": next((known for known in self.learners() if known.casefold() == learner.casefold()), learner),
            "started_at": datetime.now().astimezone().isoformat(timespec="seconds"),
            "setting": json.dumps(setting),
        }
        insert = f"INSERT INTO attempts ({', '.join(row)}) VALUES (:{', :'.join(row)}) RETURNING id"
        with self._explained(), self._db:
            return self._db.execute(insert, row).fetchall()[0][0]

    def add(self, attempt: int, effort: Effort, sample: dict[str, Any], score: Score | None = None) -> None:
        """One more moment of an attempt; with `score`, its last."""
        row = asdict(effort) | (asdict(score) if score else {})
        update = f"UPDATE attempts SET {', '.join(f'{name} = :{name}' for name in row)} WHERE id = :id"
        with self._explained(), self._db:
            if not self._db.execute(update, row | {"id": attempt}).rowcount:
                raise SonoguideError("this attempt has been deleted; start a new one")
            self._db.execute("INSERT INTO samples VALUES (?, ?, ?)", (attempt, effort.seconds, json.dumps(sample)))

    def delete(self, attempt: int) -> None:
        with self._explained(), self._db:
            self._db.execute("DELETE FROM attempts WHERE id = ?", (attempt,))

    def learners(self) -> list[str]:
        return sorted((row[0] for row in self._read("SELECT DISTINCT learner FROM attempts")), key=str.casefold)

    def attempts(self, learner: str | None = None) -> list[Attempt]:
        """One learner's or everyone's, oldest first."""
        rows = self._read("SELECT * FROM attempts WHERE ? IS NULL OR learner = ? ORDER BY id", learner, learner)
        return [_attempt(row) for row in rows]

    def attempt(self, attempt: int) -> tuple[Attempt, dict[str, Any], list[tuple[float, dict[str, Any]]]]:
        """An attempt with its setting and its samples, each with its time."""
        rows = self._read("SELECT * FROM attempts WHERE id = ?", attempt) if attempt.bit_length() < 64 else []
        if not rows:
            raise SonoguideError(f"there is no attempt {attempt}")
        samples = self._read("SELECT seconds, sample FROM samples WHERE attempt = ? ORDER BY rowid", attempt)
        return _attempt(rows[0]), json.loads(rows[0]["setting"]), [(at, json.loads(text)) for at, text in samples]

    def _read(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._explained():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise SonoguideError(
                f"cannot use the records in {self.path} ({error}); mend that, or choose another folder with --data"
            ) from error


def _attempt(row: sqlite3.Row) -> Attempt:
    def part(kind: Any, **given: object) -> Any:
        return kind(**{field.name: row[field.name] for field in fields(kind)} | given)

    score = None if row["points"] is None else part(Score, passed=bool(row["passed"]))
    return Attempt(row["id"], datetime.fromisoformat(row["started_at"]), part(Task), part(Effort), score)
