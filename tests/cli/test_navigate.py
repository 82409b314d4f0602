import json

import pytest

from sonoguide.cli.main import main


def navigate(capsys, *arguments):
    assert main(["navigate", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_guides_to_tv_of_a_real_scan(shared_data, capsys):
    report = navigate(capsys, shared_data / "scans" / "22w.nii.gz")
    assert report["episodes"] == 200 and report["success"] >= 0.9 and report["false_arrival"] < 0.05


def test_a_seed_repeats_and_the_options_count(capsys):
    options = ["--episodes", 6, "--probe", "belly", "--plane", "tc", "--hand", "human", "--no-tracker"]
    first, again, other = (navigate(capsys, *options, "--policy", "still", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other
    assert (first["probe"], first["tracker"], first["steps"], first["false_arrival"]) == ("belly", False, 1, 1)


def test_the_table_has_a_row_for_each_scan(capsys):
    main(["navigate", "phantom:18:1", "phantom:18:2", "--episodes", "12", "--policy", "still"])
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["scan", "phantom-18w-1", "phantom-18w-2", "all"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["absent.nii.gz"], "absent.nii.gz"), (["--plane", "xy"], "no plane 'xy'"), (["--policy", "p"], "no such policy")],
)
def test_a_mistake_gets_one_line(arguments, cause, capsys):
    assert main(["navigate", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_policy_trained_by_the_command_can_be_scored(tmp_path, capsys):
    options = ["--out", str(tmp_path), "--algorithm", "dqn", "--steps", "100", "--envs", "4", "--json"]
    assert main(["train", "agent", "phantom:18", *options]) == 0
    policy = json.loads(capsys.readouterr().out)["policy"]
    assert navigate(capsys, "phantom:18", "--policy", policy, "--episodes", 2)["episodes"] == 2
