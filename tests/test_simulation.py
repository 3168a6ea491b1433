"""The two back ends, and world health."""

import logging

import mujoco
import numpy as np
import pytest
import torch

from helpers import flight, make, place, plain_cfg, plain_mujoco, run, task_setup, wiggle
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.managers import ObservationTermCfg, RewardTermCfg
from shappy_lab.sim.devices import choose_device


def test_a_step_on_stairs_equals_plain_mujoco(backend):
    cfg = plain_cfg(1, backend, flight(0.02))
    cfg.sim.iterations = 20
    env = make(cfg)
    place(env, (0.42, 0.0, 0.21))
    model, data = plain_mujoco(env, 0)
    for step in range(15):
        env.step(wiggle(env, step))
        data.ctrl[:] = env.sim.ctrl[0, -1].numpy()
        mujoco.mj_step(model, data, 5)
    assert any(contact.geom1 or contact.geom2 <= 5 for contact in data.contact), "the robot must stand on the boxes"
    np.testing.assert_allclose(env.sim.qpos[0], data.qpos, atol=2e-3)


def test_back_ends_agree_on_every_observation_and_reward_of_the_randomised_task():
    results = []
    for name in ("mujoco", "warp"):
        cfg = task_setup(num_envs=6, backend=name).env
        cfg.sim.iterations, cfg.episode_length_s = 20, 0.2
        for kind in ("stairs", "wide_stairs"):
            cfg.scene.terrain.sub_terrains[kind].approach_range = (0.05, 0.06)
        env = make(cfg)
        steps = [env.step(wiggle(env, step)) for step in range(15)]
        assert env.backend == name and any(step[3].any() for step in steps)
        results.append(torch.stack([torch.cat([*step[0].values(), 50 * step[1][:, None]], dim=1) for step in steps]))
    error = (results[0] - results[1]).abs() / results[0].abs().clamp(min=1)
    assert error.median() < 1e-5 and (error > 0.02).float().mean() < 0.002


def test_warp_graph_replay_equals_eager_launches_from_the_first_step():
    poses = []
    for graphs in (True, False):
        cfg = task_setup(num_envs=2, backend="warp").env
        cfg.sim.graphs, cfg.episode_length_s = graphs, 0.1
        env = make(cfg)
        poses.append([])
        for step in range(8):
            if step == 3:
                env.sim.field("body_mass")[:, 1] *= 2
                env.sim.set_const()
            env.step(wiggle(env, step))
            poses[-1].append(env.sim.qpos.clone())
    assert torch.equal(torch.stack(poses[0]), torch.stack(poses[1]))


@pytest.mark.parametrize("poison", [float("nan"), 1e9])
def test_a_diverged_world_is_counted_and_reset_and_leaves_the_others_alone(backend, poison, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    finals = []
    for poisoned in (False, True):
        env = make(plain_cfg(3, backend))
        run(env, 5)
        if poisoned:
            env.sim.qvel[1] = poison
            _, reward, terminated, time_outs, _ = run(env, 1)
            assert terminated.tolist() == [False, True, False] and not time_outs.any() and reward[1] == 0
            assert not list(tmp_path.iterdir()), "the engine left a log file"
            log = env.pop_log()
            assert log["Health/diverged"] == 1 and log["Episode_Termination/diverged"] == 1
            assert all(np.isfinite(list(log.values()))) and not any("non_finite" in key for key in log)
        for _ in range(101 - poisoned):
            observations, reward, terminated, _, _ = run(env, 1)
            assert all(value.isfinite().all() for value in (*observations.values(), reward)) and not terminated.any()
        finals.append(env.sim.qpos[[0, 2]].clone())
    assert torch.equal(*finals)


def test_a_world_that_blows_up_inside_the_engine_recovers(backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the C engine logs its warning to a file
    env = make(plain_cfg(2, backend))
    env.sim.xfrc_applied[0, 1, 0] = 1e14
    assert run(env, 1)[2].tolist() == [True, False]
    run(env, 30)
    assert env.pop_log()["Health/diverged"] == 1
    assert env.scene.robot.data.root_pos_w[0, 2] == pytest.approx(0.157, abs=0.005)


@pytest.mark.parametrize(
    ("backend", "setting", "size"), [("warp", "njmax", 16), ("warp", "nconmax", 1), ("mujoco", "arena_kb", 14)]
)
def test_an_overflow_is_reported_with_the_setting_to_raise(backend, setting, size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cfg = plain_cfg(2, backend)
    setattr(cfg.sim, setting, size)
    with pytest.raises(ShappyError, match=f"raise env.sim.{setting}"):
        env = make(cfg)
        run(env, 24)
        env.pop_log()


def test_the_shipped_capacities_hold_with_robots_lying_on_the_hardest_stairs(backend):
    cfg = task_setup(num_envs=24, backend=backend).env
    cfg.terminations = cfg.curriculum = None
    cfg.scene.terrain.sub_terrains = {"stairs": cfg.scene.terrain.sub_terrains["stairs"]}
    env = make(cfg)
    env.scene.terrain.terrain_levels.fill_(cfg.scene.terrain.num_rows - 1)
    env.reset()
    spots = torch.rand(24, 1, 3) * torch.tensor([0.7, 0, 0]) + torch.tensor([0.2, 0, 0])
    spots[..., 2] = env.scene.terrain.height_at(spots + torch.tensor([0.15, 0, 0])) + 0.2
    place(env, spots[:, 0], torch.nn.functional.normalize(torch.randn(24, 4)))
    for _ in range(60):
        env.step(2 * torch.randn(24, 12))
    log = env.pop_log()
    assert [value for key, value in log.items() if key.startswith("Health/")] == [0] * len(env.sim.overflow_settings)


def spoiled(env, value: float):
    return torch.where(torch.arange(env.num_envs) == 1, value, 1.0)


@pytest.mark.parametrize("value", [float("inf"), -float("inf")])
def test_non_finite_terms_are_zeroed_counted_and_named(value, caplog):
    cfg = plain_cfg(3)
    cfg.rewards = {"odd": RewardTermCfg(spoiled, {"value": value}, 1.0)}
    cfg.observations.critic.odd = ObservationTermCfg(lambda env: 0 * spoiled(env, value)[:, None] + 1)
    env = make(cfg)
    env.statistics.pop()
    observations, reward, *_ = run(env, 4)
    assert reward.tolist() == pytest.approx([0.02, 0, 0.02]) and observations["critic"][:, -1].tolist() == [1, 0, 1]
    with caplog.at_level(logging.WARNING):
        log = env.pop_log()
    for label in ("env.rewards.odd", "env.observations.critic.odd"):
        assert log[f"Health/non_finite/{label}"] == 4 and label in caplog.text


def test_devices_that_cannot_work_are_refused():
    with pytest.raises(ConfigError, match="unknown device 'gpu'"):
        choose_device("gpu")
    with pytest.raises(ConfigError, match="CUDA devices"):
        choose_device("cuda:99")
    with pytest.raises(ConfigError, match="CPU only"):
        choose_device("cuda", "mujoco")
