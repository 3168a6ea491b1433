"""PIE: its equations, its rewards, and how its estimator and its policy are kept apart."""

import pytest
import torch

from helpers import collect, make, task_setup, train
from shappy_lab.config import resolve_for_device
from shappy_lab.envs.preflight import ideal_promotion_rates
from shappy_lab.errors import ConfigError
from shappy_lab.mdp.mirror import action_mirror, group_mirror
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.networks.models import build_actor
from shappy_lab.runs import Setup
from shappy_lab.training.trainer import Trainer

TASK = "A1-Parkour-PIE-Paper-v0"


def small(num_envs=4, task=TASK):
    setup = task_setup(task, num_envs)
    setup.env.scene.terrain.num_cols, setup.agent.algorithm.num_mini_batches = 5, 1
    setup.agent.algorithm.use_mixed_precision = False
    return setup


@pytest.fixture(scope="module")
def trainer():
    setup = small()
    setup.agent.actor.encoder = setup.agent.actor.encoder.replace(kl_weight=1.0, free_bits=0.0, standardise=False)
    collect(trainer := Trainer(make(setup.env), setup.agent))
    return trainer


def test_the_published_sizes():
    setup = Setup.of_task(TASK)
    for cfg in (setup.env, setup.agent):
        resolve_for_device(cfg, "cuda")
    setup.env.scene.num_envs, setup.env.scene.terrain.num_cols, setup.env.sim.device = 2, 5, "cpu"
    env = make(setup.env)
    shapes, actor = env.observation_manager.group_obs_dim, build_actor(ObservationLayout.of(env, setup.agent))
    assert shapes == {"policy": (10 * 45,), "critic": (45 + 3 + 187,), "estimates": (4,), "depth": (2, 60, 80)}
    assert actor.mlp[0].in_features == 100 and actor.encoder.places.shape == (17, 128)
    data, action = env.scene.robot.data, env.action_manager.get_term("joint_pos")
    torch.testing.assert_close(env.get_observations()["critic"][:, 9:21], data.joint_pos)
    assert action.scale.tolist() == [1.0] * 12 and action.cfg.use_default_offset


def test_every_reward_term_has_its_published_value():
    env = make(small(1).env)
    data, actions, rewards = env.scene.robot.data, env.action_manager, env.reward_manager
    env.command_manager.get_command("base_velocity")[:] = torch.tensor([1.0, 0.0, 0.7])
    data.root_lin_vel_b[:], data.root_ang_vel_b[:] = torch.tensor([0.5, 0, 0.2]), torch.tensor([1.0, 2.0, 0.2])
    data.projected_gravity_b[:] = torch.tensor([0.6, 0, -0.8])
    data.applied_torque[:], data.joint_vel[:], data.joint_acc[:] = -5.0, 2.0, 100.0
    forces, names = env.scene["contact_forces"].data.peak_force, env.scene["contact_forces"].body_names
    forces[:] = torch.tensor([5.0 * (name in ("trunk", "FL_calf", "FR_foot")) for name in names])
    for value in (0.0, 1.0, 3.0):
        actions.apply(value * torch.eye(12)[:1])
        values = {name: float(term() * term.cfg.weight) for name, term in rewards.terms.items()}
    assert values == pytest.approx(
        {
            "track_lin_vel_xy_exp": 1.5 * 0.367879,
            "track_ang_vel_z_exp": 0.5 * 0.367879,
            "lin_vel_z_l2": -0.04,
            "ang_vel_xy_l2": -0.25,
            "flat_orientation_l2": -0.36,
            "dof_acc_l2": -0.03,
            "joint_power": -0.0024,
            "collision": -20.0,
            "action_rate_l2": -0.04,
            "smoothness": -0.01,
        },
        rel=1e-5,
    )


def test_the_literal_loss_is_the_sum_of_five_terms_on_raw_targets(trainer):
    ppo, part = trainer.algorithm, trainer.algorithm.encoder_part
    batch = ppo._inspect(torch.arange(4))
    code, seen = batch.actor_output.code, batch.observations
    code["log_variance"] = torch.full_like(code["latent"], -12.0)
    following, same = ppo.rollout.observations["policy"][1:, :, :45].flatten(0, 1), ppo.rollout.dones.flatten() == 0
    predicted = part.decoder(torch.cat([code[name] for name in ("velocity", "clearance", "map", "latent")], dim=1))
    mse = torch.nn.functional.mse_loss
    expected = {
        "velocity": mse(code["velocity"], seen["critic"][:, 45:48]),
        "clearance": mse(code["clearance"], seen["estimates"]),
        "next_frame": mse(predicted[same], following[same]),
        "latent_kl": 0.5 * (code["latent"].square() + 11).sum(dim=1).mean(),
        "height_map": mse(part.map_decoder(code["map"]), seen["critic"][:, 48:]),
    }
    torch.testing.assert_close(part.losses(batch), expected, rtol=1e-3, atol=0)
    assert part.weights == dict.fromkeys(expected, 1.0)


