"""The real servo process on pseudo-terminals. Every wait is for an event, so a loaded machine only slows them."""

import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from sonoguide.haptics.driver import DeviceFault
from sonoguide.haptics.session import HapticSession, Settings
from sonoguide.haptics.simulated.terminal import SimulatedDevice

PATIENT = Settings(timeout_s=60)

PARENT = """
import sys
from sonoguide.haptics.session import HapticSession, Settings
with HapticSession.open("inverse3", sys.argv[1], settings=Settings(timeout_s=60)) as session:
    far = session.sample()._replace(position_mm=(0.0, 0.0, 0.0))
    for _ in session.frames(600, 100):
        session.hold(far)
"""


@pytest.fixture
def pull(until, advise, request):
    """Guide until a force is on the wire, and for a random while longer."""
    moment = random.Random(request.node.name)

    def run(session, line):
        until(lambda: any(line.firmware.force_n), lambda: session.send(advise(5)))
        for _ in session.frames(moment.uniform(0, 0.05), 100):
            session.send(advise(5))

    return run


def fault_of(session, until):
    with pytest.raises(DeviceFault) as raised:
        until(lambda: False, session.read)
    return str(raised.value)


def assert_began_and_ended_at_zero(line):
    forces = line.forces()
    assert line.sent[0] == 0x0A
    assert not forces[0].any() and forces.any() and not forces[-1].any()


def test_force_stops_when_advice_does_and_on_closing(wire, pull, until):
    line = wire()
    with HapticSession.open("inverse3", line.port, settings=PATIENT) as session:
        pull(session, line)
        until(lambda: not any(line.firmware.force_n))
        pull(session, line)
        assert 0 < session.report().largest_force_n <= 1
    assert session.servo.child.process.returncode == 0
    assert_began_and_ended_at_zero(line)


@pytest.mark.parametrize(("name", "cause"), [("SIGINT", "SIGINT"), ("SIGTERM", "SIGTERM"), ("SIGKILL", "killed")])
def test_a_signal_to_the_servo_stops_the_force(wire, pull, until, name, cause):
    line = wire()
    with HapticSession.open("inverse3", line.port, settings=PATIENT) as session:
        pull(session, line)
        session.servo.child.process.send_signal(getattr(signal, name))
        assert cause in fault_of(session, until)
    assert_began_and_ended_at_zero(line)


def test_a_frozen_servo_is_killed_and_its_force_withdrawn(wire, pull):
    line = wire()
    with HapticSession.open("inverse3", line.port, settings=PATIENT) as session:
        pull(session, line)
        child = session.servo.child
        child.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, child.process.pid, os.WSTOPPED)
        with pytest.raises(DeviceFault, match="froze"):
            child.call("sample", timeout_s=0.05)
    assert_began_and_ended_at_zero(line)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_the_parents_death_stops_the_force_and_the_servo(wire, until, name):
    line = wire()
    command = [sys.executable, "-c", "import signal; signal.signal(2, signal.default_int_handler)" + PARENT, line.port]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as parent:
        try:
            until(lambda: any(line.firmware.force_n) or parent.poll() is not None)
            time.sleep(random.Random(name).uniform(0, 0.05))
        finally:
            os.killpg(parent.pid, getattr(signal, name))
        parent.communicate(timeout=120)  # the servo shares this pipe, so it has ended too
    assert_began_and_ended_at_zero(line)


def test_a_garbled_reply_stops_the_force_for_good(wire, pull, until):
    line = wire()
    with HapticSession.open("inverse3", line.port, settings=PATIENT) as session:
        pull(session, line)
        line.tamper = lambda reply: b"\xff" * len(reply)
        assert "garbled" in fault_of(session, until)
        assert_began_and_ended_at_zero(line)
        assert "garbled" in fault_of(session, until)


def test_a_pulled_cable_is_named_and_a_restart_finds_the_device_again(wire, pull, until, tmp_path):
    first, second, name = wire(), wire(), tmp_path / "tty"
    name.symlink_to(first.port)
    with HapticSession.open("inverse3", str(name), settings=PATIENT) as session:
        pull(session, first)
        first.unplug()
        assert "connection was lost" in fault_of(session, until)
        name.unlink()
        name.symlink_to(second.port)
        assert "connection was lost" in fault_of(session, until) and not second.sent
        session.restart()
        pull(session, second)
    assert_began_and_ended_at_zero(second)


def test_losing_the_handle_stops_the_force(wire, pull, until):
    line, handle = wire(), wire("handle")
    with HapticSession.open("inverse3", line.port, handle.port, PATIENT) as session:
        pull(session, line)
        handle.unplug()
        assert "connection was lost" in fault_of(session, until)
    assert_began_and_ended_at_zero(line)


def test_a_silent_port_is_sent_nothing_but_the_wake_up(wire):
    line = wire()
    line.tamper = lambda reply: b""
    with pytest.raises(DeviceFault, match=r"cannot start Inverse3 on .*nothing answered"):
        HapticSession.open("inverse3", line.port, settings=Settings(timeout_s=0.05))
    assert line.finish() == b"\x0a"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_simulated_hand_is_led_turns_its_wrist_and_clutches(until, advise):
    moved = np.zeros(6)
    with (
        SimulatedDevice() as device,
        HapticSession.open("inverse3", device.port, device.handle_port, PATIENT) as session,
    ):

        def frame():
            moved[:] += session.read().at_face
            session.send(advise(5))

        until(lambda: moved[0] > 2, frame)
        device.watch((0, 30, 0))
        until(lambda: moved[5] > 8, frame)
        device.press_button(True)
        until(lambda: session.read().clutched)
        with pytest.raises(DeviceFault, match="cannot open"):
            HapticSession.open("inverse3", device.port)
