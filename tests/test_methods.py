"""The published methods: their equations, and that the distinctive part of each one learns."""

import math

import pytest
import torch

from helpers import collect, train
from riddle import ENVS, Riddle, deployed, error, riddle_agent
from shappy_lab import rl
from shappy_lab.rl.methods import dreamwaq, him, transition, vae
from shappy_lab.rl.networks import layers
from shappy_lab.rl.networks.encoder import squared_error
from shappy_lab.rl.networks.models import gaussian_kl
from shappy_lab.rl.parts.diagnostics import PATIENCE, Alarms

T = torch.tensor
WIDE = {"hidden_dims": [32, 32]}


def test_the_equations_give_their_published_values():
    assert squared_error(torch.zeros(1, 11), 0.3 * torch.eye(11)[:1]) == pytest.approx(0.008182, abs=1e-6)
    assert vae.kl_by_unit(T([[1.0]]), T([[0.25]]).log()) == pytest.approx(0.81815, abs=1e-5)
    assert dreamwaq.estimate_probability(T([0.5, 1.0, 1.5])) == pytest.approx(0.53788, abs=1e-5)
    assert him.swapped_loss(torch.zeros(8, 32), torch.zeros(8, 32), 3.0) == pytest.approx(0.10830, abs=1e-5)
    following = T([[1.0, 0.0], [0.5, 0.0]])
    assert transition.transition_loss(T([[0.8, 0.0]]), following, T([[True], [False]])) == pytest.approx(0.79)
    assert gaussian_kl(T([[0.0]]), T([0.0]), T([[1.0]]), T([2.0]).log()) == pytest.approx(0.44315, abs=1e-5)
    half = torch.full((12,), 0.5).log()
    assert gaussian_kl(torch.zeros(1, 12), half, torch.full((1, 12), 0.05), half) == pytest.approx(0.06, abs=1e-5)


def test_free_bits_put_no_gradient_on_a_quiet_unit():
    kl = T([0.01, 0.5], requires_grad=True)
    (loss := vae.free_bits_loss(kl, 0.1)).backward()
    assert loss.item() == pytest.approx(0.6) and kl.grad.tolist() == [0, 1]


def test_sinkhorn_gives_each_sample_a_whole_assignment_and_spreads_them():
    torch.manual_seed(0)
    scores = 0.1 * torch.randn(256, 8) + 0.5 * torch.eye(8)[0]
    shares = him.assignments(scores)
    assert torch.allclose(shares.sum(dim=1), T(1.0)) and shares.mean(dim=0).max() < 0.15


def test_rmas_convolutions_take_50_frames_to_11_7_and_3():
    values, lengths = torch.zeros(1, 50 * 4), []
    for layer in layers.temporal_convolution(50, 4, 32, rl.RmaCfg().convolutions, 8):
        values = layer(values)
        lengths += [values.shape[-1]] * isinstance(layer, torch.nn.Conv1d)
    assert lengths == [11, 7, 3] and values.shape == (1, 8)


@pytest.mark.parametrize(("kernel", "stride", "frames"), [(8, 4, 50), (5, 1, 5), (2, 3, 10)])
def test_a_windowed_convolution_is_the_plain_one(kernel, stride, frames):
    layer, values = layers.WindowedConv1d(3, 4, kernel, stride), torch.randn(2, 3, frames)
    torch.testing.assert_close(layer(values), torch.nn.Conv1d.forward(layer, values))


def test_a_mixture_weighs_its_experts_by_the_gate():
    mixture = layers.Mixture(1, [torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)]).requires_grad_(False)
    mixture.gate.bias[:] = T([0, math.log(3)])
    mixture.experts[0].bias[:], mixture.experts[1].bias[:] = 1, 5
    assert mixture(torch.zeros(1, 1)) == pytest.approx(4)


def trained(encoder, iterations, reward="answer", frames=2, silence=(), **algorithm):
    riddle = Riddle()
    trainer = riddle.trainer(riddle_agent(encoder, **algorithm), riddle.cfg(frames, reward))
    trainer.algorithm.encoder_part.weights.update(dict.fromkeys(silence, 0.0))
    train(trainer, iterations)
    return trainer, deployed(trainer, riddle)


def separation(latent, sign):
    """The share of the latent's variance that goes with a sign."""
    return float(
        (latent * sign).mean(dim=0).sub(latent.mean(dim=0) * sign.mean()).square().sum() / latent.var(dim=0).sum()
    )


