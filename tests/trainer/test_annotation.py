import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sonoguide.files import SonoguideError
from sonoguide.geometry import move_from_vector, standard_plane, twin
from sonoguide.scans.scan import Scan
from sonoguide.trainer.annotation import Annotation
from sonoguide.trainer.case import Case
from sonoguide.trainer.levels import DIFFICULTIES
from sonoguide.trainer.library import Library

PHANTOM = "phantom:22:0"
MOVE = np.array([2, -1, 4, 6, -9, 3.0])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("scans"))


@pytest.fixture
def annotation(library):
    opened = Annotation(library.open_to_annotate(PHANTOM))
    before = opened.path.read_bytes()
    opened.move(MOVE)
    yield opened
    opened.path.write_bytes(before)


def assert_alike(a, b):
    assert a.std() > 10
    assert np.abs(a.astype(int) - b).max() <= 1


def test_a_saved_plane_is_a_target_here_and_for_other_commands(library, annotation):
    assert annotation.save(" Línea  media ") == "Línea media"
    assert annotation.save("TT") == "tt"
    assert library.planes(PHANTOM) == ["tv", "tt", "tc", "Línea media"]
    for scan in (library.open(PHANTOM), Scan.load(annotation.scan.path)):
        assert scan.plane("tt") == pytest.approx(standard_plane("tv") @ move_from_vector(MOVE))
        assert_alike(scan.slice(scan.plane("Línea media")), annotation.image(annotation.pose))
    assert library.open(PHANTOM).structures is not None


def test_undo_takes_back_each_edit_on_disk(annotation):
    states = []
    for edit in (lambda: annotation.save("a"), lambda: annotation.align(1.1), lambda: annotation.remove("a")):
        states.append(annotation.path.read_bytes())
        edit()
    assert len(set(states)) == 3
    while states:
        annotation.undo()
        assert annotation.path.read_bytes() == states.pop()
    assert annotation.undoable is None


def test_aligning_makes_the_picture_tv_and_leaves_planes_and_replays_on_their_anatomy(library, annotation):
    before = library.open(PHANTOM)
    case = Case.draw(before, "tv", DIFFICULTIES["easy"], np.random.default_rng(0))
    annotation.save("kept")
    kept = annotation.image(annotation.pose)
    annotation.move(MOVE)
    picture = annotation.image(annotation.pose)
    annotation.align(1.05)
    after = library.open(PHANTOM)
    assert after.size == 1.05
    assert_alike(after.slice(after.plane("tv")), picture)
    assert_alike(annotation.image(annotation.pose), picture)
    assert_alike(after.slice(after.plane("kept")), kept)
    assert_alike(*(scan.slice(case.in_scan(scan, case.start)) for scan in (before, after)))


def test_an_edit_made_elsewhere_is_never_overwritten(annotation):
    annotation.save("mine")
    Annotation(annotation.scan).save("theirs")
    for edit in (annotation.undo, lambda: annotation.save("more")):
        with pytest.raises(SonoguideError, match="changed elsewhere"):
            edit()
    assert list(json.loads(annotation.path.read_bytes())["planes"]) == ["mine", "theirs"]


@pytest.mark.parametrize("size", [None, 0, 30, float("nan")])
def test_an_impossible_size_is_refused(annotation, size):
    with pytest.raises(SonoguideError, match="size"):
        annotation.align(size)


def test_the_prediction_is_compared_by_its_nearer_twin(annotation):
    guess = annotation.pose @ move_from_vector([0, 0, 2, 3, 0, 0])
    model = SimpleNamespace(locate=lambda *_: SimpleNamespace(poses=twin(guess)[None], is_brain=[True]))
    prediction = annotation.predict(model)
    assert prediction.pose == pytest.approx(guess)
    assert prediction.errors == pytest.approx((2, 3, 2, 3))


def test_named_scans_come_first_and_each_is_listed_once(tmp_path, annotation):
    titles = Library(tmp_path, [str(annotation.scan.path), "phantom:20:3", "phantom"]).titles()
    assert list(titles.values())[:4] == [
        "phantom-22-0",
        "Phantom, 20 weeks, number 3",
        "Phantom, 22 weeks",
        "Phantom, 18 weeks",
    ]


def test_an_added_scan_keeps_its_planes_stays_in_the_folder_and_replaces_nothing(tmp_path, annotation):
    annotation.save("mine")
    library = Library(tmp_path)
    names = [library.add(annotation.path.parent, "../Case: 1", model=None)[0] for _ in range(2)]
    assert [library.titles()[name] for name in names] == ["-Case- 1", "-Case- 1 2"]
    assert {Path(name).parent for name in names} == {tmp_path}
    added = library.open(names[1])
    assert_alike(added.slice(added.plane("mine")), annotation.image(annotation.pose))


def test_a_file_that_is_no_scan_adds_nothing(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(SonoguideError, match=r"notes\.txt"):
        Library(tmp_path / "scans").add(tmp_path, "", model=None)
    assert not (tmp_path / "scans").exists()
