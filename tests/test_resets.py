"""Resets, buffers and what a step returns."""

import numpy as np
import pytest
import torch

from helpers import group, make, place, plain_cfg, plain_mujoco, run, task_setup, wiggle
from shappy_lab import mdp
from shappy_lab.errors import ShappyError
from shappy_lab.managers import (
    CurriculumTermCfg,
    EventTermCfg,
    GaussianNoiseCfg,
    ManagerTermBase,
    ObservationTermCfg,
    RewardTermCfg,
    TerminationTermCfg,
    UniformNoiseCfg,
)
from shappy_lab.rl import RslRlVecEnvWrapper
from shappy_lab.tensors import put

UPSIDE_DOWN = (0.0, 1.0, 0.0, 0.0)


def age(env):
    return env.episode_length_buf[:, None] + 1.0


def clock_env(**groups):
    cfg = plain_cfg(2)
    cfg.observations = groups
    return make(cfg)


def test_a_resetting_step_observes_the_new_state_afresh(backend):
    cfg = task_setup(num_envs=4, backend=backend).env
    cfg.episode_length_s, cfg.observations.policy.enable_corruption = 0.1, False
    cfg.scene.terrain.max_init_terrain_level, cfg.curriculum = None, None
    cfg.observations.links = group(positions=ObservationTermCfg(lambda env: env.scene["robot"].data.body_pos_w))
    env = make(cfg)
    observations, _, _, time_outs, _ = run(env, 5, 0.5)
    assert time_outs.all()
    for index in range(4):
        _, data = plain_mujoco(env, index)
        feet = [data.geom(name).xpos for name in env.scene.robot.body_names[-4:]]
        np.testing.assert_allclose(observations["links"][index].view(-1, 3), [*data.xpos[1:], *feet], atol=1e-5)
    env.sim.refresh()
    env.scene.update()
    for name, value in env.observation_manager.peek().items():
        assert torch.equal(value, observations[name]), name


def test_contacts_and_accelerations_do_not_carry_over_a_reset(backend):
    cfg = plain_cfg(2, backend)
    cfg.events = {
        "lift": EventTermCfg(mdp.reset_root_state_uniform, {"pose_range": {"z": (1, 1)}, "velocity_range": {}}, "reset")
    }
    env = make(cfg)
    place(env, (0.0, 0.0, 0.158))
    run(env, 10)
    env.sim.qvel[:, 6:] = 15.0
    run(env, 1)
    contacts, robot = env.scene["contact_forces"].data, env.scene.robot.data
    assert contacts.peak_force.amax(dim=1).min() > 1 and robot.joint_vel.abs().amax(dim=1).min() > 1
    env.reset(torch.tensor([True, False]))
    assert contacts.peak_force[1].max() > 1
    for _ in range(2):
        assert not contacts.net_forces_w[0].any() and not contacts.first_contact[0].any()
        assert robot.joint_acc[0].abs().max() < 0.1
        run(env, 1)


class Counter(ManagerTermBase):
    def __init__(self, cfg, env):
        super().__init__(cfg, env)
        self.calls = torch.zeros(env.num_envs)

    def reset(self, mask):
        put(self.calls, mask, 0.0)

    def __call__(self, env):
        self.calls += 1
        return 0 * self.calls


class MaskedCounter(Counter):
    def __call__(self, env, mask):
        self.calls += 1


class StepCounter(Counter):
    def __call__(self, env):
        self.calls += env.episode_length_buf > 0
        return self.calls[:, None]


def test_a_partial_reset_clears_every_kind_of_state_for_exactly_those_environments():
    cfg = plain_cfg(3)
    cfg.actions.joint_pos.delay_range_s = (0.04, 0.04)
    cfg.rewards.counter, cfg.terminations.counter = RewardTermCfg(Counter, {}, 1.0), TerminationTermCfg(Counter)
    cfg.events = {"counter": EventTermCfg(MaskedCounter, {}, "interval", (1.0, 1.0))}
    cfg.curriculum, cfg.observations.counter = (
        {"counter": CurriculumTermCfg(MaskedCounter)},
        group(n=ObservationTermCfg(StepCounter)),
    )
    env = make(cfg)
    before = run(env, 4, 0.4)[0]
    after, _ = env.reset(torch.tensor([False, True, False]))
    managers = (env.reward_manager, env.termination_manager, env.event_manager, env.curriculum_manager)
    for term in (*(manager.terms["counter"] for manager in managers), env.observation_manager.terms["counter/n"]):
        assert (term.func.calls > 0).tolist() == [True, False, True], term.label
    for buffer in (
        env.action_manager.action,
        env.action_manager.prev_action,
        env.reward_manager.terms["overheating"].func.heat,
    ):
        assert buffer.any(dim=1).tolist() == [True, False, True]
    assert all(torch.equal(before[name][[0, 2]], after[name][[0, 2]]) for name in before)
    run(env, 1, 0.4)
    offsets = (env.sim.ctrl[:, :, :12] - env.scene.robot.data.default_joint_pos[:, None]).abs().amax(dim=(1, 2))
    assert offsets.tolist() == pytest.approx([0.3, 0, 0.3], abs=1e-6), (
        "the old episode's targets must leave the delay queue"
    )


