"""A run folder never hands out the wrong policy, and what is asked of a run is applied or refused."""

import json
import resource
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from rsl_rl.models import MLPModel

from helpers import BLIND, QUICK, ROOT, cli, task_setup
from shappy_lab import rl
from shappy_lab.config import configclass, read_yaml, write_yaml
from shappy_lab.envs import ManagerBasedRLEnv, register_task, registry
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.evaluation.course import Case
from shappy_lab.rl.algorithms.algorithm import Algorithm
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.networks.models import build_actor
from shappy_lab.runs import Run, Setup, TrainedPolicy, find_checkpoint, folder
from shappy_lab.runs.history import History
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.training import TrainOptions, train
from shappy_lab.training.plan import plan_new_run
from shappy_lab.training.trainer import Trainer
from shappy_robots import PUPPER_V3_CFG
from shappy_tasks import BlindStairsCfg, StairsPpoCfg
from shappy_terrains import HeightArrayCfg

ONE = ["--max_iterations", 1]
NO_COURSE = "agent.evaluation=None"
STIFFER = "env.scene.robot.actuators.legs.stiffness=9"


def small():
    setup = task_setup(num_envs=8)
    setup.agent.evaluation, setup.agent.num_steps_per_env, setup.env.scene.terrain.num_cols = None, 4, 5
    return setup


def exported(checkpoint, out):
    assert cli("export", "--checkpoint", checkpoint, "--out", out, "--format", "pupper") == 0
    return json.loads((out / "policy.json").read_text())


def contents(path):
    return {
        file: file.read_bytes() for file in path.rglob("*") if file.is_file() and not file.name.startswith("events")
    }


def test_an_average_is_a_run_of_its_own_and_never_mixes_two_robots(moved, tmp_path, error):
    average = ["average", "--run", moved, "--since", 1, "--out"]
    assert cli(*average, tmp_path / "mean") == 0
    named = (*Run(moved).checkpoints()[:2], tmp_path / "mean")
    late, early, mean = (TrainedPolicy.load(name).actor.mlp[0].weight for name in named)
    assert torch.allclose(mean, (early + late) / 2) and not torch.equal(mean, late)
    assert "is not empty" in error(*average, tmp_path / "mean")
    assert "start from it with --init" in error("train", "--resume", tmp_path / "mean", *ONE)
    assert cli("train", "--resume", moved, *ONE, STIFFER, NO_COURSE) == 0
    assert "stiffness was 5" in error(*average, tmp_path / "mixed") and not (tmp_path / "mixed").exists()


def test_each_checkpoint_opens_with_the_config_that_it_was_trained_with(moved, tmp_path, capsys):
    assert cli("train", "--resume", moved, *ONE, STIFFER, NO_COURSE) == 0
    gains = [exported(name, tmp_path)["kp"] for name in (moved / "model_1.pt", moved / "model_3.pt", moved)]
    assert gains == [5, 9, 9] and "model_3.pt (the run's last; no course has judged it)" in capsys.readouterr().out


def test_a_resume_that_fails_changes_nothing(moved):
    before = contents(moved)
    assert cli("train", "--resume", moved, *ONE, STIFFER, "--backend", "warp", "env.sim.njmax=14") == 1
    assert contents(moved) == before


def test_an_edit_of_params_is_named_and_reaches_only_further_training(moved, tmp_path, capsys):
    env = read_yaml(moved / "params" / "env.yaml")
    env["scene"]["robot"]["actuators"]["legs"]["stiffness"] = 8.0
    write_yaml(moved / "params" / "env.yaml", env)
    assert exported(moved / "model_2.pt", tmp_path)["kp"] == 5 and "was 5.0 and is now 8.0" in capsys.readouterr().out
    assert cli("train", "--resume", moved, *ONE, NO_COURSE) == 0
    assert exported(moved, tmp_path)["kp"] == 8


