"""These tests run the headless player through the real mlagents-envs: `make test-unity`."""

import shlex
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from sonoguide.pyenv.unity import UnitySource

PLAYER = Path(__file__).resolve().parents[3] / "unity_project/Builds/headless/sonoguide-player"

collect_ignore_glob = [] if find_spec("mlagents_envs") else ["test_*.py"]


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore::DeprecationWarning:mlagents_envs")


@pytest.fixture(scope="session")
def player():
    assert PLAYER.exists(), "build the headless player with `make unity`"
    return PLAYER


@pytest.fixture(scope="session")
def source(player):
    with UnitySource(player, timeout_s=60) as source:
        yield source


@pytest.fixture(autouse=True, scope="session")
def _stock_server_cannot_start():
    """It would listen on every interface, so a broken hook must fail before it does."""
    from mlagents_envs.rpc_communicator import RpcCommunicator

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RpcCommunicator, "create_server", lambda _: pytest.fail("ML-Agents' own server was asked for"))
        yield


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def script(tmp_path):
    """Makes an executable from shell commands."""

    def make(commands, name="player"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{commands}\n")
        path.chmod(0o755)
        return path

    return make


@pytest.fixture
def impostor(script):
    """Makes a player with one of the faults that impostor.py knows."""
    command = shlex.join([sys.executable, str(Path(__file__).with_name("impostor.py"))])
    return lambda fault: script(f'echo $$ > "$0.pid"; exec {command} {fault} "$@"')
