"""PPO and its parts."""

import copy

import pytest
import torch
from rsl_rl.runners import DistillationRunner, OnPolicyRunner

from helpers import collect, group, make, plain_cfg, small_agent, task_setup, train
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.managers import ObservationTermCfg, RewardTermCfg
from shappy_lab.mdp.mirror import action_mirror, group_mirror
from shappy_lab.rl import (
    EstimatorHeadCfg,
    RslRlVecEnvWrapper,
    SymmetryCfg,
    ValueHeadsCfg,
)
from shappy_lab.rl.layers import normalizer, update_normalizer
from shappy_lab.rl.models import Policy
from shappy_lab.rl.runner import Runner
from shappy_lab.rl.value_heads import ValueHeads
from shappy_lab.scene import FlatTerrainCfg, TerrainGeneratorCfg


def short_episodes(num_envs=16):
    cfg = task_setup(num_envs=num_envs).env
    cfg.episode_length_s = 0.1
    return cfg


@pytest.mark.parametrize("rnn_type", [None, "gru", "lstm"])
def test_with_no_parts_it_gives_the_numbers_of_stock_ppo(rnn_type):
    agent, results = small_agent(rnn_type), []
    for ours in (True, False):
        cfg = short_episodes()
        cfg.sim.gravity, cfg.events.reset_base.params["pose_range"] = (
            (0, 0, 0),
            {"z": (1, 1)},
        )  # contacts amplify rounding
        env = make(cfg)
        runner = Runner(env, agent) if ours else OnPolicyRunner(RslRlVecEnvWrapper(env), agent.to_rsl_rl())
        storage = collect(runner)
        rollout = {name: getattr(storage, name).clone() for name in ("actions", "returns", "advantages")}
        runner.alg.learning_rate = 1e-3
        losses, stats = runner.alg.update()
        weights = [dict(model.named_parameters()) for model in (runner.alg.actor, runner.alg.critic)]
        results.append((rollout, losses, stats["Optimizer/learning_rate"], weights))
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-3)


def test_stock_rsl_rl_trains_on_the_wrapper(tmp_path):
    runner = OnPolicyRunner(RslRlVecEnvWrapper(make(short_episodes()), 8), small_agent().to_rsl_rl(), str(tmp_path))
    runner.logger.git_status_repos = []
    before = runner.alg.actor.mlp[0].weight.clone()
    runner.learn(2, init_at_random_ep_len=True)
    assert (tmp_path / "model_1.pt").exists() and not torch.equal(before, runner.alg.actor.mlp[0].weight)


def test_stock_rsl_rl_distils_one_of_our_checkpoints_on_the_wrapper(tmp_path):
    env, agent = make(short_episodes()), small_agent()
    agent.obs_groups["actor"], agent.actor.output_gain = ["critic"], 3.0
    (teacher := Runner(env, agent)).save(tmp_path / "teacher.pt")
    model = agent.to_rsl_rl()["actor"]
    cfg = {"num_steps_per_env": 8, "save_interval": 10, "obs_groups": {"student": ["policy"], "teacher": ["critic"]}}
    cfg |= {"student": model, "teacher": model, "algorithm": {"class_name": "Distillation", "gradient_length": 1}}
    runner, losses = DistillationRunner(RslRlVecEnvWrapper(env, 8), cfg), []
    runner.load(tmp_path / "teacher.pt")
    runner.iteration_callbacks.append(lambda _, it, loss, stats: losses.append(loss["behavior"]))
    runner.learn(6)
    assert (
        torch.equal(runner.alg.teacher.mlp[0].weight, teacher.alg.actor.mlp[0].weight) and losses[-1] < 0.8 * losses[0]
    )


def test_the_normaliser_keeps_the_statistics_that_rsl_rls_own_would():
    ours, stock = normalizer(3), normalizer(3)
    for shift in (0.0, 5.0):
        update_normalizer(ours, values := torch.randn(50, 3) * torch.tensor([0.1, 1, 30]) + shift)
        stock.update(values)
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())


@pytest.mark.parametrize("rnn_type", [None, "gru"])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_before_an_update_the_stored_rollout_replays_with_its_recorded_probabilities(rnn_type, bfloat16):
    runner = Runner(make(short_episodes()), small_agent(rnn_type, use_mixed_precision=bfloat16, num_mini_batches=1))
    train(runner, 2)
    storage, ppo = collect(runner), runner.alg
    ppo.rollout.batch.copy_(torch.arange(len(ppo.rollout.batch)))
    with ppo._precision():
        kl, surrogate, *_ = ppo._losses()[1].tolist()
    assert abs(kl) < 1e-5 and surrogate == pytest.approx(-storage.advantages.mean().item(), abs=1e-4)


def test_the_update_reads_nothing_back_from_the_device():
    setup = task_setup(num_envs=8)
    setup.agent.algorithm.value_heads = ValueHeadsCfg({"task": 1.0, "style": 1.0, "motor": 1.0}, per_terrain=True)
    setup.agent.algorithm.symmetry.use_data_augmentation = True
    runner = Runner(make(setup.env), setup.agent)
    collect(runner)
    guard = runner.task_env.capture_check.guard("losses")
    with runner.task_env.capture_check.tracing("update"):
        for _ in range(2):
            guard(runner.alg._losses)
    assert guard.problem is None


def cue(env):
    return env.command_manager.get_command("base_velocity")


