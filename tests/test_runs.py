"""The train and play commands, and run folders."""

import json
import os
import signal
import subprocess
import sys
import time

import filelock
import imageio.v2 as imageio
import pytest
import torch

from helpers import BLIND, QUICK, ROOT, TASK_FILE, cli, make, script, task_setup
from shappy_lab.config import read_yaml, write_yaml
from shappy_lab.envs import get_task, list_tasks
from shappy_lab.runs import Run
from shappy_lab.runs.checkpoint import read_checkpoint, write_checkpoint
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.sim import devices
from shappy_lab.training.trainer import Trainer


def test_list_envs_shows_each_task_with_its_agents(capsys):
    assert cli("list_envs") == 0
    lines = capsys.readouterr().out.splitlines()
    for task in list_tasks():
        assert task.description and any(
            line.split()[:2] == [task.id, "ppo"] and task.description in line for line in lines
        )


@pytest.mark.parametrize("task", [task.id for task in list_tasks()])
def test_every_task_trains_into_a_default_folder_and_plays(task, tmp_path, monkeypatch, parkour_teacher):
    monkeypatch.chdir(tmp_path)
    runs, options = 1 + (task == BLIND), ["--max_iterations", 2, "--run_name", "try", "env.scene.terrain.num_rows=2"]
    agent, source = get_task(task).agent_cfg(), []
    if agent.learner().needs_teachers:
        teacher = parkour_teacher if "Parkour" in task else get_task(BLIND).pretrained
        source = ["agent.num_steps_per_env=5", "--num_envs", 24, "--teacher", teacher]
    elif agent.algorithm.anchor is not None:
        assert cli("train", "--task", task) == 1, "from scratch it would learn to refuse the stairs"
        source = ["--init", get_task(BLIND).pretrained]
    for _ in range(runs):
        assert cli("train", "--task", task, *options, *QUICK, *source) == 0
    folders = sorted(tmp_path.glob("logs/rsl_rl/*/*_try*"))
    assert len(folders) == runs and all((folder / "model_1.pt").is_file() for folder in folders)
    assert cli("play", "--checkpoint", folders[0], "--seconds", 0.1) == 0


def test_a_run_folder_holds_its_format_its_resolved_config_and_its_logs(run_folder):
    info, env = json.loads((run_folder / "run.json").read_text()), read_yaml(run_folder / "params" / "env.yaml")
    assert (info["format_version"], info["task"]) == (2, BLIND) and "mujoco" in info["versions"]
    assert env["scene"]["num_envs"] == 24 and env["observations"]["policy"]["history_length"] == 3
    assert (
        read_yaml(run_folder / "params" / "agent.yaml")["critic"]["hidden_dims"]
        == task_setup().agent.critic.hidden_dims
    )
    assert str(ROOT) not in (run_folder / "params" / "env.yaml").read_text()
    saved = torch.load(run_folder / "model_2.pt", weights_only=True)
    assert {"actor_state_dict", "critic_state_dict", "optimizer_state_dict", "iter", "infos"} <= saved.keys()
    assert b"Curriculum/terrain_levels/stairs/passed_cm" in next(run_folder.glob("events.out.*")).read_bytes()


def test_a_moved_run_plays_and_exports_with_its_own_settings(moved, tmp_path):
    assert cli("export", "--checkpoint", moved, "--out", tmp_path / "out", "--format", "pupper") == 0
    exported = json.loads((tmp_path / "out" / "policy.json").read_text())
    assert (exported["observation_history"], exported["action_scale"], exported["in_shape"]) == (3, 0.5, [None, 108])
    assert cli("play", "--checkpoint", moved, "--seconds", 0.4, "--rise", 0.04, "--video", tmp_path / "a film.mp4") == 0
    frames = list(imageio.get_reader(tmp_path / "a film.mp4").iter_data())
    red, blue = frames[0][..., 0].astype(int), frames[0][..., 2]
    assert len(frames) == 10 and (red - blue > 80).mean() > 0.01, "the orange torso must be in view"