def test_a_run_holds_its_robot_with_its_includes_and_meshes_and_its_terrain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine" / "parts").mkdir(parents=True)
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes" / "tag.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4"
    )
    assets = f'<mujoco><asset><mesh name="tag" file="{tmp_path}/meshes/tag.obj" scale=".01 .01 .01"/></asset></mujoco>'
    (tmp_path / "mine" / "parts" / "assets.xml").write_text(assets)
    model = PUPPER_V3_CFG.mjcf_path().read_text().replace('mass="1.506"', 'mass="2.506"')
    model = model.replace("<worldbody>", '<include file="parts/assets.xml"/><worldbody>')
    model = model.replace('<freejoint name="root"/>', '<freejoint name="root"/><geom type="mesh" mesh="tag"/>')
    (tmp_path / "mine" / "pupper_v3.xml").write_text(model)
    np.save("mine/bumps.npy", 0.01 * np.eye(6))
    setup = small()
    setup.env.scene.robot.mjcf = "mine/pupper_v3.xml"
    setup.env.scene.terrain.num_cols += 1
    setup.env.scene.terrain.sub_terrains["bumps"] = HeightArrayCfg(heights="mine/bumps.npy", proportion=0.2)
    setup.env.curriculum.terrain_levels, setup.env.scene.terrain.num_rows = None, 2
    train(setup, TrainOptions(log_dir="run", max_iterations=1))
    assert setup.env.scene.robot.mjcf == "mine/pupper_v3.xml"

    shutil.rmtree("mine"), shutil.rmtree("meshes"), shutil.move("run", "moved")
    monkeypatch.chdir(ROOT)
    assert TrainedPolicy.load(tmp_path / "moved").env.scene.robot.layout.mass == pytest.approx(4.17, abs=0.01)
    assert cli("train", "--resume", tmp_path / "moved", *ONE) == 0
    assert str(tmp_path) not in (tmp_path / "moved" / "params" / "env.yaml").read_text()


def entry(iteration, crossed, fell=0, speed=0.5):
    results = [vars(Case(speed=speed)) | {"crossed": crossed, "fell": fell, "trials": 40}]
    return {"iteration": iteration, "settings": {"course": "stairs"}, "results": results}


@pytest.mark.parametrize(
    ("entries", "chosen", "words"),
    [
        ([entry(1, 0)], 9, "those that were judged crossed nothing"),
        ([entry(1, 40, speed=0.0)], 9, "those that were judged crossed nothing"),
        ([entry(1, 0), entry(9, 0, fell=30)], 9, "with 0 of 40"),
        ([entry(1, 38)], 1, "the later model_9.pt has not been judged"),
        ([entry(1, 25), entry(9, 28, fell=12)], 1, "with 25 of 40"),
        ([entry(5, 40)], 9, "no course has judged it"),
    ],
)
def test_the_best_checkpoint_rests_on_evidence_and_says_which(entries, chosen, words, tmp_path):
    for item in entries:
        History(tmp_path / "training.json").add(item)
    iteration, reason = History(tmp_path / "training.json").choose([9, 1])
    assert iteration == chosen and words in reason


def test_fine_tuning_on_the_same_task_goes_on_from_the_schedules_and_levels(tmp_path):
    seen = []

    def note(trainer, is_last):
        rewards = trainer.env.reward_manager
        seen.append((rewards.scales.min().item(), trainer.env.scene.terrain.tile_levels.max().item()))

    for task in (BLIND, "Shappy-Stairs-CaT-v0"):
        setup = task_setup(task, 24)
        setup.agent.evaluation, setup.agent.num_steps_per_env = None, 2
        init = find_checkpoint("pretrained", BLIND).path
        train(setup, TrainOptions(init=init, log_dir=tmp_path / task, max_iterations=1, monitors=[note]))
    assert seen[0][0] == 1 and seen[0][1] > 8 and seen[1][1] == 0


