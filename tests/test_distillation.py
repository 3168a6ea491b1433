"""Students, their teachers, and fine-tuning without forgetting."""

import shutil

import numpy as np
import onnx
import pytest
import torch

from helpers import BLIND, cli, collect, train
from riddle import ENVS, Riddle, deployed, error, oracle, riddle_agent
from shappy_lab import rl
from shappy_lab.envs import get_task
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.evaluation.course import Draws
from shappy_lab.evaluation.evaluate import backend_for_policy
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.managers import RewardTermCfg
from shappy_lab.rl.algorithms.cfg import assign_kinds
from shappy_lab.rl.algorithms.distillation import squared_distance
from shappy_lab.runs import Run
from shappy_lab.runs.checkpoint import read_checkpoint, write_checkpoint
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.scene import FlatTerrainCfg, TerrainGeneratorCfg, Tile

STUDENT = "Shappy-Stairs-Student-v0"
QUICK = ["--num_envs", 12, "--max_iterations", 1, "agent.evaluation=None", "env.curriculum.terrain_levels=None"]
QUICK += ["env.scene.terrain.num_cols=5", "agent.num_steps_per_env=8"]


def student(riddle, teachers, network="mlp", terrain=None, **settings):
    agent = riddle_agent(rl.TcnCfg(channels=16, convolutions=[(2, 1)]) if network == "tcn" else None)
    agent.actor.rnn_type, cfg = (
        "gru" if network == "gru" else None,
        riddle.cfg(1 if network == "gru" else 2, "luck", terrain),
    )
    kinds = assign_kinds(teachers, list(cfg.scene.terrain.kinds()))
    agent.distillation = rl.DistillationCfg(kinds, learning_rate=1e-2, **settings)
    for number, teacher in enumerate(teachers):
        teacher.lend_groups(cfg, number)
    return riddle.trainer(agent, cfg, teachers)


def test_the_loss_adds_squared_distances():
    errors = [torch.tensor([[0.1, 0.2]]), torch.tensor([[0.3]])]
    assert sum(squared_distance(value, 0 * value) for value in errors) == pytest.approx(0.14)


@pytest.mark.parametrize("network", ["mlp", "tcn", "gru"])
def test_a_blind_student_matches_its_teacher_on_its_own_rollouts(network):
    riddle = Riddle()
    trainer = student(riddle, [oracle(riddle)], network, latent_weight=1.0)
    storage = collect(trainer)
    labels = trainer.algorithm.rollout.observations["@label"][:-1, :, 0]
    assert labels.abs().mean() == 1 and storage.rollout.actions[..., 0].abs().mean() < 0.3
    guard = trainer.env.capture_check.guard("update")
    with trainer.env.capture_check.tracing("update"):
        guard(lambda: trainer.algorithm._learn())
    losses = train(trainer, 6)
    assert guard.problem is None and losses["latent"] < 0.05 and error(deployed(trainer, riddle)) < 0.05


