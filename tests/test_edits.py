"""Every edit of a running environment's config takes effect, or raises and is undone."""

import functools

import gymnasium
import numpy as np
import pytest
import torch

from helpers import BLIND, make, plain_cfg, run, task_setup
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.managers import CurriculumTermCfg, EventTermCfg, RewardTermCfg
from shappy_lab.sim.graphs import record_trace


def constant(env, value: float):
    return torch.ones_like(env.reward_buf) * value


def branching(env, value: float):
    return torch.ones_like(env.reward_buf) * (value if value > 0 else -value)


def simple(recorder=None, func=constant, **changes):
    cfg = plain_cfg().replace(rewards={"mine": RewardTermCfg(func, {"value": 1.0}, 50.0)}, **changes)
    cfg.observations.critic = cfg.observations.estimates = None
    env = make(cfg, recorder)
    run(env, 5)
    return env


def reward(env):
    return round(run(env, 5)[1][0].item(), 4)


@pytest.fixture(params=[None, record_trace], ids=["eager", "replayed"])
def recorder(request):
    return request.param


@pytest.mark.parametrize("func", [constant, branching])
def test_every_edit_through_a_held_dict_counts(recorder, func):
    env = simple(recorder, func)
    held = env.cfg.rewards["mine"].params
    for value in (2.0, 3.0, 4.0):
        held["value"] = value
        assert reward(env) == value
    assert not any(stage.problem for stage in env.stages)


def test_a_nested_parameter_counts(recorder):
    start = {"pose_range": {"x": (0.0, 0.0)}, "velocity_range": {}}
    env = simple(recorder, events={"start": EventTermCfg(mdp.reset_root_state_uniform, start, "reset")})
    env.cfg.episode_length_s = 0.02
    for x in (1.0, 2.0):
        env.cfg.events["start"].params["pose_range"]["x"] = (x, x)
        assert run(env, 5)[3].all() and env.sim.qpos[:, 0].tolist() == [x, x]


def test_the_action_scale_and_limit_and_the_reward_floor_count(recorder):
    env = simple(recorder)
    env.cfg.actions.joint_pos.scale, env.cfg.action_limit = 0.1, 0.5
    run(env, 5, action=1.0)
    term = env.action_manager.get_term("joint_pos")
    assert (term.processed_actions - term.offset).flatten().tolist() == pytest.approx([0.05] * 24, abs=1e-6)
    env.cfg.rewards["mine"].weight = -50.0
    assert reward(env) == -1
    env.cfg.only_positive_rewards = True
    assert reward(env) == 0


def test_a_schedules_end_counts_and_an_edit_of_its_target_holds(recorder):
    params = {"target": "rewards.mine.weight", "end": 100.0, "steps": 2}
    env = simple(recorder, curriculum={"rise": CurriculumTermCfg(mdp.schedule, params)})
    assert reward(env) == 2
    env.cfg.curriculum["rise"].params["end"] = 150.0
    assert reward(env) == 3
    env.cfg.rewards["mine"].weight = 25.0
    assert reward(env) == 0.5


def test_a_parameter_is_compiled_for_once_however_often_it_is_edited(monkeypatch):
    graphs = []
    compile = functools.partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph)
    monkeypatch.setattr(torch, "compile", compile)
    env = simple(sim=plain_cfg().sim.replace(compile=True))
    for value in range(2, 14):
        env.reward_manager.set_term_cfg("mine", RewardTermCfg(constant, {"value": float(value)}, 50.0))
        assert reward(env) == value
    assert len(graphs) == 6, "three stages, before and after the first edit"


def test_moving_shipped_parameters_into_tensors_changes_no_result():
    results = []
    for recorder in (None, lambda action: action):
        env = make(task_setup().env, recorder)
        run(env, 2)
        for section in (env.cfg.rewards, env.cfg.terminations):
            for term in vars(section).values():
                term.params.update({name: 0.9 * x for name, x in term.params.items() if isinstance(x, float)})
        env.cfg.events.push.params["velocity_range"]["x"] = (0.1, 0.2)
        results.append(run(env, 6, 0.1)[:2])
    torch.testing.assert_close(*results)
    assert isinstance(env.reward_manager.terms["track_ang_vel_z_exp"].params["std"], torch.Tensor)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda cfg: setattr(cfg, "decimation", 2), "env.decimation cannot change"),
        (lambda cfg: setattr(cfg.rewards, "alive", None), "env.rewards.alive cannot change"),
        (lambda cfg: setattr(cfg.scene.robot.actuators["legs"], "stiffness", 9.0), "legs.stiffness cannot change"),
        (lambda cfg: cfg.scene.robot.minor_colliders.append("torso"), "minor_colliders cannot change"),
        (lambda cfg: setattr(cfg.actions.joint_pos, "delay_range_s", (0, 0.1)), "delay_range_s was read when"),
        (lambda cfg: cfg.events.mass.params.update(operation="add"), "mass.params.operation was read when"),
        (lambda cfg: cfg.curriculum.penalties.params.update(group="motor"), "params.group was read when"),
        (lambda cfg: cfg.rewards.trot.params.update(height=-1.0), "trot.params.height = -1.0"),
        (lambda cfg: cfg.rewards.trot.params.update(hieght=1.0), "Did you mean 'height'"),
    ],
)
def test_an_edit_that_cannot_take_effect_raises_and_is_undone(edit, words, stairs):
    before = repr(stairs.cfg)
    edit(stairs.cfg)
    with pytest.raises(ConfigError, match=words):
        run(stairs, 1)
    assert repr(stairs.cfg) == before and run(stairs, 1)[1].isfinite().all()


@pytest.fixture(scope="module")
def stairs():
    return make(task_setup().env)


def test_environments_disturb_neither_each_other_nor_torch():
    def trajectory(disturb):
        env = gymnasium.make(BLIND, render_mode=None)
        rows = [env.reset(seed=3)[0]["policy"]]
        for _ in range(3):
            disturb()
            rows.append(env.step(np.zeros(12, np.float32))[0]["policy"])
        return np.array(rows)

    other = gymnasium.make(BLIND)
    state = torch.get_rng_state()
    alone = trajectory(lambda: None)
    assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(alone, trajectory(lambda: (other.reset(seed=1), torch.rand(5))))