def follows_cue(env):
    """Best when the first action equals the forward command."""
    return -(env.action_manager.action[:, 0] - cue(env)[:, 0]).square()


def toy_runner(rewards=None, terrain=None, constraints=None, **algorithm):
    """A one-step problem on the real machinery, with the physics switched off."""
    cfg = plain_cfg(64, terrain=terrain)
    cfg.commands = {"base_velocity": mdp.UniformVelocityCommandCfg(resampling_time_range=(0.02, 0.02))}
    seen = group(cue=ObservationTermCfg(mdp.generated_commands, {"command_name": "base_velocity"}))
    cfg.observations = {
        "policy": seen,
        "critic": seen,
        "estimates": group(product=ObservationTermCfg(lambda env: cue(env)[:, 1:].prod(1, True))),
    }
    cfg.rewards, cfg.terminations = rewards or {"follow": RewardTermCfg(follows_cue, {}, 50.0)}, None
    env = make(cfg.replace(constraints=constraints))
    env.sim.step = env.sim.refresh = lambda: None
    return Runner(
        env, small_agent(gamma=0.0, learning_rate=3e-3, schedule="fixed", use_clipped_value_loss=False, **algorithm)
    )


def cue_error(runner):
    observations = runner.task_env.get_observations()
    return (Policy(runner.alg.actor)(observations)[:, 0] - observations["policy"][:, 0]).abs().mean()


def test_ppo_learns_to_follow_a_cue():
    runner = toy_runner()
    before = cue_error(runner)
    train(runner, 20)
    assert cue_error(runner) < 0.12 < 0.35 < before


def test_an_estimator_head_learns_its_target_and_stays_out_of_the_actor():
    runner = toy_runner(estimator=EstimatorHeadCfg())
    assert train(runner, 2)["estimator"] > 0.4 and train(runner, 15)["estimator"] < 0.15
    assert runner.alg.actor.state_dict().keys() == toy_runner().alg.actor.state_dict().keys()


@pytest.mark.parametrize(
    "symmetry", [SymmetryCfg(5.0), SymmetryCfg(0.0, use_data_augmentation=True)], ids=["loss", "data"]
)
def test_symmetry_keeps_a_policy_symmetric_under_a_lopsided_reward(symmetry):
    errors = []
    for part in (None, symmetry):
        runner = toy_runner(symmetry=part)
        train(runner, 15)
        env, policy = runner.task_env, Policy(runner.alg.actor)
        (index, sign), (swap, flip), seen = group_mirror(env, "policy"), action_mirror(env), env.get_observations()
        twin = policy({"policy": seen["policy"][:, index] * sign})
        errors.append((twin - policy(seen)[:, swap] * flip)[:, [0, 3]].abs().mean())
    assert errors[1] < 0.4 * errors[0]


def test_reward_group_heads_standardise_each_group():
    env = make(task_setup().env)
    heads = ValueHeads(ValueHeadsCfg({"task": 1.0, "style": 1.0, "motor": 1.0}), env)
    advantages = torch.tensor([[1.0, 300.0, 0.0], [2.0, 100.0, 0.0], [3.0, 200.0, 0.0]])[:, None]
    for scale in (1.0, torch.tensor([1000.0, 0.01, 1.0])):
        assert heads.combine(advantages * scale).flatten().tolist() == pytest.approx([0, -1, 1], abs=1e-5)
    with pytest.raises(ConfigError, match="each of the task's reward groups: task, style, motor"):
        ValueHeads(ValueHeadsCfg({"task": 1.0}), env)


def test_reward_group_heads_learn_a_small_reward_beside_a_large_noisy_one():
    rewards = {
        "follow": RewardTermCfg(follows_cue, {}, 50.0),
        "noise": RewardTermCfg(lambda env: torch.randn(env.num_envs), {}, 5000.0, "loud"),
    }
    errors = []
    for heads in (None, ValueHeadsCfg({"task": 1.0, "loud": 0.5})):
        runner = toy_runner(copy.deepcopy(rewards), value_heads=heads)
        train(runner, 20)
        errors.append(cue_error(runner))
    assert errors[1] < 0.2 < 0.3 < errors[0]


def test_terrain_heads_each_learn_their_own_kinds_value():
    field = TerrainGeneratorCfg(sub_terrains={"poor": FlatTerrainCfg(), "rich": FlatTerrainCfg()}, num_cols=2)
    rewards = {"kind": RewardTermCfg(lambda env: 2.0 * env.scene.terrain.terrain_types - 1, {}, 50.0)}
    runner = toy_runner(rewards, field, value_heads=ValueHeadsCfg(per_terrain=True))
    train(runner, 8)
    values = collect(runner).values[..., 0].mean(dim=0)
    assert values[:32].mean() == pytest.approx(-1, abs=0.1) and values[32:].mean() == pytest.approx(1, abs=0.1)


def test_an_input_that_never_varied_cannot_move_the_policy():
    setup = task_setup(num_envs=8)
    runner = Runner(make(setup.env), setup.agent)
    train(runner, 1)
    seen, policy = runner.task_env.get_observations(), Policy(runner.alg.actor)
    leaning = seen["policy"].clone()
    leaning[:, 9:12] = torch.tensor([0.5, 0.5, 0.7])
    torch.testing.assert_close(policy({"policy": leaning}), policy(seen), atol=1e-7, rtol=0)
