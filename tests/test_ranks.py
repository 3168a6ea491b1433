"""Training on several processes, with two CPU ranks over gloo."""

import os
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch

from helpers import BLIND, QUICK, TASK_FILE, script
from shappy_lab.runs import Run
from shappy_lab.runs.checkpoint import read_checkpoint

RANK = """
import os, sys, torch
from shappy_lab.cli import main
from shappy_lab.training.trainer import Trainer

iterate = Trainer.iterate

def recording(trainer):
    log = iterate(trainer)
    env = trainer.env
    state = {"curriculum": env.state_dict()["terms"], "friction": env.sim.field("geom_friction")}
    torch.save(state | trainer.algorithm.state_dict(), f"rank{os.environ['RANK']}.pt")
    return log

Trainer.iterate = recording
sys.exit(main(sys.argv[1:]))
"""


def test_two_ranks_differ_in_seed_and_agree_on_weights_normalisers_and_curriculum(tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    options = ["--task", BLIND, "--agent", "him", "--device", "cpu", "--num_envs", "8", "--max_iterations", "3"]
    overrides = [
        "agent.evaluation=None",
        "agent.num_steps_per_env=24",
        "env.scene.terrain.num_cols=5",
        "env.terminations.stuck.params.patience=0.5",
    ]
    overrides += ["env.curriculum.patience=None", "env.terminations.stuck.params.distance=0.001"]
    command = [*torchrun, "--master-addr=127.0.0.1", "rank.py", "train", *options, *overrides]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | loopback, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr

    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    assert not torch.equal(first.pop("friction"), second.pop("friction"))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert first["curriculum"]["env.curriculum.terrain_levels"]["attempts"].sum() > 0
    (folder,) = tmp_path.glob("logs/rsl_rl/*/*")
    saved = Run(folder).last_checkpoint().contents
    assert saved["infos"]["env"]["total_steps"] == saved["actor_state_dict"]["obs_normalizer.count"] == 2 * 3 * 8 * 24
    assert len(list(folder.glob("events.*"))) == 1 and done.stdout.count("Saved") == 1


def test_workers_share_the_environments_of_a_task_file_and_leave_an_ordinary_run(tmp_path, error):
    (tmp_path / "mine.py").write_text(TASK_FILE)
    task = ["--task_file", "mine.py", "--task", "Mine-v0", "--log_dir", "run", "--max_iterations", 2]
    output = (process := script("train", *task, "--workers", 2, *QUICK, cwd=tmp_path)).communicate()[0]
    assert process.returncode == 0 and "4 environments in each of 2 processes" in output
    saved = read_checkpoint(tmp_path / "run" / "model_1.pt")
    assert saved["actor_state_dict"]["obs_normalizer.count"] == 2 * 8 * 4
    assert saved["infos"]["setup"]["env"]["scene"]["num_envs"] == 8
    assert "shared evenly among 3" in error("train", "--task", BLIND, "--workers", 3, *QUICK)


@pytest.mark.parametrize("victim", ["leader", "worker"])
def test_when_one_process_is_killed_the_other_ends(victim, tmp_path):
    process = script("train", "--task", BLIND, "--log_dir", tmp_path, "--workers", 2, *QUICK)
    while process.poll() is None and not (tmp_path / "model_0.pt").exists():
        time.sleep(0.05)
    [worker] = psutil.Process(process.pid).children()
    assert {link.laddr.ip for link in worker.net_connections()} == {"127.0.0.1"}
    (process if victim == "leader" else worker).kill()
    output = process.communicate(timeout=60)[0]  # which waits for both, since they share its pipe
    assert "Traceback" not in output and (victim == "leader" or "a worker process has died" in output)
