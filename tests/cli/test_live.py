import json
import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest
from pyigtl import ImageMessage

from benchmarks.scanner import Screen, igtl_server
from sonoguide.cli.main import main
from sonoguide.geometry import move_from_vector, standard_plane, vector_from_move
from sonoguide.guidance.readers.files import read_frames
from sonoguide.imaging.effects import Beam

HEAD_TO_THE_RIGHT = standard_plane("tv") @ move_from_vector([-18, 0, 0, 0, 0, 0])


def test_it_follows_an_igtl_server_through_a_restart_and_records_only_when_asked(tmp_path, real_scan):
    screen, matrix = Screen(real_scan), np.diag([0.24, 0.24, 1, 1])

    def answer(server, picture):
        server.send_message(ImageMessage(picture[None], matrix, device_name="Image"), wait=False)
        return json.loads(live.stdout.readline())

    with igtl_server() as server:
        command = [sys.executable, "-m", "sonoguide", "live", server.url, "--json", "--record", "asked.avi"]
        command += ["--policy", "proportional"]
        live = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
        watchdog = threading.Timer(240, live.kill)
        watchdog.start()
        try:
            seen = answer(server, screen.show(HEAD_TO_THE_RIGHT, Beam()))
            dark = answer(server, np.zeros((600, 800), np.uint8))
            server.stop()
            next(line for line in live.stderr if "trying again" in line)
            with igtl_server(server.server_address[1]) as restarted:
                again = answer(restarted, screen.show(HEAD_TO_THE_RIGHT, Beam()))
        finally:
            live.terminate()
            rest, complaints = live.communicate()
            watchdog.cancel()

    assert (seen["is_brain"], seen["arrived"], seen["tracked"]) == (True, False, False)
    assert seen["mm_per_pixel"] == pytest.approx(0.24)
    assert vector_from_move(np.array(seen["move"]))[0] > 3
    assert (dark["is_brain"], dark["move"], dark["arrived"]) == (False, None, False)
    assert (again["frame"], again["is_brain"]) == (2, True)
    assert rest == "" and "Traceback" not in complaints
    assert [path.name for path in tmp_path.iterdir()] == ["asked.avi"]
    assert next(read_frames(tmp_path / "asked.avi")).pixels.shape == (600, 800)


def test_a_clip_that_freezes_ends_without_advice_and_leaves_no_files(capsys, monkeypatch, tmp_path, real_scan):
    picture = Screen(real_scan).show(HEAD_TO_THE_RIGHT, Beam())
    video = cv2.VideoWriter(str(tmp_path / "frozen.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (800, 600))
    for _ in range(30):
        video.write(picture[..., ::-1].copy())
    video.release()
    monkeypatch.chdir(tmp_path)
    assert main(["live", "frozen.mp4", "--json", "--crop", "70,50,660,500"]) == 0
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert records[0]["move"] is not None
    assert (records[-1]["frame"], records[-1]["state"], records[-1]["move"]) == (29, "frozen", None)
    assert [path.name for path in tmp_path.iterdir()] == ["frozen.mp4"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--crop", "0,0,900,600"], "overruns the picture"),
        (["--record", "a.txt"], "must end in"),
        (["--record", "a.avi"], "exists"),
    ],
)
def test_bad_options_are_explained(capsys, monkeypatch, tmp_path, options, cause):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("a.png", np.zeros((60, 80), np.uint8))
    (tmp_path / "a.avi").write_text("mine")
    assert main(["live", "a.png", "--json", *options]) == 1
    assert cause in capsys.readouterr().err
    assert (tmp_path / "a.avi").read_text() == "mine"
