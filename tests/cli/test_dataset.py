import json
import os
import socket
import subprocess
import sys

import pytest

from sonoguide.cli.main import main


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_finished_set_is_reported_and_then_kept(tmp_path, capsys):
    command = ["dataset", "phantom", "--val", "phantom:20:1", "--count", "9", "--out", str(tmp_path), "--json"]
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["splits"] == {"train": 5, "val": 4}
    before = contents(tmp_path)
    assert len(before) == 9 + 3
    assert main([*command, "--seed", "1"]) == 1
    assert "already holds a finished data set" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_processes_under_torchrun_write_the_same_bytes_as_one(tmp_path):
    command = ["dataset", "--count", "700", "--format", "shards", "--shard-size", "128", "--effects", "--masks"]
    assert main([*command, "--out", str(tmp_path / "one")]) == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    done = subprocess.run(
        [*torchrun, f"--master-port={port}", "-m", "sonoguide", *command, "--out", str(tmp_path / "two")],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote 700 slices") == 1
    assert contents(tmp_path / "two") == contents(tmp_path / "one")
