import json
from pathlib import Path

import pytest
from PIL import Image

from sonoguide.cli.main import main


def test_the_demo_finds_the_plane_and_keeps_an_earlier_gif(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("sonoguide-demo.gif").write_text("mine")
    assert main(["demo", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["success"] and report["end"]["tilt_deg"] < report["start"]["tilt_deg"]
    assert report["gif"] == "sonoguide-demo-2.gif" and Path("sonoguide-demo.gif").read_text() == "mine"
    with Image.open(report["gif"]) as gif:
        assert gif.n_frames > report["steps"] > 0


def test_a_guide_that_fails_is_reported_as_failing(tmp_path, capsys):
    out = tmp_path / "new folder" / "still.GIF"
    assert main(["demo", "--plane", "tc", "--seed", "1", "--policy", "still", "--out", str(out)]) == 0
    said = capsys.readouterr().out
    assert "Arrived" not in said and str(out) in said and out.exists()


@pytest.mark.parametrize(("name", "cause"), [("taken.gif", "already exists"), ("film.mp4", "must end in .gif")])
def test_a_bad_destination_gets_one_line(tmp_path, capsys, name, cause):
    (tmp_path / "taken.gif").write_text("mine")
    assert main(["demo", "--out", str(tmp_path / name)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