def test_schedules_fit_the_budget_whatever_the_number_of_environments(tmp_path):
    def weights(setup, **options):
        seen = []

        def note(trainer, is_last):
            rewards = trainer.env.reward_manager
            seen.append(round(rewards.weights[rewards.index_of("overheating")].item(), 3))

        train(setup, TrainOptions(monitors=[note], quiet=True, **options))
        return seen

    few, many = small(), small()
    many.env.scene.num_envs = 16
    expected = weights(few, log_dir=tmp_path / "few", max_iterations=4)
    assert expected == weights(many, log_dir=tmp_path / "many", max_iterations=4)
    assert expected == [-0.4, -0.4, -0.4, -0.55], "the last iteration starts at 75%, halfway from 65% to 85%"
    assert weights(None, resume=tmp_path / "few", max_iterations=8)[::7] == [-0.4, -0.7]
    override = ["env.rewards.overheating.weight=-3"]
    assert weights(None, resume=tmp_path / "many", max_iterations=2, overrides=override) == [-3, -3]


def test_the_learning_rate_and_the_noise_can_be_set_for_a_run_that_goes_on(moved, tmp_path):
    frozen = ["agent.algorithm.learning_rate_steps=[1, 1]", NO_COURSE]
    assert cli("train", "--resume", moved, *ONE, *frozen, "agent.algorithm.learning_rate=3e-5") == 0
    assert Run(moved).last_checkpoint().contents["optimizer_state_dict"]["param_groups"][0]["lr"] == pytest.approx(3e-5)
    assert cli("train", "--init", moved, "--log_dir", tmp_path / "new", *ONE, "agent.init_noise_std=0.9") == 0
    noise = TrainedPolicy.load(tmp_path / "new").actor.distribution.log_std_param.exp()
    assert noise.tolist() == pytest.approx([0.9] * 12, abs=0.01)
    plan = plan_new_run(Setup.of_task(BLIND), TrainOptions(init=tmp_path / "new"))
    assert "agent.init_noise_std" not in plan.start.changed  # the task's default does not undo what was learned


def test_settings_that_would_be_ignored_are_refused(moved, error, monkeypatch):
    assert "only shapes a run from scratch" in error("train", "--resume", moved, *ONE, "agent.actor.output_gain=3")
    student = ["train", "--task", "Shappy-Stairs-Student-v0", "--teacher", moved]
    assert "has no effect on a run with DistillationCfg" in error(*student, "agent.algorithm.learning_rate=0.1")
    assert "takes no agent, overrides" in error("compare", "--runs", moved, "--agent", "nobody", "env.nonsense=1")
    assert "cannot be resumed in place" in error("train", "--resume", "pretrained", "--task", BLIND)
    monkeypatch.setattr(registry, "_tasks", dict(registry._tasks))
    for name, hint in (("empirical_normalization", "obs_normalization"), ("clip_actions", "action_limit")):
        register_task(f"{name}-v0", agent=configclass(type("Agent", (StairsPpoCfg,), {name: 1.0})))(BlindStairsCfg)
        with pytest.raises(ConfigError, match=f"agent.{name} is not a setting.*{hint}"):
            Setup.of_task(f"{name}-v0")


def test_a_resume_locks_the_run_before_it_reads_it(moved, monkeypatch):
    lock = folder.locked

    def after_another_resume_has_ended(path):
        monkeypatch.undo()
        assert cli("train", "--resume", moved, *ONE, NO_COURSE) == 0
        return lock(path)

    monkeypatch.setattr(sys.modules["shappy_lab.training.train"], "locked", after_another_resume_has_ended)
    assert cli("train", "--resume", moved, *ONE, NO_COURSE) == 0
    assert Run(moved).iterations()[:2] == [4, 3]


