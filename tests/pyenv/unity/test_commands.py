"""The environments and the commands, with Unity as their source of images."""

import json

import gymnasium
import numpy as np
import pytest
from PIL import Image

from sonoguide.cli.main import main
from sonoguide.pyenv.unity import UnitySource


@pytest.fixture
def served(monkeypatch):
    """How many images each call got from Unity."""
    counts, slice_in_unity = [], UnitySource.slice

    def counted(self, scan, poses, *args):
        counts.append(len(poses))
        return slice_in_unity(self, scan, poses, *args)

    monkeypatch.setattr(UnitySource, "slice", counted)
    return counts


def test_the_shipped_agent_reaches_tv_as_often_as_with_the_built_in_slicer(player, shared_data, served, capsys):
    def navigate(*options):
        assert main(["navigate", str(shared_data / "scans/23w.nii.gz"), "--episodes", "100", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    built_in = navigate()
    assert not served
    unity = navigate("--unity", str(player), "--unity-timeout", "60")
    assert served[0] == 100 and sum(served) >= 100 * unity["steps"] - 100
    assert built_in["success"] >= 0.5  # or equal failures would pass
    assert unity["success"] == pytest.approx(built_in["success"], abs=0.05)


@pytest.mark.parametrize("name", ["sonoguide/FindPlane-v0", "sonoguide/ScanBelly-v0"])
def test_an_environment_sees_the_same_pictures(name, source, real_scan, served):
    seen = []
    for images in (None, source):
        envs = gymnasium.make_vec(name, num_envs=8, scans=real_scan, observation="image", source=images)
        envs.action_space.seed(0)
        seen.append(np.array([envs.reset(seed=0)[0], envs.step(envs.action_space.sample() / 4)[0]], np.int16))
    assert len(served) == 2 and seen[0].std() > 10
    assert np.abs(seen[0] - seen[1]).mean() < 0.05


def test_gymnasium_may_copy_an_environments_arguments(source, real_scan, served):
    env = gymnasium.make("sonoguide/FindPlane-v0", scans=real_scan, observation="image", source=source)
    env.reset(seed=0)
    assert served == [1] and env.spec.kwargs["source"] is source


def test_a_data_set_holds_the_same_slices(player, shared_data, served, tmp_path):
    command = ["dataset", str(shared_data / "scans/22w.nii.gz"), "--count", "20", "--out"]
    assert main([*command, str(tmp_path / "built-in")]) == 0
    assert main([*command, str(tmp_path / "unity"), "--unity", str(player), "--unity-timeout", "60"]) == 0
    built_in, unity = (
        np.array([Image.open(path) for path in sorted((tmp_path / name).glob("*/**/*.png"))], np.int16)
        for name in ("built-in", "unity")
    )
    assert sum(served) >= len(unity) == 20
    assert np.abs(built_in - unity).max() <= 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--unity", "no/such/player"], "does not exist"),
        (["--unity-port", "5004"], "need --unity PLAYER"),
        (["--unity", "editor", "--unity-port", "70000"], "from 1 to 65535"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_files(options, complaint, shared_data, tmp_path, capsys):
    scan = str(shared_data / "scans/22w.nii.gz")
    assert main(["dataset", scan, "--count", "2", "--out", str(tmp_path / "set"), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line and not list(tmp_path.iterdir())