@pytest.mark.parametrize("agent", ["zero", "random"])
def test_a_task_plays_without_a_policy(agent, capsys):
    assert (
        cli("play", "--task", BLIND, "--agent", agent, "--num_envs", 3, "--seconds", 0.2, "env.episode_length_s=0.1")
        == 0
    )
    assert "time_out 6" in capsys.readouterr().out


def test_resuming_in_a_new_process_restores_all_progress_with_another_number_of_environments(moved):
    saved = read_checkpoint(moved / "model_2.pt")
    saved["optimizer_state_dict"]["param_groups"][0]["lr"] = torch.tensor(1.234e-4)
    progress = saved["infos"]["env"]
    progress["total_steps"] += 6_000_000
    for counts in progress["terms"]["env.curriculum.terrain_levels"].values():
        counts[:, :9] = 40.0
    write_checkpoint(moved / "model_2.pt", saved)
    frozen = ["agent.algorithm.desired_kl=1e-9", "agent.algorithm.learning_rate_steps=[1, 1]", "agent.evaluation=None"]
    process = script("train", "--resume", moved, "--num_envs", 120, "--max_iterations", 1, *frozen)
    output = process.communicate()[0]
    assert process.returncode == 0 and "steps/s" not in output and "model_2.pt" in output

    after = read_checkpoint(moved / "model_3.pt")
    optimizer, env = after["optimizer_state_dict"], after["infos"]["env"]
    assert after["iter"] == 3 and optimizer["param_groups"][0]["lr"] == pytest.approx(1.234e-4)
    assert optimizer["state"][0]["step"] == saved["optimizer_state_dict"]["state"][0]["step"] * 4 / 3
    steps = 12 * (3 * 24 + 120)
    assert after["actor_state_dict"]["obs_normalizer.count"] == steps and env["total_steps"] == 6_000_000 + steps
    assert env["terrain"]["levels"].max() == 9 and env["terrain"]["levels"].float().mean() > 2
    assert read_yaml(moved / "params" / "until_2" / "env.yaml")["scene"]["num_envs"] == 24
    assert Run(moved).best_checkpoint().path.name == "model_3.pt"


def test_levels_keep_their_distribution_in_another_number_of_environments():
    def env_of(num_envs):
        cfg = task_setup(num_envs=num_envs).env
        cfg.curriculum = None
        return make(cfg)

    small, large = env_of(100), env_of(400)
    small.scene.terrain.terrain_levels.random_(4)
    large.load_state_dict(small.state_dict())
    counts = [env.scene.terrain.terrain_levels.bincount() for env in (small, large)]
    assert torch.equal(4 * counts[0], counts[1])


def test_resume_restores_weights_and_optimiser_exactly(run_folder):
    setup, saved = Run(run_folder).last_checkpoint().setup(), read_checkpoint(run_folder / "model_2.pt")
    runner = Trainer(make(setup.env), setup.agent)
    runner.resume(saved)
    now = runner.algorithm.state_dict()
    for key in ("actor_state_dict", "critic_state_dict", "parts_state_dict"):
        torch.testing.assert_close(now[key], saved[key], atol=0, rtol=0)
    torch.testing.assert_close(
        now["optimizer_state_dict"]["state"], saved["optimizer_state_dict"]["state"], atol=0, rtol=0
    )


def test_two_processes_with_one_seed_learn_the_same_weights(tmp_path):
    options = ["--task", BLIND, "--max_iterations", 2, *QUICK]
    process = script("train", *options, "--seed", 5, "--log_dir", tmp_path / "a")
    assert cli("train", *options, "--seed", 5, "--log_dir", tmp_path / "b") == 0
    assert cli("train", *options, "--seed", 6, "--log_dir", tmp_path / "c") == 0
    process.communicate()
    a, b, c = (read_checkpoint(tmp_path / name / "model_1.pt")["actor_state_dict"]["mlp.0.weight"] for name in "abc")
    assert torch.equal(a, b) and not torch.equal(a, c)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes(number, tmp_path):
    interval = f"agent.save_interval={1 if number == signal.SIGKILL else 100000}"
    process = script("train", "--task", BLIND, "--log_dir", tmp_path, interval, *QUICK)
    while process.poll() is None and not (tmp_path / "model_0.pt").exists():
        time.sleep(0.05)
    time.sleep(1)
    process.send_signal(number)
    output = process.communicate()[0]
    last = Run(tmp_path).last_checkpoint().contents["iter"]
    assert number == signal.SIGKILL or (process.returncode == 0 and last > 0 and "Interrupted. Saved" in output)
    assert cli("train", "--resume", tmp_path, "--max_iterations", 1) == 0
    assert Run(tmp_path).last_checkpoint().path.name == f"model_{last + 1}.pt"


