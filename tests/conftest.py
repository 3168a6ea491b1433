import os
import shutil

import pytest
import torch

import shappy_tasks  # noqa: F401  (registers the tasks, courses and the Pupper's controller)
from helpers import QUICK, cli

# The tests' batches are too small to share out, and one thread keeps them steady on a busy machine.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for the processes that they start


@pytest.fixture(params=["mujoco", "warp"])
def backend(request):
    return request.param


@pytest.fixture(autouse=True)
def no_trials_after_export(monkeypatch):
    """An untrained policy would wait out the clock in each. The test of those trials undoes this."""
    monkeypatch.setattr("shappy_lab.evaluation.heat.motor_load", lambda policy: None)


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A short run with a history and an action scale that are not the task's defaults. Tests must not change it."""
    folder = tmp_path_factory.mktemp("runs") / "short"
    overrides = ["env.observations.policy.history_length=3", "env.actions.joint_pos.scale=0.5"]
    small = [
        "agent.save_interval=1",
        "agent.evaluation={course: stairs, trials: 2}",
        "agent.actor.hidden_dims=[32, 16]",
    ]
    options = ["--num_envs", 24, "--max_iterations", 3, "--device", "cpu", "--log_dir", folder]
    assert cli("train", "--task", "Shappy-Stairs-Blind-v0", *options, *overrides, *small) == 0
    return folder


@pytest.fixture(scope="session")
def parkour_teacher(tmp_path_factory):
    """An untrained run that reads the parkour tasks' privileged groups."""
    folder = tmp_path_factory.mktemp("runs") / "teacher"
    options = ["--max_iterations", 1, "--log_dir", folder, *QUICK, "env.scene.terrain.num_rows=2"]
    assert cli("train", "--task", "Shappy-Parkour-Privileged-v0", *options) == 0
    return folder


@pytest.fixture
def moved(run_folder, tmp_path):
    """A copy of `run_folder` that a test may change."""
    return shutil.copytree(run_folder, tmp_path / "moved elsewhere")


@pytest.fixture
def error(capsys):
    """Run a command that must fail, and return its one line."""

    def failing(*arguments):
        capsys.readouterr()
        assert cli(*arguments) == 1
        [line] = capsys.readouterr().err.strip().splitlines()
        assert line.startswith("error: ")
        return line

    return failing