def test_buffers_advance_once_a_step_and_a_delay_of_k_lags_k_steps():
    env = clock_env(late=group(3, age=ObservationTermCfg(age, delay_range=(2, 2))))
    seen = [run(env, 1)[0]["late"][0].tolist() for _ in range(5)]
    assert seen == [[1, 1, 1], [1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4]]
    assert torch.equal(env.get_observations()["late"], env.get_observations()["late"])
    assert env.reset(torch.tensor([False, True]))[0]["late"].tolist() == [[2, 3, 4], [1, 1, 1]]
    assert run(env, 1)[0]["late"].tolist() == [[3, 4, 5], [1, 1, 1]]


def test_history_layouts_and_fill():
    terms = {
        "a": ObservationTermCfg(age, history_fill=0.0),
        "b": ObservationTermCfg(age, scale=10.0, history_fill=-1.0),
    }
    observations = run(clock_env(terms=group(3, **terms), frames=group(3, "by_frame", **terms)), 1)[0]
    assert observations["terms"][0].tolist() == [0, 1, 2, -1, 10, 20]
    assert observations["frames"][0].tolist() == [2, 20, 1, 10, 0, -1]


def test_noise_comes_before_clip_and_scale_and_only_where_it_is_enabled():
    def zeros(env):
        return torch.zeros(env.num_envs, 2000)

    even = ObservationTermCfg(zeros, noise=UniformNoiseCfg(n_min=-1, n_max=3), clip=(-5, 1), scale=2.0)
    normal = ObservationTermCfg(zeros, noise=GaussianNoiseCfg(mean=1, std=0.5))
    groups = {"even": group(enable_corruption=True, x=even), "normal": group(enable_corruption=True, x=normal)}
    seen = clock_env(clean=group(x=even), **groups).get_observations()
    assert not seen["clean"].any()
    assert (seen["even"].min(), seen["even"].max(), (seen["even"] == 2).float().mean()) == pytest.approx(
        (-2, 2, 0.5), abs=0.03
    )
    assert (seen["normal"].mean(), seen["normal"].std()) == pytest.approx((1, 0.5), abs=0.03)


def test_time_limits_and_falls_are_told_apart_even_on_the_last_step():
    cfg = plain_cfg(2)
    cfg.episode_length_s, cfg.compute_final_obs, cfg.observations = (
        0.06,
        True,
        {"age": group(age=ObservationTermCfg(age))},
    )
    wrapper = RslRlVecEnvWrapper(make(cfg))
    run(wrapper, 2)
    place(wrapper.unwrapped, (0.0, 0.0, 0.5), [(1.0, 0.0, 0.0, 0.0), UPSIDE_DOWN])
    observations, _, dones, extras = run(wrapper, 1)
    assert dones.tolist() == [1, 1] and extras["time_outs"].tolist() == [True, False]
    assert extras["final_obs"]["age"].tolist() == [[4], [4]] and observations["age"].tolist() == [[1], [1]]


def test_what_a_step_returns_is_not_overwritten_by_the_next():
    cfg = task_setup().env
    cfg.episode_length_s = 0.04
    wrapper = RslRlVecEnvWrapper(make(cfg), log_interval=2)
    observations, reward, dones, extras = run(wrapper, 2, 0.3)
    held = [*observations.values(), reward, dones, extras["time_outs"]]
    copies, log = [value.clone() for value in held], dict(extras["log"])
    run(wrapper, 3, -0.3)
    assert all(map(torch.equal, held, copies)) and extras["log"] == log


@pytest.mark.parametrize("num_envs", [4, 32])
def test_logs_average_over_episodes(num_envs):
    cfg = plain_cfg(num_envs)
    cfg.episode_length_s, cfg.rewards = 0.2, {"alive": RewardTermCfg(mdp.is_alive, {}, 1.0)}
    env = make(cfg)
    for step in range(10):
        if step in (2, 4, 6):  # a quarter of the robots falls each time
            env.sim.qpos[step // 2 :: 4, 2:7] = torch.tensor([0.5, *UPSIDE_DOWN], dtype=torch.float64)
        run(env, 1)
    log = env.pop_log()
    assert (log["Episode_Termination/fell"], log["Episode_Termination/time_out"]) == (0.75, 0.25)
    assert log["Episode_Reward/alive"] == pytest.approx((2 + 4 + 6 + 10) / 4 / 10)
    run(env, 1)
    assert not [key for key in env.pop_log() if key.startswith(("Episode_", "Metrics/"))]


def test_one_seed_gives_one_rollout_and_another_seed_another():
    def rollout(seed):
        env = make(task_setup().env.replace(seed=seed))
        steps = [env.step(wiggle(env, step))[0]["critic"] for step in range(10)]
        return env.scene.terrain.tiles, env.sim.field("body_mass").tolist(), torch.stack(steps).tolist()

    first, again, other = rollout(1), rollout(1), rollout(2)
    assert first == again and all(mine != theirs for mine, theirs in zip(first, other, strict=True))


def test_wrong_shapes_are_refused():
    env = make(plain_cfg(2))
    with pytest.raises(ShappyError, match=r"shape \(2, 12\)"):
        env.step(torch.zeros(12))
    with pytest.raises(ShappyError, match="boolean"):
        env.reset(torch.tensor([0, 1]))