def test_each_kind_of_terrain_is_labelled_by_its_own_teacher():
    riddle, field = Riddle(), TerrainGeneratorCfg({"a": FlatTerrainCfg(), "b": FlatTerrainCfg()}, num_cols=2)
    teachers = [oracle(riddle), oracle(riddle, -1.0)]
    with pytest.raises(ConfigError, match="KIND=RUN"):
        assign_kinds(teachers, ["a", "b"])
    teachers[0].kinds, teachers[1].kinds = ["a"], ["b"]
    assert assign_kinds(teachers, ["a", "b"]) == {"a": 0, "b": 1}
    teachers[0].kinds = []
    collect(trainer := student(riddle, teachers, terrain=field))
    values = trainer.algorithm.rollout.observations
    assert (values["@label"][0, :, 0] * values["critic"][0, :, 3]).tolist() == [1] * (ENVS // 2) + [-1] * (ENVS // 2)
    with pytest.raises(ConfigError, match="no latent in common"):
        student(riddle, teachers, terrain=field, latent_weight=1.0)


@pytest.fixture(scope="module")
def answering(tmp_path_factory):
    """The checkpoint of a student that answers the riddle."""
    riddle, path = Riddle(), tmp_path_factory.mktemp("student") / "model.pt"
    train(trainer := student(riddle, [oracle(riddle)], noise_std=0.3), 5)
    write_checkpoint(path, trainer.state_dict())
    return read_checkpoint(path)


@pytest.mark.parametrize("kind", ["kickstarting", "cloning", None])
def test_an_anchor_keeps_a_skill_that_the_new_reward_would_undo(kind, answering):
    riddle = Riddle()
    cfg, agent = riddle.cfg(), riddle_agent(anchor=kind and rl.AnchorCfg(kind, weight=1.0, critic_warmup=1))
    cfg.rewards = {"rest": RewardTermCfg(lambda env: -env.action_manager.action[:, 0].abs(), {}, 50.0)}
    trainer = riddle.trainer(agent, cfg)
    trainer.algorithm.load_weights(answering, lambda num_envs: trainer.env)
    before = trainer.algorithm.actor.mlp[0].weight.clone()
    train(trainer, 1)
    assert torch.equal(before, trainer.algorithm.actor.mlp[0].weight) == (kind is not None)
    train(trainer, 8)
    assert (error(deployed(trainer, riddle)) < 0.15) == (kind is not None)


def test_a_student_run_stands_alone_and_is_fine_tuned_with_init(run_folder, tmp_path):
    teacher, pupil, tuned = shutil.copytree(run_folder, tmp_path / "teacher"), tmp_path / "pupil", tmp_path / "tuned"
    options = ["--agent", "gru", "--log_dir", pupil, *QUICK, "--teacher", teacher, "env.actions.joint_pos.scale=0.5"]
    assert cli("train", "--task", STUDENT, *options) == 0
    shutil.rmtree(teacher)
    assert cli("train", "--resume", pupil, "--max_iterations", 1) == 0
    assert "@" not in (pupil / "params" / "env.yaml").read_text()
    assert cli("train", "--init", pupil, "--log_dir", tuned, "--max_iterations", 1) == 0
    agent, saved = Run(tuned).last_checkpoint().setup().agent, read_checkpoint(tuned / "model_0.pt")
    assert agent.distillation is None and agent.algorithm.anchor.kind == "kickstarting" and "critic_state_dict" in saved
    old = read_checkpoint(pupil / "model_1.pt")["actor_state_dict"]["mlp.0.weight"]
    assert torch.equal(saved["parts_state_dict"]["anchor.old.mlp.0.weight"], old)
    assert cli("train", "--resume", tuned, "--max_iterations", 1) == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "joint_pos.scale was 0.5 and is now 0.75"),
        (["env.actions.joint_pos.scale=0.5", "env.observations.policy.up_axis=None"], "policy.up_axis was set"),
        (["--task", "A1-Rough-Blind-v0"], "its robot is pupper_v3.xml, and the task's is a1.xml"),
    ],
)
def test_a_teacher_that_does_not_fit_is_refused_by_the_difference(run_folder, tmp_path, capsys, options, words):
    quick = QUICK[:6] if "--task" in options else QUICK
    assert (
        cli("train", "--task", STUDENT, "--log_dir", tmp_path / "run", *quick, *options, "--teacher", run_folder) == 1
    )
    assert words in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_student_needs_a_teacher_and_an_anchor_needs_init(capsys):
    assert cli("train", "--task", STUDENT) == 1 and "--teacher" in capsys.readouterr().err
    assert cli("train", "--task", BLIND, "agent.algorithm.anchor={class: shappy_lab.AnchorCfg}") == 1
    assert "needs --init" in capsys.readouterr().err


@pytest.mark.parametrize("task", ["Shappy-Stairs-Depth-v0", "Shappy-Stairs-Scan-v0"])
def test_a_perceptive_student_trains_evaluates_and_exports(task, tmp_path, capsys):
    run = tmp_path / "run"
    assert cli("train", "--task", task, "--log_dir", run, *QUICK, "--teacher", get_task(BLIND).pretrained) == 0
    assert cli("export", "--checkpoint", run, "--out", tmp_path) == 0
    graph = onnx.load(tmp_path / "policy.onnx").graph
    names = [[item.name for item in side] for side in (graph.input, graph.output)]
    assert names == [["obs", *["depth"] * ("Depth" in task), "h_in"], ["actions", "h_out"]]
    policy = TrainedPolicy.load(run)
    if "Depth" not in task:
        with pytest.raises(ShappyError, match="none to blank"):
            backend_for_policy(policy, PROTOCOLS["standard"], blank_camera=True)
        return
    for blank in (False, True):
        backend = backend_for_policy(policy, PROTOCOLS["standard"], blank)
        backend.batch_size = 2
        backend.start([Tile()], np.zeros(2, int), Draws.of(0, range(2), 1.0))
        assert (backend._env.get_observations()["depth"] == 0.5).all() == blank
