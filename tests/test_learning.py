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
from shappy_lab.rl.algorithms.muon import orthogonalize
from shappy_lab.rl.networks.layers import normalizer, update_normalizer
from shappy_lab.rl.networks.models import Policy
from shappy_lab.rl.parts.value_heads import ValueHeads
from shappy_lab.scene import FlatTerrainCfg, TerrainGeneratorCfg
from shappy_lab.training.trainer import Trainer


def short_episodes(num_envs=16):
    cfg = task_setup(num_envs=num_envs).env
    cfg.episode_length_s = 0.1
    return cfg


@torch.inference_mode()
def collect_with_stock(runner):
    observations = runner.env.get_observations()
    for _ in range(runner.cfg["num_steps_per_env"]):
        observations, *results = runner.env.step(runner.alg.act(observations))
        runner.alg.process_env_step(observations, *results)
    runner.alg.compute_returns(observations)
    return runner.alg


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
        if ours:
            ppo = collect(Trainer(env, agent))
            rollout = ppo.rollout.actions, ppo.returns, ppo.advantages
        else:
            ppo = collect_with_stock(OnPolicyRunner(RslRlVecEnvWrapper(env), agent.to_rsl_rl()))
            rollout = ppo.storage.actions, ppo.storage.returns, ppo.storage.advantages
        rollout = [values.clone() for values in rollout]
        losses, stats = ppo.update()
        weights = [dict(model.named_parameters()) for model in (ppo.actor, ppo.critic)]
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
    torch.save((teacher := Trainer(env, agent)).state_dict(), tmp_path / "teacher.pt")
    model = agent.to_rsl_rl()["actor"]
    cfg = {"num_steps_per_env": 8, "save_interval": 10, "obs_groups": {"student": ["policy"], "teacher": ["critic"]}}
    cfg |= {"student": model, "teacher": model, "algorithm": {"class_name": "Distillation", "gradient_length": 1}}
    runner, losses = DistillationRunner(RslRlVecEnvWrapper(env, 8), cfg), []
    runner.load(tmp_path / "teacher.pt")
    runner.iteration_callbacks.append(lambda _, it, loss, stats: losses.append(loss["behavior"]))
    runner.learn(20)
    assert (
        torch.equal(runner.alg.teacher.mlp[0].weight, teacher.algorithm.actor.mlp[0].weight)
        and losses[-1] < 0.8 * losses[0]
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
    trainer = Trainer(make(short_episodes()), small_agent(rnn_type, use_mixed_precision=bfloat16, num_mini_batches=1))
    train(trainer, 2)
    storage, ppo = collect(trainer), trainer.algorithm
    ppo.rollout.batch.copy_(torch.arange(len(ppo.rollout.batch)))
    with ppo._autocast():
        kl, surrogate, *_ = ppo._losses()[1].tolist()
    assert abs(kl) < 1e-5 and surrogate == pytest.approx(-storage.advantages.mean().item(), abs=1e-4)


def test_the_update_reads_nothing_back_from_the_device():
    setup = task_setup(num_envs=8)
    setup.agent.algorithm.value_heads = ValueHeadsCfg(
        {"task": 1.0, "style": 1.0, "standing": 1.0, "motor": 1.0}, per_terrain=True
    )
    setup.agent.algorithm.symmetry.use_data_augmentation = True
    trainer = Trainer(make(setup.env), setup.agent)
    collect(trainer)
    guard = trainer.env.capture_check.guard("losses")
    with trainer.env.capture_check.tracing("update"):
        for _ in range(2):
            guard(trainer.algorithm._losses)
    assert guard.problem is None


def cue(env):
    return env.command_manager.get_command("base_velocity")


def follows_cue(env):
    """Best when the first action equals the forward command."""
    return -(env.action_manager.action[:, 0] - cue(env)[:, 0]).square()


def toy_trainer(rewards=None, terrain=None, constraints=None, **algorithm):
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
    return Trainer(
        env, small_agent(gamma=0.0, learning_rate=3e-3, schedule="fixed", use_clipped_value_loss=False, **algorithm)
    )


def cue_error(trainer):
    observations = trainer.env.get_observations()
    return (Policy(trainer.algorithm.actor)(observations)[:, 0] - observations["policy"][:, 0]).abs().mean()


def test_ppo_learns_to_follow_a_cue():
    trainer = toy_trainer()
    before = cue_error(trainer)
    train(trainer, 20)
    assert cue_error(trainer) < 0.12 < 0.35 < before


def test_an_estimator_head_learns_its_target_and_stays_out_of_the_actor():
    trainer = toy_trainer(estimator=EstimatorHeadCfg())
    assert train(trainer, 2)["estimator"] > 0.4 and train(trainer, 15)["estimator"] < 0.15
    assert trainer.algorithm.actor.state_dict().keys() == toy_trainer().algorithm.actor.state_dict().keys()


@pytest.mark.parametrize(
    "symmetry", [SymmetryCfg(5.0), SymmetryCfg(0.0, use_data_augmentation=True)], ids=["loss", "data"]
)
def test_symmetry_keeps_a_policy_symmetric_under_a_lopsided_reward(symmetry):
    errors = []
    for part in (None, symmetry):
        trainer = toy_trainer(symmetry=part)
        train(trainer, 25)
        env, policy = trainer.env, Policy(trainer.algorithm.actor)
        (index, sign), (swap, flip), seen = group_mirror(env, "policy"), action_mirror(env), env.get_observations()
        twin = policy({"policy": seen["policy"][:, index] * sign})
        errors.append((twin - policy(seen)[:, swap] * flip)[:, [0, 3]].abs().mean())
    assert errors[1] < 0.4 * errors[0]


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_tied_weights_stay_exactly_symmetric_and_learn(optimizer):
    def twin_actions_follow_cue(env):
        return follows_cue(env) - (env.action_manager.action[:, 3] + cue(env)[:, 0]).square()

    rewards = {"follow": RewardTermCfg(twin_actions_follow_cue, {}, 50.0)}
    trainer = toy_trainer(rewards, symmetry=SymmetryCfg(tie_weights=True), optimizer=optimizer)
    assert "symmetry" not in train(trainer, 20) and cue_error(trainer) < 0.12
    (index, sign), (swap, flip) = group_mirror(trainer.env, "policy"), action_mirror(trainer.env)
    inputs, actor, critic = torch.randn(50, 3), trainer.algorithm.actor.mlp, trainer.algorithm.critic.mlp
    torch.testing.assert_close(actor(inputs[:, index] * sign), actor(inputs)[:, swap] * flip)
    torch.testing.assert_close(critic(inputs[:, index] * sign), critic(inputs))


def test_muon_makes_the_singular_values_of_an_update_nearly_equal():
    torch.manual_seed(0)
    matrix = torch.randn(40, 16) * torch.logspace(-1.5, 0, 16)
    values = torch.linalg.svdvals(orthogonalize(matrix))
    assert 0.6 < values.min() < values.max() < 1.3 and (orthogonalize(matrix) * matrix).sum() > 0


def test_reward_group_heads_standardise_each_group():
    env = make(task_setup().env)
    heads = ValueHeads(ValueHeadsCfg({"task": 1.0, "style": 1.0, "standing": 1.0, "motor": 1.0}), env)
    advantages = torch.tensor([[1.0, 300.0, 0, 0], [2.0, 100.0, 0, 0], [3.0, 200.0, 0, 0]])[:, None]
    for scale in (1.0, torch.tensor([1000.0, 0.01, 1.0, 1.0])):
        assert heads.combine(advantages * scale).flatten().tolist() == pytest.approx([0, -1, 1], abs=1e-5)
    with pytest.raises(ConfigError, match="each of the task's reward groups: task, style, standing, motor"):
        ValueHeads(ValueHeadsCfg({"task": 1.0}), env)


def test_reward_group_heads_learn_a_small_reward_beside_a_large_noisy_one():
    rewards = {
        "follow": RewardTermCfg(follows_cue, {}, 50.0),
        "noise": RewardTermCfg(lambda env: torch.randn(env.num_envs), {}, 5000.0, "loud"),
    }
    errors = []
    for heads in (None, ValueHeadsCfg({"task": 1.0, "loud": 0.5})):
        trainer = toy_trainer(copy.deepcopy(rewards), value_heads=heads)
        train(trainer, 20)
        errors.append(cue_error(trainer))
    assert errors[1] < 0.2 < 0.3 < errors[0]


def test_terrain_heads_each_learn_their_own_kinds_value():
    field = TerrainGeneratorCfg(sub_terrains={"poor": FlatTerrainCfg(), "rich": FlatTerrainCfg()}, num_cols=2)
    rewards = {"kind": RewardTermCfg(lambda env: 2.0 * env.scene.terrain.terrain_types - 1, {}, 50.0)}
    trainer = toy_trainer(rewards, field, value_heads=ValueHeadsCfg(per_terrain=True))
    train(trainer, 8)
    values = collect(trainer).values[..., 0].mean(dim=0)
    assert values[:32].mean() == pytest.approx(-1, abs=0.1) and values[32:].mean() == pytest.approx(1, abs=0.1)


def test_an_input_that_never_varied_cannot_move_the_policy():
    setup = task_setup(num_envs=8)
    trainer = Trainer(make(setup.env), setup.agent)
    train(trainer, 1)
    seen, policy = trainer.env.get_observations(), Policy(trainer.algorithm.actor)
    leaning = seen["policy"].clone()
    leaning[:, 9:12] = torch.tensor([0.5, 0.5, 0.7])
    torch.testing.assert_close(policy({"policy": leaning}), policy(seen), atol=1e-7, rtol=0)