@pytest.mark.parametrize("again", ["the same command", "--resume", "compare"])
def test_a_run_that_was_killed_before_its_first_checkpoint_continues(again, run_folder, tmp_path, monkeypatch):
    command = ["train", "--init", run_folder, "--log_dir", tmp_path, *ONE, *QUICK]
    if again == "compare":
        course = ["--rise", 0.02, "--trials", 1]
        command = [
            "compare",
            "--task",
            BLIND,
            "--seeds",
            1,
            "--log_dir",
            tmp_path,
            *course,
            *ONE,
            *QUICK,
            "--agent",
            "ppo",
        ]
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "iterate", lambda trainer: sys.exit(9))
        with pytest.raises(SystemExit):
            cli(*command)
    assert cli(*(["train", "--resume", tmp_path] if again == "--resume" else command)) == 0
    assert len(list(tmp_path.rglob("model_0.pt"))) == 1 and not list(tmp_path.rglob("initial.pt"))
    if again != "compare":
        old, new = (TrainedPolicy.load(path).actor.mlp[0].weight for path in (run_folder, tmp_path))
        assert (old - new).abs().max() < 0.03 < old.abs().max()


def test_a_folder_of_the_users_own_is_never_cleared(tmp_path, error):
    (tmp_path / "params").mkdir()
    assert "is not empty" in error("train", "--task", BLIND, "--log_dir", tmp_path)


def test_an_export_leaves_one_policy_in_its_folder(run_folder, tmp_path):
    (tmp_path / "policy.onnx").write_text("the user's own")
    steps = [(1, "pupper", {"json", "onnx"}), (1, "pt2", {"json", "pt2", "onnx"}), (2, "pupper", {"json", "onnx"})]
    for iteration, kind, kept in steps:
        assert (
            cli("export", "--checkpoint", run_folder / f"model_{iteration}.pt", "--out", tmp_path, "--format", kind)
            == 0
        )
        assert {path.suffix[1:] for path in tmp_path.iterdir()} == kept


