"""That `benchmark` reports what it promises. How fast anything is, is not for a test to judge."""

import json

import pytest

from helpers import cli


def test_it_reports_speeds_a_split_and_memory_for_a_depth_student(tmp_path, capsys):
    small = ["env.sim.compile=false", "agent.num_steps_per_env=5", "env.curriculum.terrain_levels=None"]
    options = ["--num_envs", 12, "--iterations", 1, "--skip_cold", "--device", "cpu", "--json", tmp_path / "speed.json"]
    assert cli("benchmark", *options, "--task", "Shappy-Stairs-Depth-v0", *small) == 0
    (row,) = json.loads((tmp_path / "speed.json").read_text())["results"]
    assert (row["task"], row["num_envs"], row["device"], row["cold_start_s"]) == (
        "Shappy-Stairs-Depth-v0",
        12,
        "cpu",
        None,
    )
    measures = ("warm_start_s", "physics_substeps_per_s", "env_steps_per_s", "train_steps_per_s", "peak_memory_mib")
    assert all(row[key] > 0 for key in measures) and row["time_split"]["rendering"] > 0
    assert list(row["time_split"]) == ["physics", "terms", "sensors", "rendering", "learning"]
    assert sum(row["time_split"].values()) == pytest.approx(1, abs=0.01) and "substeps/s" in capsys.readouterr().out
