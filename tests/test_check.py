"""`shappy check`: it passes on a sound machine, and each comparison fails on a planted fault."""

import functools
import json

import pytest
import torch

from helpers import BLIND, cli, make, task_setup
from shappy_lab.errors import ConfigError
from shappy_lab.sim import devices
from shappy_lab.sim.graphs import record_trace
from shappy_lab.training import TrainOptions, check
from shappy_lab.training.plan import plan_new_run
from shappy_lab.training.trainer import Trainer


def small(backend="mujoco", num_envs=12):
    setup = task_setup(num_envs=num_envs, backend=backend)
    setup.env.scene.terrain.num_cols, setup.agent.num_steps_per_env = 8, 2
    setup.agent.actor.hidden_dims = setup.agent.critic.hidden_dims = [8]
    return setup


def failures(recorder):
    trainer = Trainer.of(plan_new_run(small(), TrainOptions()), recorder=recorder)
    return {finding.name: finding.detail for finding in check.check_recordings(trainer) if not finding.passed}


def test_the_command_gives_a_verdict_a_speed_and_its_exit_status(tmp_path, capsys, monkeypatch):
    options = ["--task", BLIND, "--device", "cpu", "--num_envs", 12, "env.sim.compile=false", "--backend", "warp"]
    monkeypatch.chdir(tmp_path)
    assert cli("check", *options, "agent.num_steps_per_env=2", "--json", tmp_path / "check.json") == 0
    result = json.loads((tmp_path / "check.json").read_text())
    assert result["passed"] and len(result["findings"]) == 8 and result["train_steps_per_s"] > 0
    assert "Verdict: all holds" in capsys.readouterr().out
    monkeypatch.setattr(check, "check_recordings", lambda trainer: [check.Finding("steps", False, "no", "try this")])
    assert cli("check", *options[:-2], "agent.num_steps_per_env=2") == 1
    assert "What to do: try this" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("broken", "name"),
    [("_observe", "recorded against eager steps"), ("_gradient_step", "a recorded update against an eager one")],
)
def test_a_recording_that_does_nothing_fails(broken, name):
    assert failures(lambda action: (lambda: None) if action.__name__ == broken else action).keys() == {name}


def test_a_recording_that_repeats_its_random_numbers_fails(monkeypatch):
    def with_frozen_draws(action):
        state = torch.get_rng_state()
        return lambda: (torch.set_rng_state(state), action())

    assert "recorded against eager steps" in failures(with_frozen_draws)
    monkeypatch.setattr("shappy_lab.sim.graphs.Replay._verify", unverified)
    assert "the observation stage" in failures(with_frozen_draws)["replays draw fresh random numbers"]


def unverified(replay, record):
    replay._replay = replay._replay or record(replay._action)
    replay._replay()


@pytest.mark.parametrize("faulty", [False, True])
def test_a_compiler_that_gets_one_operation_wrong_fails(faulty, monkeypatch):
    def backend(graph, _):
        for node in graph.graph.nodes:
            if faulty and node.target is torch.exp:
                node.target = torch.sigmoid
        graph.recompile()
        return graph

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    cfg = small(num_envs=32).env
    finding = check.check_compiled_terms(make(cfg.replace(sim=cfg.sim.replace(compile=True))), make(cfg))
    assert finding.passed != faulty and ("env.rewards.track_ang_vel_z_exp" in finding.detail) == faulty


def test_a_back_end_that_misplaces_its_boxes_fails(backend):
    env = make(small(backend).env)
    assert check.check_physics(env).passed
    place = env.sim.place_boxes
    env.sim.place_boxes = lambda geoms, mask, pos, *rest: place(geoms, mask, pos - torch.tensor([0, 0, 0.01]), *rest)
    assert not check.check_physics(env).passed


def test_traces_of_the_step_and_the_update_equal_eager_running():
    assert failures(record_trace) == {}


@pytest.mark.parametrize(
    ("driver", "torch_cuda", "warp_cuda", "capability", "words"),
    [
        ((12, 2), "12.1", 12, (8, 0), "supports CUDA 12.2, and the installed packages need CUDA 12.4"),
        ((12, 8), "12.8", 13, (8, 0), "need CUDA 13.0 .driver 580"),
        ((13, 0), "12.8", 13, (7, 0), "compute capability 7.0"),
        ((13, 0), "12.8", 13, (7, 5), None),
    ],
)
def test_an_old_driver_or_gpu_is_refused_by_name(driver, torch_cuda, warp_cuda, capability, words, monkeypatch):
    monkeypatch.setattr(devices, "driver_cuda_version", lambda: driver)
    monkeypatch.setattr(devices, "_gpu_is_usable", devices._gpu_is_usable.__wrapped__)
    monkeypatch.setattr(torch.version, "cuda", torch_cuda)
    monkeypatch.setattr("shappy_lab.sim.warp_backend.toolkit_version", lambda: (warp_cuda, 4))
    answers = {"is_available": True, "device_count": 1, "get_device_capability": capability, "get_device_name": "V100"}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    if words is None:
        assert devices.choose_device("auto") == "cuda:0"
    else:
        with pytest.raises(ConfigError, match=words):
            devices.choose_device("auto")
