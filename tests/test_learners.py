"""SAC, SoloParkour's learner and the skill selector: each learns, resumes and exports."""

import numpy as np
import onnxruntime
import pytest
import torch

from helpers import BLIND, cli, make, task_setup, train
from riddle import Riddle, deployed, error, oracle, riddle_agent
from shappy_lab import rl
from shappy_lab.config import per_device, resolve_for_device
from shappy_lab.deploy.export import export_policy
from shappy_lab.errors import ConfigError
from shappy_lab.rl.agents import COMMON_AGENTS
from shappy_lab.rl.algorithms.solo import Critics, SequenceStore
from shappy_lab.rl.networks.models import Policy
from shappy_lab.runs import Run, TrainedPolicy
from shappy_lab.runs.checkpoint import read_checkpoint
from shappy_lab.training.trainer import Trainer

SMALL = ["--num_envs", 12, "--max_iterations", 2, "--device", "cpu", "agent.evaluation=None"]
SMALL += ["agent.num_steps_per_env=5", "env.curriculum.terrain_levels=None", "env.scene.terrain.num_rows=1"]


def squared_error(trainer, riddle):
    """Of the first action of the actor alone."""
    act, errors = Policy(trainer.algorithm.actor), []
    for _ in range(10):
        actions = act(trainer.env.get_observations())
        errors.append((actions[:, :1] - riddle.velocity).square().mean())
        trainer.env.step(actions)
    return float(torch.stack(errors[2:]).mean())


def test_sac_learns_from_reward_and_its_exported_actor_is_its_mean():
    riddle, agent = Riddle(), riddle_agent()
    agent.algorithm = rl.SacCfg(gamma=0.0, num_return_steps=1, learning_rate=3e-3, mirror_samples=False, batch_size=128)
    agent.algorithm.capacity, agent.algorithm.num_warmup_transitions = 5000, 500
    agent.obs_groups["actor"] = ["critic"]
    cfg = riddle.cfg()
    cfg.compute_final_obs = True
    trainer = riddle.trainer(agent, cfg)
    assert squared_error(trainer, riddle) > 0.8
    train(trainer, 16)
    assert squared_error(trainer, riddle) < 0.3
    seen = trainer.env.get_observations()
    mean = trainer.algorithm._sac.actor(trainer.algorithm._batch(seen))
    torch.testing.assert_close(Policy(trainer.algorithm.actor)(seen), mean, atol=1e-4, rtol=0)


def test_sac_starts_with_the_agents_noise_and_can_reach_the_actions_that_climb():
    setup = task_setup(agent="sac")
    sac = Trainer(env := make(setup.env), setup.agent).algorithm
    seen = sac._batch(env.get_observations())
    actions = torch.stack([sac._sac.actor(seen, stochastic_output=True) for _ in range(50)])
    assert actions.std(dim=0).mean().item() == pytest.approx(setup.agent.init_noise_std, rel=0.15)
    assert sac.actor.mlp[-1].weight.max() >= 3


def test_sacs_noise_has_a_ceiling():
    setup = task_setup(agent="sac")
    sac = Trainer(env := make(setup.env), setup.agent).algorithm
    sac._sac.actor.mlp.output_layer.bias.data[12:] = 50.0
    seen = sac._batch(env.get_observations())
    actions = torch.stack([sac._sac.actor(seen, stochastic_output=True) for _ in range(50)])
    assert actions.std(dim=0).mean().item() == pytest.approx(setup.agent.algorithm.max_noise_std, rel=0.15)
    setup.agent.init_noise_std = 0.9
    with pytest.raises(ConfigError, match="max_noise_std"):
        Trainer(env, setup.agent)


def test_sac_triples_a_budget_that_depends_on_the_device():
    setup = task_setup()
    setup.agent.max_iterations = per_device(cpu=10, cuda=100)
    COMMON_AGENTS["sac"](setup.env, setup.agent)
    resolve_for_device(setup.agent, "cuda")
    assert setup.agent.max_iterations == 300


def test_sac_refuses_what_it_would_ignore():
    setup = task_setup("Shappy-Stairs-CaT-v0", agent="sac")
    with pytest.raises(ConfigError, match="constraints"):
        Trainer(make(setup.env), setup.agent)


def test_a_sequence_store_gives_back_whole_sequences_and_forgets_the_oldest():
    def sequences(first):
        return [torch.arange(3.0)[:, None] + 10 * torch.arange(first, first + 4)]

    store = SequenceStore(sequences(0), 6)
    store.add(sequences(0))
    store.add(sequences(4))
    store.fill([drawn := torch.zeros(3, 200)])
    assert set(drawn[0].tolist()) == {20, 30, 40, 50, 60, 70} and (drawn.diff(dim=0) == 1).all()


