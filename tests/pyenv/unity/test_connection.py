"""Starting, stopping and failing. No failure may hang, or leave a player running. The tests read Linux's /proc."""

import os
import pickle
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import sonoguide as sg
from sonoguide.pyenv.unity import UnitySource, messages

SCAN = sg.Scan(np.full((4, 4, 4), 200, np.uint8), np.eye(4))


def works(source):
    return source.slice(SCAN, np.eye(4), 1).item() == 200


def soon(condition):
    return any(condition() or time.sleep(0.1) for _ in range(300))


def ends(pid):
    """Whether the process is gone soon. One that only waits to be reaped counts as gone."""

    def is_gone():
        try:
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True

    return soon(is_gone)


def pid_of(script):
    return int(Path(f"{script}.pid").read_text())


def listening_addresses(port):
    """From Linux's tables, where 127.0.0.1 is 0100007F."""
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")}


@contextmanager
def editor(player, port):
    """Stands for the editor: a player that Python did not start, and that calls once Python listens."""
    command = shlex.join([str(player), "--mlagents-port", str(port)])
    process = subprocess.Popen(f"until {command}; do sleep 0.2; done", shell=True, start_new_session=True)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_the_server_listens_on_loopback_alone(source):
    addresses = listening_addresses(source.port)
    assert addresses and addresses <= {"0100007F", "0000000000000000FFFF00000100007F"}


def test_another_version_of_mlagents_is_refused_before_it_can_start_its_own_server(player, monkeypatch):
    monkeypatch.setattr("mlagents_envs.__version__", "0.28.0")
    with pytest.raises(sg.SonoguideError, match=r"needs mlagents-envs 1\.1\.0, not 0\.28\.0"):
        UnitySource(player)


def test_without_mlagents_the_error_says_how_to_get_it(player, monkeypatch):
    monkeypatch.delitem(sys.modules, "sonoguide.pyenv.unity.link", raising=False)
    monkeypatch.setitem(sys.modules, "mlagents_envs", None)
    with pytest.raises(sg.SonoguideError, match="make unity"):
        UnitySource(player)


def test_closing_ends_the_player_in_good_order_and_frees_the_port(player, script, free_port):
    wrapper = script(f'{shlex.quote(str(player))} "$@"; echo $? > "$0.status"', "my [games].app.x86/player.x86_64")
    with UnitySource(wrapper, port=free_port, timeout_s=60) as source:
        assert works(source)
    source.close()
    assert ends(source.pid) and not listening_addresses(free_port)
    assert Path(f"{wrapper}.status").read_text() == "0\n"
    with pytest.raises(sg.SonoguideError, match="closed"):
        works(source)


def test_a_running_editor_serves_and_leaves_play_at_the_end(player, free_port, capsys):
    with editor(player, free_port) as process:
        with UnitySource("editor", port=free_port) as source:
            assert works(source) and source.pid is None
        assert process.wait(30) == 0
    assert "press Play" in capsys.readouterr().err


def test_a_killed_editor(player, free_port):
    with editor(player, free_port) as process, UnitySource("editor", port=free_port) as source:
        os.killpg(process.pid, signal.SIGKILL)
        assert soon(lambda: not source._link.server._calls.empty())  # if it is asked first, it counts as silent
        with pytest.raises(sg.SonoguideError, match="editor broke the connection"):
            works(source)


def test_an_editor_that_never_plays(free_port):
    with pytest.raises(sg.SonoguideError, match=f"editor did not call port {free_port} within 0.3 s"):
        UnitySource("editor", port=free_port, timeout_s=0.3)
    assert not listening_addresses(free_port)


def test_a_second_player_is_turned_away(source, player):
    second = subprocess.run([player, "--mlagents-port", str(source.port)], capture_output=True, text=True, timeout=60)
    assert second.returncode == 1 and "no sonoguide command is waiting" in second.stderr
    assert works(source)