def test_a_full_disk_is_one_line_and_loses_no_checkpoint(moved):
    before = contents(moved)
    done = subprocess.run(
        [sys.executable, "-m", "shappy_lab", "train", "--resume", moved, "--max_iterations", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr and contents(moved) == before
    assert "File too large" in done.stderr.splitlines()[-1] and "model_3.pt" in done.stderr.splitlines()[-1]


def test_absurd_values_and_cut_files_are_refused_by_name(moved, error, capsys):
    for override, words in (
        ("env.episode_length_s=1e30", "env.episode_length_s = 1e+30"),
        ("env.actions.joint_pos.scale=.inf", "joint_pos.scale = inf"),
        ("env.terminations.fell.params.limit_angle=70", "given in radians"),
    ):
        assert words in error("train", "--task", BLIND, *QUICK, override)
    with pytest.raises(SystemExit):
        cli("evaluate", "--checkpoint", moved, "--trials", 10**9)
    assert "--trials: must be at most 100,000" in capsys.readouterr().err
    lines = (moved / "params" / "env.yaml").read_text().splitlines(keepends=True)
    for kept in (0.7, 0.99):
        (moved / "params" / "env.yaml").write_text("".join(lines[: int(kept * len(lines))]))
        for command in (["train", "--config"], ["train", "--resume"], ["evaluate", "--checkpoint"]):
            assert "env.yaml is cut off" in error(*command, moved)


def test_opening_a_policy_needs_no_simulator(run_folder, monkeypatch):
    monkeypatch.setattr(ManagerBasedRLEnv, "__init__", None)
    assert TrainedPolicy.load(run_folder).as_function()({"policy": torch.zeros(5, 108)}).shape == (5, 12)


def test_the_stock_runner_writes_a_run_that_resumes_plays_evaluates_and_exports(tmp_path, capsys, error):
    run = tmp_path / "run"
    assert cli("train", "--task", BLIND, "--runner", "rsl_rl", "--log_dir", run, *ONE, *QUICK) == 0
    assert "goes without: agent.algorithm" in capsys.readouterr().out and not list(run.rglob("*.diff"))
    assert cli("train", "--resume", run, *ONE) == 0 and Run(run).iterations() == [1, 0]
    assert cli("play", "--checkpoint", run, "--seconds", 0.1) == 0
    assert cli("evaluate", "--checkpoint", run, "--rise", 0.02, "--trials", 1) == 0
    assert exported(run, tmp_path)["kp"] == 5 and isinstance(TrainedPolicy.load(run).actor, MLPModel)
    assert "an encoder" in error("train", "--task", BLIND, "--runner", "rsl_rl", "--agent", "him")


class Nudge(Algorithm):
    def __init__(self, env, agent):
        self.actor, self._zeros = build_actor(ObservationLayout.of(env, agent)), torch.zeros(env.num_envs, 12)

    def act(self, observations):
        return self._zeros

    def record(self, transition):
        pass

    def update(self):
        self.actor.mlp[-1].bias.data.add_(1.0)
        return {"none": 0.0}, {}

    def modules(self):
        return {"actor_state_dict": self.actor}


@configclass
class NudgeCfg(rl.AlgorithmCfg):
    def build(self, env, agent, teachers):
        return Nudge(env, agent)


def test_a_new_algorithm_is_one_class_and_its_config(tmp_path):
    setup = small()
    setup.agent.algorithm = NudgeCfg()
    train(setup, TrainOptions(log_dir=tmp_path / "run", max_iterations=2))
    result = train(None, TrainOptions(resume=tmp_path / "run", max_iterations=1))
    assert exported(result.folder, tmp_path)["layers"][-1]["weights"][1] == pytest.approx([3] * 12, abs=0.01)


@pytest.fixture
def format_1(tmp_path):
    """Written by release 0.3.0: a run that was resumed with a stiffness of 7, and a `him` student of it."""
    with zipfile.ZipFile(ROOT / "tests" / "data" / "format_1_runs.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_format_1_runs_open_resume_and_export(format_1):
    run, student, out = format_1 / "resumed", format_1 / "student", format_1 / "out"
    before = contents(run)
    assert [exported(run / f"model_{n}.pt", out)["kp"] for n in (0, 1)] == [5, 7] and contents(run) == before
    assert cli("train", "--resume", run, *ONE, STIFFER) == 0
    assert [exported(run / f"model_{n}.pt", out)["kp"] for n in (0, 1, 2)] == [5, 7, 9]
    assert Run(run).last_checkpoint().infos["steps"] == 3 * 8 * 4
    assert cli("train", "--resume", student, *ONE) == 0
    assert cli("export", "--checkpoint", student, "--out", out, "--format", "pt2") == 0
    assert TrainedPolicy.load(student / "teachers" / "0").setup.env.scene.robot.actuators["legs"].stiffness == 7


def test_format_1_configs_keep_their_meaning_and_a_lost_file_is_never_replaced(format_1):
    path = format_1 / "resumed" / "params" / "env.yaml"
    env = read_yaml(path)
    env["scene"]["robot"] = {"class": "shappy_lab.ArticulationCfg", "mjcf": "shappy_robots:a1/a1.xml"}
    motor = {"stiffness": 20.0, "damping": 0.5, "effort_limit": 33.5, "velocity_limit": 21.0}
    env["scene"]["robot"]["actuators"] = {"legs": {"class": "shappy_lab.ActuatorCfg", **motor}}
    env["scene"]["robot"]["init_state"] = {"joint_pos": {".*calf.*": -1.5}}
    env["terminations"]["fell"]["params"]["limit_angle"] = 70
    write_yaml(path, env)
    setup = find_checkpoint(format_1 / "resumed").setup()
    assert RobotLayout.of(setup.env.scene.robot).damping.min() > 2, "it was trained with this, and not with 0.5"
    assert setup.env.terminations.fell.params["limit_angle"] == pytest.approx(70 - 22 * np.pi)
    env["scene"]["robot"]["mjcf"] = "gone/pupper_v3.xml"
    write_yaml(path, env)
    with pytest.raises(ShappyError, match=r"gone/pupper_v3\.xml that .* was trained with is gone"):
        TrainedPolicy.load(format_1 / "resumed")
