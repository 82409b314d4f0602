"""`sonoguide unity`, with typed commands in place of the scene's controls, which call the same core."""

import json
import shlex
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import sonoguide as sg
from sonoguide.cli.main import main
from sonoguide.geometry import move_from_vector, standard_plane


@pytest.fixture
def scan_path(shared_data, tmp_path):
    shutil.copyfile(shared_data / "scans/22w.nii.gz", tmp_path / "head.nii.gz")
    sidecar = json.loads((shared_data / "scans/22w.json").read_text()) | {"note": "mine"}
    (tmp_path / "head.json").write_text(json.dumps(sidecar))
    return tmp_path / "head.nii.gz"


@pytest.fixture
def session(player, script, tmp_path, capfd):
    """Runs the command while a user types these lines. Returns what was printed."""

    def run(scan, lines):
        typed = tmp_path / "typed.txt"
        typed.write_text("\n".join([*lines, "stop\n"]), encoding="utf-8")
        typist = script(f'exec {shlex.quote(str(player))} "$@" < {shlex.quote(str(typed))}')
        assert main(["unity", str(scan), "--unity", str(typist), "--unity-timeout", "60"]) == 0
        return capfd.readouterr().out

    return run


def test_a_moved_plane_reaches_the_sidecar_and_the_rest_of_it_stays(session, scan_path):
    before = json.loads(scan_path.with_name("head.json").read_text())
    said = session(scan_path, ["move 1 -2 3 4 5 -6", "save TV", "go tc", "save größer", "go tv", "save again"])
    scan = sg.Scan.load(scan_path)
    moved = standard_plane("tv", scan.size) @ move_from_vector([1, -2, 3, 4, 5, -6])
    assert list(scan.planes) == ["tv", "größer", "again"]
    np.testing.assert_allclose(list(scan.planes.values()), [moved, standard_plane("tc", scan.size), moved], atol=1e-4)
    assert before.items() <= json.loads(scan_path.with_name("head.json").read_text()).items()
    assert "player: Saved tv in" in said


def test_unitys_left_handed_metres_show_the_fetus_unmirrored(session, scan_path):
    """Unity's x, y and z are the fetus's right, crown and face. A probe's right is u, and its forward the beam."""
    rotations = Rotation.concatenate([Rotation.random(20, 0), Rotation.from_rotvec(np.pi * np.eye(3))])
    positions = np.random.default_rng(0).uniform(-0.02, 0.02, (len(rotations), 3))
    transforms = np.hstack([positions, rotations.as_quat()])
    lines = [(f"place {' '.join(map(str, row))}", f"save {n}", f"go {n}", "where") for n, row in enumerate(transforms)]
    said = session(scan_path, [line for group in lines for line in group])

    poses = np.array(list(sg.Scan.load(scan_path).planes.values()))
    right, forward = rotations.apply([1, 0, 0]), rotations.apply([0, 0, 1])
    for column, in_unity in [(0, right), (1, forward), (3, positions * 1000)]:
        np.testing.assert_allclose(poses[:, :3, column], in_unity[:, [0, 2, 1]], atol=1e-4)
    np.testing.assert_allclose(np.linalg.det(poses), 1, atol=1e-4)

    back = np.array([line.split()[1:] for line in said.splitlines() if line.startswith("at ")], float)
    np.testing.assert_allclose(back[:, :3], positions, atol=1e-7)
    assert (Rotation.from_quat(back[:, 3:]) * rotations.inv()).magnitude().max() < 1e-5


def test_a_refused_plane_is_explained_and_the_session_goes_on(session, scan_path):
    said = session(scan_path, ["save", "move 1 2", "place 0 0 0 0 0 0 0", "save kept"])
    assert "player: Not saved: enter a name" in said
    assert list(sg.Scan.load(scan_path).planes) == ["kept"]


def test_the_phantom_can_be_seen_but_keeps_no_planes(session):
    assert "has no file" in session("phantom", ["save tv"])