def test_a_failed_write_leaves_the_old_checkpoint_whole(moved):
    with pytest.raises(Exception, match="local object"):
        write_checkpoint(moved / "model_2.pt", {"actor_state_dict": torch.zeros(1000), "bad": lambda: None})
    assert read_checkpoint(moved / "model_2.pt")["iter"] == 2 and not list(moved.glob(".*partial*"))


def test_a_time_budget_ends_training_and_is_not_cut_by_the_default_iteration_count(tmp_path):
    assert cli("train", "--task", BLIND, "--log_dir", tmp_path, "--max_seconds", 0.3, *QUICK) == 0
    assert Run(tmp_path).last_checkpoint().contents["infos"]["seconds"] >= 0.3


def test_init_and_config_start_new_runs_from_an_old_one(moved, tmp_path):
    agent = read_yaml(moved / "params" / "agent.yaml")
    agent["algorithm"] |= {"schedule": "fixed", "learning_rate": 1e-12}
    write_yaml(moved / "params" / "agent.yaml", agent)
    for start, folder in ((["--init", moved], "warm"), (["--config", moved / "params"], "cold")):
        assert cli("train", *start, "--log_dir", tmp_path / folder, "--max_iterations", 1, *QUICK) == 0
    old, warm, cold = (
        TrainedPolicy.load(path).actor.mlp[0].weight for path in (moved, tmp_path / "warm", tmp_path / "cold")
    )
    assert torch.allclose(warm, old) and cold.shape == old.shape and not torch.allclose(cold, old)


class Payload:
    def __reduce__(self):
        return print, ("the checkpoint's code ran",)


def test_damaged_missing_and_mismatched_runs_get_one_line_errors(moved, tmp_path, error):
    export = ["export", "--out", tmp_path / "out", "--checkpoint"]
    assert "does not exist" in error(*export, tmp_path / "nowhere")
    assert "no run.json" in error(*export, tmp_path)
    assert "needs --task" in error(*export, "pretrained")
    assert "is not empty" in error("train", "--task", BLIND, "--log_dir", moved)
    assert "was trained with" in error("train", "--resume", moved, "--task", "Shappy-Flat-v0")
    assert "would overwrite model_2.pt" in error("train", "--resume", moved / "model_0.pt")
    assert "has done its 3 iterations" in error("train", "--resume", moved)
    resume = ["train", "--resume", moved, "--max_iterations", 1]
    assert "history_length was 3 and is now 5" in error(*resume, "env.observations.policy.history_length=5")
    assert "num_rows was 21 and is now 5" in error(*resume, "env.scene.terrain.num_rows=5")
    assert "scale was 0.5 and is now 0.75" in error("play", "--checkpoint", moved, "env.actions.joint_pos.scale=0.75")
    assert "hidden_dims was [32, 16]" in error("train", "--task", BLIND, "--init", moved, "--log_dir", tmp_path / "new")
    assert "Did you mean 'Shappy-Flat-v0'" in error("train", "--task", "Shappy-Flat", "--log_dir", tmp_path / "new")
    assert not (tmp_path / "new").exists() and not (moved / "params" / "until_2").exists()
    with filelock.FileLock(moved / ".lock"):
        assert "another process is training" in error(*resume)

    torch.save({"actor_state_dict": Payload()}, moved / "model_0.pt")
    assert "not a checkpoint of tensors" in error(*export, moved / "model_0.pt")
    (moved / "model_2.pt").write_bytes((moved / "model_2.pt").read_bytes()[:5000])
    assert "truncated" in error(*resume)
    assert cli("train", "--resume", moved / "model_1.pt", "--max_iterations", 1) == 0
    (moved / "run.json").write_text(json.dumps({"format_version": 99, "task": BLIND, "agent": "ppo"}))
    assert "format 99" in error(*export, moved)