def test_a_port_in_use(player):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(sg.SonoguideError, match="cannot listen"):
        UnitySource(player, port=other.getsockname()[1])


def test_a_missing_player(tmp_path):
    (tmp_path / "notes.txt").touch()
    for name, complaint in [("absent", "does not exist"), (".", "is a folder"), ("notes.txt", "cannot start")]:
        with pytest.raises(sg.SonoguideError, match=complaint):
            UnitySource(tmp_path / name)


def test_a_player_that_crashes_is_quoted_without_waiting_for_the_timeout(script):
    with pytest.raises(sg.SonoguideError, match='exited with status 127 and said "no UnityPlayer library"'):
        UnitySource(script("echo no UnityPlayer library >&2; exit 127"), timeout_s=600)


def test_a_player_that_never_calls_is_killed_with_its_children(script):
    silent = script('sleep 600 & echo $! > "$0.pid"; wait')
    with pytest.raises(sg.SonoguideError, match=r"did not call port \d+ within 1 s"):
        UnitySource(silent, timeout_s=1)
    assert ends(pid_of(silent))


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("old-ml-agents", "does not fit: The communication API version is not compatible.*0.15.0"),
        ("newer-messages", f"speaks version {messages.VERSION + 1}, not {messages.VERSION}"),
        ("another-game", "is not sonoguide's simulator"),
    ],
)
def test_a_player_of_the_wrong_version(impostor, fault, complaint):
    wrong = impostor(fault)
    with pytest.raises(sg.SonoguideError, match=complaint):
        UnitySource(wrong, timeout_s=60)
    assert ends(pid_of(wrong))


@pytest.mark.parametrize(("blow", "complaint"), [("SIGKILL", "killed by signal 9"), ("SIGSTOP", "silent for 1 s")])
def test_a_player_that_dies_or_freezes_later(player, blow, complaint):
    source = UnitySource(player, timeout_s=60)
    assert works(source)
    source._link.server.timeout_s = 1
    os.kill(source.pid, signal.Signals[blow])
    for _ in range(2):
        with pytest.raises(sg.SonoguideError, match=complaint):
            works(source)
    assert ends(source.pid)


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (b"\x63", "unknown"),
        (messages.edit(77, np.eye(4)), "never sent"),
        (messages.slices(0, np.eye(4)[None], 0, 1, 1), "cannot have"),
    ],
)
def test_the_players_own_failure_comes_back(player, message, complaint):
    with UnitySource(player, timeout_s=60) as source, pytest.raises(sg.SonoguideError, match=f"failed: .*{complaint}"):
        works(source)
        source._exchange([message])


def test_after_an_interruption_a_late_reply_is_never_taken_for_the_next(player, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with UnitySource(player, timeout_s=60) as source:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(source._link.server, "_next_call", interrupt)
            works(source)
        with pytest.raises(sg.SonoguideError, match="interrupted"):
            works(source)


@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("os.kill(os.getpid(), 9)", -9)])
def test_the_player_does_not_outlive_a_python_that_never_closed_it(player, ending, status):
    program = (
        "import os, sys; from sonoguide.pyenv.unity import UnitySource; "
        f"source = UnitySource(sys.argv[1], timeout_s=60); print(source.pid, flush=True); {ending}"
    )
    python = subprocess.run([sys.executable, "-c", program, player], capture_output=True, text=True, timeout=120)
    assert (python.returncode, python.stderr) == (status, "")
    assert ends(int(python.stdout))


def test_other_processes_are_refused_and_leave_the_player_alone(source, player, monkeypatch):
    with UnitySource(player, timeout_s=60) as inherited, monkeypatch.context() as forked:
        forked.setattr(os, "getpid", lambda: -1)
        with pytest.raises(sg.SonoguideError, match="one in each worker"):
            works(inherited)
        inherited._link.close()
        forked.undo()
        assert works(inherited)
    with pytest.raises(sg.SonoguideError, match="one in each worker"):
        pickle.dumps(source)
