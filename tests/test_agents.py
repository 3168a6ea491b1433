"""Every agent on the real tasks: combining with the other parts, replaying, resuming and exporting."""

import json

import pytest
import torch

from helpers import BLIND, cli, collect, make, task_setup, train
from shappy_lab import rl
from shappy_lab.config import validate
from shappy_lab.deploy.controllers import ExportRefused
from shappy_lab.deploy.export import controller_files, export_policy
from shappy_lab.errors import ConfigError
from shappy_lab.rl.agents import COMMON_AGENTS
from shappy_lab.rl.networks.models import Policy, initial_state
from shappy_lab.runs.checkpoint import read_checkpoint, write_checkpoint
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.training.trainer import Trainer

NO_CHAIN = {"him": "unit length", "cts": "unit length", "moe": "multiplies"}


def small(agent, task=BLIND):
    setup = task_setup(task, 12, agent=agent)
    setup.env.scene.terrain.num_cols, setup.env.episode_length_s, setup.agent.num_steps_per_env = 8, 0.14, 8
    algorithm = setup.agent.algorithm
    algorithm.num_learning_epochs, algorithm.num_mini_batches, algorithm.use_mixed_precision = 1, 2, False
    setup.agent.actor.hidden_dims, setup.agent.actor.output_gain = [32, 16], 0.3
    if isinstance(setup.agent.actor.encoder, rl.TcnCfg):
        setup.agent.actor.encoder.channels = 4
    return setup


@pytest.mark.parametrize("agent", [*(name for name in COMMON_AGENTS if name != "sac"), "pie"])
def test_an_agent_combines_replays_exactly_never_syncs_resumes_and_exports(agent, tmp_path):
    setup = small("ppo", "Shappy-Parkour-PIE-v0") if agent == "pie" else small(agent, "Shappy-Stairs-CaT-v0")
    algorithm = setup.agent.algorithm
    algorithm.value_heads = rl.ValueHeadsCfg(per_terrain=True)
    if algorithm.symmetry is not None:
        algorithm.symmetry.use_data_augmentation = True
    trainer = Trainer(env := make(setup.env), setup.agent)
    train(trainer, 2)
    storage, ppo = collect(trainer), trainer.algorithm
    for batch in ppo.rollout.batches():
        made, pick = ppo._inspect(batch).actor_output, ppo.rollout.pick
        torch.testing.assert_close(made.output, pick(storage.means), atol=2e-6, rtol=0)
    guard = env.capture_check.guard("update")
    with env.capture_check.tracing("update"):
        guard(lambda: ppo._learn())
    assert guard.problem is None

    write_checkpoint(tmp_path / "model.pt", trainer.state_dict())
    resumed = Trainer(env, setup.agent)
    resumed.resume(read_checkpoint(tmp_path / "model.pt"))
    torch.testing.assert_close(resumed.algorithm.state_dict(), ppo.state_dict(), atol=0, rtol=0)

    policy = TrainedPolicy(setup)
    policy.actor.load_state_dict(ppo.actor.state_dict())
    report = export_policy(policy, tmp_path)  # it runs each file against the live policy before writing it
    assert {path.name for path in tmp_path.glob("policy.*")} >= {"policy.onnx", "policy.pt2"}
    if reason := (NO_CHAIN | {"pie": "camera"}).get(agent):
        assert reason in report[0] and not (tmp_path / "policy.json").exists()
    else:
        assert json.loads((tmp_path / "policy.json").read_text())["layers"][-1]["shape"] == [None, 12]
    if agent not in ("gru", "moe", "moe_mlp"):
        seen, module = policy.env.get_observations(), torch.export.load(tmp_path / "policy.pt2").module()
        inputs = [seen[group][:1] for group in setup.agent.obs_groups["actor"]]
        inputs += initial_state(policy.actor, 1)
        torch.testing.assert_close(module(*inputs)[0], Policy(policy.actor)(seen)[:1], atol=1e-5, rtol=0)
        for parameter in policy.actor.encoder.parameters():
            parameter.data.zero_()
        assert (module(*inputs)[0] - Policy(policy.actor)(seen)[:1]).abs().max() > 1e-4


def test_the_losses_compile_as_one_graph():
    setup = small("dreamwaq")
    collect(trainer := Trainer(make(setup.env), setup.agent))
    assert torch.compile(trainer.algorithm._losses, backend="eager", fullgraph=True)()[0].isfinite()


def test_a_chain_is_refused_when_an_activation_cannot_carry_the_frames():
    policy = TrainedPolicy(small("estimator"))
    policy.actor.encoder.network[1] = torch.nn.Tanh()
    with pytest.raises(ExportRefused, match="carried through the encoder's Tanh"):
        controller_files(policy)


@pytest.mark.parametrize(
    ("agent", "change", "words"),
    [
        ("gru", lambda s: setattr(s.agent.actor, "encoder", rl.HimCfg()), "takes the place of a recurrent layer"),
        ("cts", lambda s: setattr(s.agent.critic, "rnn_type", "gru"), "cannot be recurrent|recurrent state"),
        ("dreamwaq", lambda s: setattr(s.env.observations.estimates, "base_lin_vel", None), "not supply.*base_lin_vel"),
        ("rma", lambda s: setattr(s.env.observations.policy, "history_length", 4), "4 frames is too short"),
        ("ppo", lambda s: setattr(s.agent.actor, "encoder", rl.ConvGruCfg()), "needs a camera"),
    ],
)
def test_what_cannot_work_is_refused_at_build_time(agent, change, words):
    change(setup := small(agent))
    with pytest.raises(ConfigError, match=words):
        validate(setup.agent, "agent")
        Trainer(make(setup.env), setup.agent)


def test_an_agent_runs_on_another_robot_and_plays_and_evaluates_from_its_folder(tmp_path, capsys):
    options = ["--num_envs", 8, "--max_iterations", 1, "--log_dir", tmp_path, "agent.evaluation=None"]
    small_field = ["env.scene.terrain.num_rows=2", "env.scene.terrain.num_cols=6", "env.curriculum.terrain_levels=None"]
    assert cli("train", "--task", "A1-Rough-Blind-v0", "--agent", "him", *options, *small_field) == 0
    assert cli("play", "--checkpoint", tmp_path, "--seconds", 0.1) == 0
    assert cli("train", "--resume", tmp_path, "--max_iterations", 1, "agent.actor.encoder.latent_dim=4") == 1
    assert "encoder.latent_dim was 16 and is now 4" in capsys.readouterr().err
