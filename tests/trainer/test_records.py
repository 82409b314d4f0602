import csv
import io
import sqlite3
from contextlib import closing

import pytest

from sonoguide.files import SonoguideError
from sonoguide.trainer import reports
from sonoguide.trainer.records import Effort, Records, Task
from sonoguide.trainer.scoring import Score


def attempt(records, learner="Ada", level="full", points=80, seconds=30.0, hints=0, plane="tv"):
    number = records.begin(Task(learner, "phantom:22:0", "Phantom", plane, level, "easy"), {"face_mm": 50})
    score = None if points is None else Score(1.0, 2.0, 3.0, 4.0, points >= 70, points)
    records.add(number, Effort(hints, seconds, 100.0, 20.0), {"gain_db": 1}, score)
    return number


def exported(records):
    return list(csv.DictReader(io.StringIO(reports.as_csv(records.attempts()).decode("utf-8-sig"))))


def test_an_attempt_is_on_disk_before_it_ends(records):
    number = attempt(records, points=None)
    with closing(Records(records.path)) as other:
        found, setting, samples = other.attempt(number)
    assert (found.score, found.effort.path_mm) == (None, 100)
    assert (setting, samples) == ({"face_mm": 50}, [(30, {"gain_db": 1})])


def test_a_learner_is_one_person_however_the_name_is_typed(records):
    for name in ("Zoë Li", "  zoe\u0308   LI ", "Bo"):
        attempt(records, name)
    assert records.learners() == ["Bo", "Zoë Li"]
    assert len(records.attempts("Zoë Li")) == 2


@pytest.mark.parametrize("name", ["", "  ", "a" * 81, "a\x00b"])
def test_a_name_is_needed(records, name):
    with pytest.raises(SonoguideError, match="your name"):
        attempt(records, name)


def test_a_deleted_attempt_is_gone_and_its_number_is_not_reused(records):
    number = attempt(records)
    records.delete(number)
    assert attempt(records) != number
    with pytest.raises(SonoguideError, match="no attempt"):
        records.attempt(number)
    with pytest.raises(SonoguideError, match="deleted"):
        records.add(number, Effort(), {})


def test_records_of_a_later_release_or_damaged_ones_are_refused_and_left_alone(tmp_path):
    later, damaged = tmp_path / "later.sqlite", tmp_path / "damaged.sqlite"
    with closing(sqlite3.connect(later)) as database:
        database.execute("PRAGMA user_version = 2")
    damaged.write_bytes(b"not a database" * 100)
    for path, words in ((later, "upgrade sonoguide"), (damaged, "not a database")):
        before = path.read_bytes()
        with pytest.raises(SonoguideError, match=words):
            Records(path)
        assert path.read_bytes() == before


def test_asking_for_a_hint_makes_an_attempt_guided(records):
    for level, hints, points in (
        ("full", 0, 90),
        ("hints", 2, 80),
        ("hints", 0, 40),
        ("exam", 0, 70),
        ("exam", 0, None),
    ):
        attempt(records, level=level, hints=hints, points=points)
    guided, unguided = reports.comparison(records.attempts())
    assert [guided[key] for key in ("Scored", "Unfinished", "Passed", "Score")] == ["2", "0", "100%", "85"]
    assert [unguided[key] for key in ("Scored", "Unfinished", "Passed", "Score")] == ["2", "1", "50%", "55"]


def test_the_curve_counts_each_learners_own_attempts(records):
    for learner, level, points in (("A", "full", 40), ("B", "full", 60), ("A", "exam", None), ("A", "exam", 90)):
        attempt(records, learner, level, points)
    assert reports.curve_points(records.attempts(), guided=True) == {1: (50, 30)}
    assert reports.curve_points(records.attempts(), guided=False) == {2: (90, 30)}


def test_the_csv_holds_every_attempt(records):
    attempt(records, 'Ng, "Zoë" 李')
    attempt(records, level="exam", points=None)
    first, second = exported(records)
    assert [first[key] for key in ("learner", "guided", "passed", "tilt_deg")] == ['Ng, "Zoë" 李', "1", "1", "2.0"]
    assert [second[key] for key in ("guided", "passed", "seconds")] == ["0", "", "30.0"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "007", "＝1"])
def test_names_stay_text_in_a_spreadsheet(records, name):
    attempt(records, name, plane=f"a;{name}")
    (row,) = exported(records)
    assert (row["learner"], row["plane"]) == (f"'{name}", f"a;'{name}")


def test_names_stay_text_in_the_report(records):
    attempt(records, "<b>{{ 7*7 }}</b>", plane="<i>$x$")
    page = reports.printable_report(records.attempts(), "<b>{{ 7*7 }}</b>")
    assert "&lt;b&gt;{{ 7*7 }}" in page
    assert "<b>" not in page and "<i>" not in page
