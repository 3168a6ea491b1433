"""The capture check, and replay against eager running."""

import functools
import logging
import random

import pytest
import torch

from helpers import BLIND, make, plain_cfg, run, task_setup, train, trainer_of, wiggle
from shappy_lab import mdp
from shappy_lab.envs import list_tasks
from shappy_lab.managers import ManagerTermBase, RewardTermCfg
from shappy_lab.sim.graphs import record_trace

CALLS = [0]


def height(env):
    return env.scene["robot"].data.root_pos_w[:, 2]


def global_counter(env):
    CALLS[0] += 1
    return height(env) * (CALLS[0] > 1e9)


class Rebinds(ManagerTermBase):
    def __init__(self, cfg, env):
        super().__init__(cfg, env)
        self.previous = height(env).clone()

    def __call__(self, env):
        change, self.previous = height(env) - self.previous, height(env).clone()
        return change


class Counts(ManagerTermBase):
    def __init__(self, cfg, env):
        super().__init__(cfg, env)
        self.calls = 0

    def __call__(self, env):
        self.calls += 1
        return height(env) * (self.calls > 1000)


UNCAPTURABLE = [
    (lambda env: height(env) * height(env).max().item(), "reads a tensor's value"),
    (lambda env: height(env) if height(env).max() > 0 else -height(env), "reads a tensor's value"),
    (lambda env: height(env) + len(height(env).nonzero()), "nonzero"),
    (lambda env: height(env) + height(env)[height(env) > 0].sum(), "boolean mask"),
    (lambda env: height(env) + torch.tensor([1.0, 2.0]).sum(), "Python list"),
    (lambda env: env.scene["robot"].data.joint_pos[:, [0, 3]].sum(dim=1), "Python list"),
    (lambda env: height(env) + height(env).tolist()[0], "tolist"),
    (lambda env: height(env) * random.random(), "different operations"),
    (lambda env: height(env) * (env.common_step_counter > 1000), "env.common_step_counter"),
    (lambda env: height(env) + torch.tensor(0.5, device=env.device), "Python number"),
    (lambda env: height(env) + height(env).new_tensor(0.5), "Python number"),
    (lambda env: height(env).repeat_interleave(torch.ones_like(env.episode_length_buf)), "repeat_interleave"),
    (lambda env: torch.linalg.inv(height(env)[:, None, None])[:, 0, 0], "linalg"),
    (global_counter, "CALLS"),
    (Rebinds, "different operations"),
    (Counts, "calls"),
]


@pytest.mark.parametrize(("func", "reason"), UNCAPTURABLE)
def test_an_uncapturable_term_is_named_with_its_reason_and_still_runs(func, reason, caplog):
    cfg = plain_cfg()
    cfg.rewards.mine = RewardTermCfg(func, {}, 1.0)
    with caplog.at_level(logging.WARNING):
        env = make(cfg)
    [line] = caplog.messages
    assert line.startswith("env.rewards.mine cannot be captured") and reason in line
    assert not env.capture_check.capturable("_post_physics") and env.capture_check.capturable("_observe")
    assert run(env, 2)[1].isfinite().all()


@pytest.mark.parametrize("task", [task.id for task in list_tasks()])
def test_shipped_tasks_pass_the_check_and_so_does_the_whole_step(task, backend):
    env = make(task_setup(task, backend=backend).env)
    assert env.capture_check.problems == {}
    guard = env.capture_check.guard("step")
    for _ in range(2):
        for stage in (env._pre_physics, env._post_physics, env._observe):
            with env.capture_check.tracing(stage.__name__), torch.no_grad():
                env.capture_check.stage, traced = None, guard._traced
                traced(stage.__name__, stage, (), {})
    assert guard.problem is None