def test_the_actors_and_the_estimators_gradients_are_kept_apart(trainer):
    ppo = trainer.algorithm
    ppo.rollout.batch.copy_(torch.arange(4))

    def reaches(loss, module):
        grads = torch.autograd.grad(loss, list(module.parameters()), allow_unused=True, retain_graph=True)
        return [grad is not None and bool(grad.any()) for grad in grads]

    batch = ppo._minibatch()
    policy_loss, estimator_loss = ppo._objective(batch)[0], sum(ppo.encoder_part.losses(batch).values())
    assert all(reaches(policy_loss, ppo.actor.mlp)) and not any(reaches(policy_loss, ppo.actor.encoder))
    assert all(reaches(estimator_loss, ppo.actor.encoder)) and not any(reaches(estimator_loss, ppo.actor.mlp))


def test_depth_is_stored_once_for_each_capture(trainer):
    assert (
        trainer.algorithm._images.images.shape == (6, 4, 2, 32, 32)
        and "depth" not in trainer.algorithm.rollout.observations
    )


def test_its_commands_can_earn_promotion_on_every_track(trainer):
    env = trainer.env
    rates = ideal_promotion_rates(env, env.cfg.curriculum["terrain_levels"], 0.9)
    assert rates.keys() == {"gaps", "step", "hurdles", "stairs"} and min(rates.values()) >= 0.9


@pytest.fixture(scope="module")
def held():
    setup = small(10, "A1-Parkour-PIE-v0")
    train(trainer := Trainer(make(setup.env), setup.agent), 2)
    return trainer


def test_a_held_code_keeps_the_estimators_steps_out_of_the_policys_ratio(held):
    ppo = collect(held)
    for parameter in ppo.actor.encoder.parameters():
        parameter.data.mul_(1.2)
    ppo.rollout.batch.copy_(torch.arange(10))
    output = ppo._minibatch().actor_output
    torch.testing.assert_close(output.output, ppo.means.flatten(0, 1))
    assert (output.code["latent"] - output.fed_code["latent"]).abs().mean() > 0.01
    ppo.update()


@pytest.mark.parametrize(("progress", "robots"), [(0.0, 10), (0.3, 5), (0.6, 0)])
def test_the_truth_is_withdrawn_robot_by_robot(held, progress, robots):
    part, seen = held.algorithm.encoder_part, held.env.get_observations()
    part.start_rollout(progress)
    code = {name: torch.full((10, width), 9.0) for name, width in held.algorithm.actor.encoder.widths.items()}
    fed = part.substitute(code, {**seen, **part.annotate(seen)})
    assert (fed["map"] == part.height_map(seen)).all(dim=1).sum() == robots
    assert (fed["map"] == 9).all(dim=1).sum() == 10 - robots and (fed["latent"] == 9).all()


def test_the_policy_behind_a_held_code_is_symmetric(held):
    actor, (twins, signs), (swap, flip) = (
        held.algorithm.actor,
        group_mirror(held.env, "policy"),
        action_mirror(held.env),
    )
    inputs, code = torch.randn(20, len(twins)), {name: torch.randn(20, n) for name, n in actor.encoder.widths.items()}
    feet = [1, 0, 3, 2]
    mirrored = code | {"velocity": code["velocity"] * torch.tensor([1, -1, 1]), "clearance": code["clearance"][:, feet]}
    actions = actor.mlp(actor.join(inputs, code))
    torch.testing.assert_close(actor.mlp(actor.join(inputs[:, twins] * signs, mirrored)), actions[:, swap] * flip)


def test_a_code_that_cannot_be_held_is_refused():
    setup = task_setup()
    setup.agent.algorithm.hold_code = True
    with pytest.raises(ConfigError, match="needs an encoder"):
        Trainer(make(setup.env), setup.agent)
    setup = small(task="A1-Parkour-PIE-v0")
    setup.agent.algorithm.symmetry.tie_weights = False
    with pytest.raises(ConfigError, match="tied weights"):
        setup.agent.check()
