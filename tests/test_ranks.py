"""Training on several processes, with two CPU ranks over gloo."""

import os
import socket
import subprocess
import sys

import torch

from helpers import BLIND
from shappy_lab.rl.runs import Run, read_checkpoint

RANK = """
import os, sys, torch
from shappy_lab.cli import main
from shappy_lab.rl.runner import Runner

train = Runner.train

def recording(runner, *arguments):
    train(runner, *arguments)
    env = runner.task_env
    state = {"curriculum": env.state_dict()["terms"], "friction": env.sim.field("geom_friction")}
    torch.save(state | runner.alg.save(), f"rank{os.environ['RANK']}.pt")

Runner.train = recording
sys.exit(main(sys.argv[1:]))
"""


def test_two_ranks_differ_in_seed_and_agree_on_weights_normalisers_and_curriculum(tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    options = ["--task", BLIND, "--agent", "him", "--device", "cpu", "--num_envs", "8", "--max_iterations", "3"]
    overrides = ["agent.evaluation=None", "env.scene.terrain.num_cols=5", "env.terminations.stuck.params.patience=0.5"]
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
    saved = read_checkpoint(Run(folder).last_checkpoint())
    assert saved["infos"]["env"]["total_steps"] == saved["actor_state_dict"]["obs_normalizer.count"] == 2 * 3 * 8 * 24
    assert len(list(folder.glob("events.*"))) == 1 and done.stdout.count("Saved") == 1