def test_the_estimator_recovers_a_hidden_value_and_the_actor_uses_it():
    encoder = rl.EstimatorCfg(targets=["base_lin_vel"], **WIDE)
    _, seen = trained(encoder, 15)
    # The actor sees one frame beside the estimate, and no function of one frame has an error under 1.
    assert error(seen, "estimate") < 0.05 and error(seen) < 0.15
    assert error(trained(encoder, 15, silence=["estimate"])[1], "estimate") > 0.5


@pytest.mark.parametrize(
    ("encoder", "loss"),
    [
        (rl.DreamWaqCfg(latent_dim=2, decoder_dims=[3], **WIDE), "next_frame"),
        (rl.HimCfg(latent_dim=4, num_prototypes=8, temperature=0.3, **WIDE), "swap"),
        (rl.TarCfg(latent_dim=4, transition_dims=[2], privileged=["critic/frame"], **WIDE), "transition"),
    ],
    ids=["dreamwaq", "him", "tar"],
)
def test_the_latent_comes_to_hold_what_the_next_frame_depends_on(encoder, loss):
    """The predictors are too narrow to work out the nonlinearity, so the latent must."""
    _, seen = trained(encoder, 20)
    _, without = trained(encoder, 20, silence=[loss])
    assert error(seen, "velocity") < 0.1
    least = 0.2 if loss == "transition" else 0.3  # one of TAR's four units makes a quarter
    assert separation(seen["latent"], seen["next"]) > least and separation(without["latent"], without["next"]) < 0.1


def test_slrs_critic_trains_its_encoder_with_nothing_privileged():
    encoder = rl.SlrCfg(latent_dim=1, **WIDE)
    frozen, trainer = (trained(encoder, 6, "luck", 6, encoder_learning_rate=rate)[0] for rate in (1e-12, None))
    assert train(trainer, 1)["value"] < 0.1 < 0.5 < train(frozen, 1)["value"]
    trainer.algorithm.rollout.batch[:] = torch.arange(len(trainer.algorithm.rollout.batch))
    before = trainer.algorithm._losses()[0]
    trainer.algorithm.rollout.observations["critic"].normal_()
    assert trainer.algorithm._losses()[0] == before


