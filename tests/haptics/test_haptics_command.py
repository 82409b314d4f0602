import json
import sys
from functools import partialmethod

import numpy as np
import pytest
from serial.tools import list_ports, list_ports_common

from sonoguide.cli.main import main
from sonoguide.haptics import calibration
from sonoguide.haptics.session import HapticSession, Settings


@pytest.fixture(autouse=True)
def patient_and_private(monkeypatch, tmp_path):
    monkeypatch.setattr(Settings, "__init__", partialmethod(Settings.__init__, timeout_s=60))
    monkeypatch.setattr(calibration.platformdirs, "user_config_path", lambda name: tmp_path)


def test_list_shows_the_ports_or_a_way_on(monkeypatch, capsys):
    ports = []
    monkeypatch.setattr(list_ports, "comports", lambda: ports)
    assert main(["haptics", "list"]) == 0 and "--device simulated" in capsys.readouterr().out
    ports.append(list_ports_common.ListPortInfo("COM7", skip_link_detection=True))
    assert main(["haptics", "list", "--json"]) == 0
    assert [port["port"] for port in json.loads(capsys.readouterr().out)] == ["COM7"]


def test_check_holds_a_spring_where_the_handle_starts(wire, until, monkeypatch, capsys):
    line = wire()

    def frames_until_pulled(session, seconds, rate_hz):
        assert seconds == 7
        line.firmware.hand.steady_mm = tuple(np.add(line.firmware.hand.steady_mm, (0, 20, 0)))
        while line.firmware.force_n[1] > -0.002:
            yield session.servo.sleep(1 / rate_hz)
        yield

    monkeypatch.setattr(HapticSession, "frames", frames_until_pulled)
    assert main(["haptics", "check", "--device", "inverse3", "--port", line.port, "--seconds", "7", "--json"]) == 0
    report, forces = json.loads(capsys.readouterr().out), line.forces()
    assert not forces[[0, -1]].any() and not forces[:, [0, 2]].any() and forces[:, 1].max() == 0
    assert report["moved_mm"] == pytest.approx(20, abs=0.01)
    assert 0.002 <= report["largest_force_n"] <= -forces.min() + 1e-6 <= 1.001
    assert 0 < report["ticks"] < len(forces) and report["median_period_ms"] <= report["p99_period_ms"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_check_and_simulate_need_no_hardware(capsys):
    assert main(["haptics", "check", "--device", "simulated-pantograph", "--seconds", "0.05"]) == 0
    assert "jitter" in capsys.readouterr().out
    assert main(["haptics", "simulate", "--seconds", "0.01", "--json"]) == 0
    ports = json.loads(capsys.readouterr().out)
    assert ports["port"] != ports["handle_port"]


def test_calibrate_sends_no_force_and_does_not_replace_unasked(wire, until, monkeypatch, capsys):
    line = wire()
    places = iter([(0, 0, 0), (0, 40, 0), (-40, 0, 0)])

    def move_and_press_enter(prompt):
        line.firmware.hand.steady_mm = next(places)
        enough = len(line.sent) + 5 * 13
        until(lambda: len(line.sent) > enough)

    monkeypatch.setattr("builtins.input", move_and_press_enter)
    command = ["haptics", "calibrate", "--device", "inverse3", "--port", line.port]
    assert main(command) == 0 and not line.forces().any()
    saved = calibration.load_calibration(calibration.calibration_path("inverse3"))
    np.testing.assert_allclose(saved.device_from_desk, [[0, -1, 0], [1, 0, 0], [0, 0, 1]], atol=1e-6)
    assert main(command) == 1 and "--replace" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--device", "inverse3"], "--port"),
        (["--device", "omni", "--port", "absent"], "unknown device"),
        (["--device", "inverse3", "--port", "absent"], "cannot open absent"),
        (["--device", "simulated", "--port", "absent"], "its own ports"),
        (["--device", "simulated", "--max-force", "100"], "at most 10 N"),
    ],
)
def test_bad_options_get_one_line(options, cause, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert main(["haptics", "check", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
