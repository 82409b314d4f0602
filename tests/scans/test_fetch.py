import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np
import pytest

import sonoguide as sg
from sonoguide.cli.main import main
from sonoguide.scans import fetch
from sonoguide.scans.names import fetched_names, open_scan
from sonoguide.scans.public import PUBLIC_SCANS, cached_path
from sonoguide.scans.sidecar import Sidecar, sidecar_path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = unquote(self.path).removeprefix("/")
        self.server.asked.append(name)
        if name not in self.server.files:
            return self.send_error(404)
        content = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:5000] if self.server.cuts(name) else content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 32


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SONOGUIDE_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "_RETRY_WAITS_S", (0, 0))


@pytest.fixture
def server(shared_data):
    with (
        zipfile.ZipFile(shared_data / "scans" / "21w_dicom.zip") as archive,
        Server(("127.0.0.1", 0), Handler) as server,
    ):
        server.files = {name: archive.read(name) for name in archive.namelist()}
        server.asked, server.cuts, server.url = [], lambda name: False, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_fetched_scan_is_the_published_one_and_has_a_name(server, shared_data, capsys):
    with pytest.raises(sg.SonoguideError, match="run `sonoguide fetch`"):
        open_scan("21w")
    server.cuts = lambda name: name.endswith("0007.dcm") and server.asked.count(name) == 1
    assert main(["fetch", "21w", "--url", server.url]) == 0
    assert "Surgical Vision and Robotics at UCL" in capsys.readouterr().out
    scan, expected = open_scan("21w"), sg.Scan.load(shared_data / "scans" / "21w.nii.gz")
    assert np.array_equal(scan.voxels, expected.voxels)
    assert np.allclose(scan.head_from_voxel, expected.head_from_voxel, atol=1e-3)
    assert (scan.name, scan.size, scan.weeks, fetched_names()) == ("21w", expected.size, 21, ["21w"])

    # Fetching again asks for nothing, and mending a damaged scan keeps the user's planes.
    server.asked.clear()
    assert not fetch.fetch_scan("21w", server.url) and not server.asked
    beside = sidecar_path(cached_path("21w"))
    Sidecar(np.eye(4), 1.0, planes={"mine": np.eye(4)}).write(beside, replace=True)
    cached_path("21w").write_bytes(cached_path("21w").read_bytes()[:9999])
    assert fetch.fetch_scan("21w", server.url)
    assert "mine" in open_scan("21w").planes


def test_a_cut_download_resumes(server):
    server.cuts = lambda name: name[-8:-4] > "0100"
    with pytest.raises(sg.SonoguideError, match=r"IMG0101.*connection was cut.*resumes"):
        fetch.fetch_scan("21w", server.url)
    assert not fetched_names()
    server.cuts, server.asked = lambda name: False, []
    fetch.fetch_scan("21w", server.url)
    assert len(server.asked) == 53
    assert fetched_names() == ["21w"]


def test_a_wrong_checksum_leaves_nothing_and_the_next_try_starts_afresh(server, tmp_path):
    name = "21w_post_reg_fid+mask/IMG0050.dcm"
    right = server.files[name]
    server.files[name] = right[:-1] + b"\x01"
    with pytest.raises(sg.SonoguideError, match="wrong checksum"):
        fetch.fetch_scan("21w", server.url)
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} <= {".lock"}
    server.files[name] = right
    assert fetch.fetch_scan("21w", server.url)


def test_a_missing_file_or_name_is_reported(server):
    with pytest.raises(sg.SonoguideError, match="HTTP 404"):
        fetch.fetch_scan("22w", server.url)
    with pytest.raises(sg.SonoguideError, match="choose from 21w, 22w"):
        fetch.fetch_scan("24w", server.url)


@pytest.mark.parametrize("name", PUBLIC_SCANS)
def test_the_recorded_frames_and_checksums_are_the_published_ones(shared_data, name):
    public, sidecar = PUBLIC_SCANS[name], Sidecar.read(shared_data / "scans" / f"{name}.json")
    assert np.array_equal(public.world_from_head, sidecar.world_from_head[:3])
    assert (public.size, public.weeks) == (sidecar.size, sidecar.weeks)
    assert f"| {name} | `{public.folder}` | `{public.sha256}` |" in (shared_data / "scans" / "SOURCE.md").read_text(
        "utf-8"
    )