def test_cts_students_learn_the_teachers_latent():
    encoder = rl.CtsCfg(latent_dim=4, **WIDE)
    trainer, seen = trained(encoder, 20)
    _, without = trained(encoder, 20, silence=["imitation"])
    assert error(seen) < 0.1 and separation(seen["latent"], seen["truth"]) > 0.8
    assert separation(without["latent"], without["truth"]) < 0.4
    part = trainer.algorithm.encoder_part
    assert part.uses_privileged[:, 0].tolist() == [False, True, True, True] * (ENVS // 4)
    assert part.weight_advantages(torch.ones(1, ENVS, 1)).mean() == pytest.approx(2)
    assert squared_error(torch.eye(32)[:1], torch.eye(32)[1:2]) == pytest.approx(0.0625)


def test_rma_trains_on_the_true_factors_and_then_only_adapts():
    riddle = Riddle()
    encoder = rl.RmaCfg(factors=["base_lin_vel"], factor_dims=[8], latent_dim=2, channels=16, convolutions=[(2, 1)])
    trainer = riddle.trainer(riddle_agent(encoder))
    weights, ppo = trainer.algorithm.encoder_part.weights, trainer.algorithm
    weights["imitation"] = 0.0
    train(trainer, 12)
    assert collect(trainer).rewards.mean() > -0.4 and error(deployed(trainer, riddle)) > 0.5
    ppo.rollout.step = 0
    weights["imitation"], ppo.progress = 1.0, 0.9
    frozen = [item.clone() for item in (*ppo.actor.mlp.parameters(), *ppo.encoder_part.teacher.parameters())]
    train(trainer, 10)
    assert all(map(torch.equal, frozen, (*ppo.actor.mlp.parameters(), *ppo.encoder_part.teacher.parameters())))
    assert not ppo.encoder_part.uses_privileged.any() and error(deployed(trainer, riddle)) < 0.2


@pytest.mark.parametrize("memory", ["gru", "tcn", None])
def test_an_actor_needs_a_memory_to_answer(memory):
    riddle = Riddle()
    agent = riddle_agent(rl.TcnCfg(latent_dim=8, channels=16, convolutions=[(2, 1)]) if memory == "tcn" else None)
    agent.actor.rnn_type = "gru" if memory == "gru" else None
    trainer = riddle.trainer(agent, riddle.cfg(frames=2 if memory == "tcn" else 1))
    train(trainer, 25)
    assert (error(deployed(trainer, riddle)) < 0.4) == (memory is not None)


def test_experts_learn_share_the_work_and_have_a_matched_mlp():
    def built(**settings):
        riddle, agent = Riddle(), riddle_agent()
        agent.actor.hidden_dims, agent.actor.experts = [16], rl.ExpertsCfg(3, [16], **settings)
        return riddle, riddle.trainer(agent)

    busiest = []
    for weight in (0.0, 10.0):
        riddle, trainer = built(balance_weight=weight)
        trainer.algorithm.actor.mlp[-1].gate.bias.data[0] = 3.0
        train(trainer, 15)
        features = trainer.algorithm._inspect(trainer.algorithm.rollout.batch).actor_output.features
        busiest.append(trainer.algorithm.actor.mlp[-1].shares(features).mean(dim=0).max())
    assert busiest[1] < 0.4 < 0.5 < busiest[0] and error(deployed(trainer, riddle)) < 0.4
    sizes = [sum(map(torch.numel, built(matched_mlp=plain)[1].algorithm.actor.parameters())) for plain in (False, True)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)


def test_dreamwaq_gives_the_truth_only_while_returns_vary():
    part = Riddle().trainer(riddle_agent(rl.DreamWaqCfg())).algorithm.encoder_part
    for returns, share in ((torch.ones(ENVS), 0), (torch.randn(ENVS), 1)):
        part.after_step(returns, torch.ones(ENVS))
        part.start_rollout(0.0)
        assert part.annotate({})["@privileged"].float().mean() == pytest.approx(share, abs=0.03)


def test_the_frame_after_a_reset_is_no_target():
    trainer = Riddle().trainer(riddle_agent(rl.DreamWaqCfg(), num_mini_batches=1))
    storage, ppo, losses = collect(trainer), trainer.algorithm, []
    storage.rollout.dones[-1] = 1
    for last in (0.0, 100.0):
        ppo.rollout.observations["policy"][-1] = last
        torch.manual_seed(0)
        losses.append(ppo.encoder_part.losses(ppo._inspect(torch.arange(8 * ENVS)))["next_frame"])
    assert losses[0] == losses[1]


def test_a_unit_kl_weight_collapses_the_latent_and_the_defaults_do_not():
    logs = []
    for settings in ({}, {"kl_weight": 1.0, "free_bits": 0.0, "standardise": False}):
        trainer, _ = trained(rl.DreamWaqCfg(latent_dim=2, decoder_dims=[4], **WIDE, **settings), 10)
        collect(trainer)
        logs.append(trainer.algorithm.update()[1])
    alive, dead = logs
    assert alive["Encoder/active_units"] > 0 == dead["Encoder/active_units"] and dead["Encoder/latent_kl"] < 0.01
    assert alive["Encoder/shuffled_reconstruction"] > 1.3 * alive["Encoder/reconstruction"]
    assert alive["Encoder/latent_kl/00"] + alive["Encoder/latent_kl/01"] == pytest.approx(alive["Encoder/latent_kl"])
    assert alive["Encoder/error/base_lin_vel"] < 0.4


def test_extra_encoder_steps_move_the_policy_and_the_log_shows_it():
    logs = []
    for rate, steps in ((1e-12, 0), (None, 40)):
        agent = riddle_agent(rl.EstimatorCfg(targets=["base_lin_vel"], **WIDE))
        agent.algorithm.encoder_learning_rate, agent.algorithm.encoder_extra_steps = rate, steps
        agent.actor.output_gain = 3.0
        collect(trainer := Riddle().trainer(agent))
        logs.append(trainer.algorithm.update()[1])
    assert logs[0]["Encoder/policy_drift"] < 1e-5 < logs[0]["Encoder/policy_kl"]
    assert logs[1]["Encoder/policy_drift"] > 0.02
    assert logs[1]["Encoder/policy_kl"] > logs[1]["Encoder/policy_kl_before_extra_steps"]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"Encoder/active_units": 0}, "collapsed"),
        ({"Encoder/unexplained": 1.0}, "no better than a constant"),
        ({"Loss/estimator": 1.0}, "no better than a constant"),
        ({"Encoder/policy_drift": 0.03}, "move the policy"),
    ],
)
def test_an_alarm_goes_off_once_when_a_fault_lasts(bad, words):
    alarms, good = Alarms(0.01), {"Encoder/active_units": 3, "Encoder/policy_drift": 0.01}
    assert not any(alarms.review(log) for log in [bad] * (PATIENCE - 1) + [good] * PATIENCE)
    [message] = [message for _ in range(2 * PATIENCE) for message in alarms.review(bad)]
    assert words in message