def edited_rollout(cfg, recorder=None):
    cfg.episode_length_s, cfg.rewards.alive.weight = 0.1, 0.0
    env, rows = make(cfg, recorder), []
    for step in range(24):
        if step == 6:
            env.reward_manager.get_term_cfg("alive").weight = 100.0
            env.command_manager.get_term("base_velocity").cfg.ranges.lane_speed = (3.0, 3.0)
            env.sim.field("body_mass")[:, 1] *= 2
            env.sim.set_const()
        if step == 14:
            env.reward_manager.get_term_cfg("base_height_l2").params["target_height"] = 1.0
        observations, reward, *_ = env.step(wiggle(env, step))
        rows.append(
            torch.cat([reward[:, None], env.command_manager.get_command("base_velocity"), *observations.values()], 1)
        )
    assert not any(stage.problem for stage in env.stages) and env.stages[1].is_recorded == bool(recorder)
    return torch.stack(rows)


def test_replay_equals_eager_running_from_the_first_step_and_takes_up_edits():
    eager, replayed = edited_rollout(task_setup().env), edited_rollout(task_setup().env, record_trace)
    assert torch.equal(eager, replayed)
    assert eager[5, 0, 0] < 0.1 < 1.8 < eager[6, 0, 0], "a weight that started at zero"
    assert eager[5, 0, 1] < 1 and eager[12, 0, 1] == 3, "a command range"
    assert eager[14, 0, 0] < eager[13, 0, 0] - 0.2, "a parameter"


@pytest.mark.parametrize("recorder", [None, record_trace], ids=["eager", "replayed"])
def test_twenty_resets_give_twenty_starts(recorder):
    cfg = task_setup(num_envs=1).env
    cfg.episode_length_s = 0.02
    env, starts = make(cfg, recorder), set()
    for _ in range(20):
        run(env, 1)
        starts.add(tuple(env.sim.qpos[0].tolist()))
    assert len(starts) == 20


def test_the_compiled_step_equals_the_eager_one_with_an_uncapturable_term_inside():
    rewards = []
    for compiled in (False, True):
        cfg = plain_cfg(4)
        cfg.sim.compile, cfg.episode_length_s = compiled, 0.1
        cfg.observations.critic = cfg.observations.estimates = None
        late = RewardTermCfg(lambda env: height(env) * (env.common_step_counter > 5), {}, 50.0)
        cfg.rewards = {"late": late, "torque": RewardTermCfg(mdp.joint_torques_l2, {}, -0.01)}
        env = make(cfg)
        steps = [env.step(wiggle(env, step)) for step in range(12)]
        rewards.append(torch.stack([torch.cat([step[1][:, None], step[0]["policy"]], dim=1) for step in steps]))
    torch.testing.assert_close(*rewards, atol=1e-4, rtol=1e-4)
    assert rewards[1][4, 0, 0] < 0 < rewards[1][5, 0, 0]


def test_a_stage_that_cannot_be_compiled_is_named_and_runs_plainly(monkeypatch, caplog):
    def backend(graph, _):
        raise RuntimeError("no compiler here")

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    results = []
    for compiled in (False, True):
        cfg = plain_cfg()
        cfg.sim.compile, cfg.rewards = compiled, {"torque": RewardTermCfg(mdp.joint_torques_l2, {}, -0.01)}
        cfg.observations.critic = cfg.observations.estimates = None
        results.append(run(make(cfg), 3, 0.2)[1])
    warnings = [record.getMessage() for record in caplog.records if record.name.startswith("shappy_lab")]
    assert torch.equal(*results) and len(warnings) == 3
    assert warnings[0].startswith("the action stage cannot be compiled, so it runs plainly")


def test_training_compiles_each_stage_once_and_whole(monkeypatch):
    """A break in a graph changes no result, and only costs speed."""
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend, fullgraph=True))
    setup = task_setup(BLIND)
    setup.env.scene.num_envs, setup.agent.num_steps_per_env = 6, 3
    setup.env.sim.compile = True
    train(trainer_of(setup), 2)
    assert len(graphs) == 5, "three stages of the step, the policy, and the loss"