def test_an_overflow_stops_training_in_its_first_iteration(tmp_path, capsys):
    assert cli("train", "--task", BLIND, "--log_dir", tmp_path, "--backend", "warp", "env.sim.njmax=14", *QUICK) == 1
    assert "raise env.sim.njmax" in capsys.readouterr().err and not list(tmp_path.glob("model_*.pt"))


def test_wandb_without_a_login_is_refused_before_training(tmp_path):
    keep = {name: value for name, value in os.environ.items() if not name.startswith(("WANDB", "NETRC", "XDG"))}
    command = [sys.executable, "-m", "shappy_lab", "train", "--task", BLIND, "--logger", "wandb"]
    done = subprocess.run(command, env=keep | {"HOME": str(tmp_path)}, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "wandb login" in done.stderr and not (tmp_path / "logs").exists()


@pytest.mark.parametrize(
    "size",
    [
        ["--num_envs", 250_000],
        ["--num_envs", 1000, "agent.num_steps_per_env=10000"],
        ["--num_envs", 2000, "env.observations.policy.history_length=1000"],
        ["--num_envs", 8, "agent.actor.hidden_dims=[16384, 16384]"],
    ],
    ids=str,
)
def test_what_cannot_fit_in_memory_is_refused(size, monkeypatch, error):
    monkeypatch.setattr("shappy_lab.sim.memory.free_memory", lambda device: 2**28)
    assert "0.2 GiB free" in error("train", "--task", "Shappy-Flat-v0", "--device", "cpu", *size)


def test_an_old_driver_is_named_and_not_passed_over(monkeypatch, error):
    monkeypatch.setattr(devices, "driver_cuda_version", lambda: (12, 2))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    devices._gpu_is_usable.cache_clear()
    assert "supports CUDA 12.2, and the installed packages need CUDA 13.0 (driver 580" in error(
        "train", "--task", BLIND
    )
    assert devices.choose_device("cpu") == "cpu"


def test_a_task_file_trains_logs_to_wandb_offline_and_is_needed_again_to_open_the_run(tmp_path, error):
    (tmp_path / "mine.py").write_text(TASK_FILE)
    options = [
        "--task_file",
        "mine.py",
        "--task",
        "Mine-v0",
        "--log_dir",
        "run",
        "--max_iterations",
        2,
        "--logger",
        "wandb",
        "--video",
        "agent.evaluation={class: shappy_lab.CourseEvaluationCfg, trials: 1, rises: [0.02]}",
    ]
    for process in (
        lambda: script("train", *QUICK, *options, cwd=tmp_path),
        lambda: script("play", "--task_file", "mine.py", "--checkpoint", "run", "--seconds", 0.1, cwd=tmp_path),
    ):
        started = process()
        output = started.communicate()[0]
        assert started.returncode == 0, output
    uploaded = next(tmp_path.glob("wandb/offline-run-*"))
    records = next(uploaded.glob("*.wandb")).read_bytes()
    assert all(text in records for text in (b"Loss/surrogate", b"Course/results", b"task_file.tall", b"model_1.pt"))
    assert list(uploaded.rglob("*.mp4")) and "crossed" in next(uploaded.rglob("*.table.json")).read_text()
    assert "needs --task_file" in error("play", "--checkpoint", tmp_path / "run")


def test_listing_and_training_import_only_what_they_need():
    code = """
import sys
from shappy_lab.cli import main
main(["list_envs"])
listing = set(sys.modules)
main(["train", "--resume", "nowhere"])
print(listing & {"warp", "rsl_rl", "torch._dynamo"}, {"rsl_rl", "warp"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "set() set()"