def test_solos_returns_stop_at_a_failure_and_bootstrap_at_a_time_out():
    critics = Critics.__new__(Critics)
    critics.__dict__.update(_steps=3, _cfg=rl.SoloCfg(lam=0.5))
    going, failed, timed_out = [1.0, 0.9, 0], [1.0, 0, 0], [1.0, 0, 1]
    outcomes = torch.tensor([going, going, going, going, failed, timed_out, going, going, going])
    returns = critics._returns(outcomes, torch.tensor([2.0, 4, 8]).repeat_interleave(3))
    assert returns.tolist() == pytest.approx([1 + 0.45 * (4 + 8.2), 1 + 0.45 * (4 + 1), 1 + 0.45 * (4 + 4), 8.2, 1, 4])


def test_solo_outdoes_a_wrong_teacher_by_reward():
    riddle, agent = Riddle(), riddle_agent()
    teachers, cfg = [oracle(riddle, 0.2)], riddle.cfg(1)
    agent.actor.rnn_type, agent.obs_groups["actor"] = "gru", ["critic"]
    agent.distillation = rl.SoloCfg({"flat": 0}, learning_rate=5e-3, gamma=0.0, imitation_weights=(0, 0), noise_std=0.5)
    agent.distillation.action_limit = 1.2
    agent.distillation.teacher_capacity = agent.distillation.own_capacity = 2000
    teachers[0].lend_groups(cfg, 0)
    train(trainer := riddle.trainer(agent, cfg, teachers), 12)
    assert error(deployed(trainer, riddle)) < 0.3  # the teacher's is 0.64


def test_the_selector_learns_which_specialist_to_trust_and_leaves_both_unchanged():
    riddle, agent = Riddle(), riddle_agent()
    teachers, cfg = [oracle(riddle, -1.0), oracle(riddle)], riddle.cfg()
    agent.algorithm, agent.obs_groups["actor"] = rl.SelectorCfg(period=2, gamma=0.0, speed_factors=[1.0]), ["critic"]
    agent.algorithm.adopt(teachers, ["flat"])
    for number, item in enumerate(teachers):
        item.lend_groups(cfg, number)
    train(trainer := riddle.trainer(agent, cfg, teachers), 8)
    trainer.collect()
    assert trainer.algorithm.update()[1]["Selector/teacher_1"] > 0.9 and squared_error(trainer, riddle) < 1e-6
    for specialist, item in zip(trainer.algorithm.actor.specialists, teachers, strict=True):
        torch.testing.assert_close(specialist.state_dict(), item.actor.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("learner", ["sac", "solo", "selector"])
def test_a_run_resumes_where_it_stood_and_its_onnx_file_acts_as_it_does(learner, parkour_teacher, tmp_path):
    teacher = parkour_teacher
    small_solo = ["agent.distillation.teacher_capacity=40", "agent.algorithm.num_mini_batches=12"]
    options = {
        "sac": [BLIND, "--agent", "sac", "agent.algorithm.num_warmup_transitions=40", "agent.algorithm.num_updates=2"],
        "solo": ["Shappy-Parkour-Solo-v0", *small_solo, "--teacher", teacher],
        "selector": ["Shappy-Parkour-Selector-v0", "--teacher", teacher, teacher],
    }
    folder = tmp_path / "run"
    assert cli("train", "--task", *options[learner], "--log_dir", folder, *SMALL) == 0
    assert cli("train", "--resume", folder, "--max_iterations", 1) == 0
    assert Run(folder).iterations()[0] == 2
    before, after = (read_checkpoint(folder / f"model_{n}.pt")["actor_state_dict"] for n in (1, 2))
    assert all((after[key] - before[key]).abs().max() < 0.1 for key in before if key.startswith("mlp"))

    policy = TrainedPolicy.load(folder)
    export_policy(policy, tmp_path)
    assert (tmp_path / "policy.json").exists() == (learner == "sac")
    session, seen = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), policy.env.get_observations()
    inputs = {item.name: np.zeros(item.shape, np.float32) for item in session.get_inputs()}
    inputs["obs"] = torch.cat([seen[group] for group in policy.actor.obs_groups], dim=1).numpy()
    if learner == "solo":
        inputs["depth"] = seen["depth"].numpy()
    np.testing.assert_allclose(session.run(None, inputs)[0], Policy(policy.actor)(seen), atol=1e-5)
