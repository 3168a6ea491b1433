"""From the `train` command's arguments to a finished run. Everything is checked before the run folder is made."""

import argparse
import itertools
import math
import os
import shutil
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import filelock

from shappy_lab.config import apply_override, resolve_for_device, validate
from shappy_lab.envs import ManagerBasedRLEnv, get_task
from shappy_lab.envs.preflight import preflight
from shappy_lab.envs.registry import DEFAULT_AGENT
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.monitor import CourseMonitor
from shappy_lab.rl.agents import agent_names
from shappy_lab.rl.cfg import AnchorCfg, DistillationCfg
from shappy_lab.rl.runner import Monitor, Runner
from shappy_lab.rl.runs import Run, Setup, find_checkpoint, read_checkpoint
from shappy_lab.rl.teachers import Teacher, assign_kinds, keep_teachers, kept_teachers
from shappy_lab.sim import ranks
from shappy_lab.sim.devices import choose_device
from shappy_lab.viz.playback import VideoMonitor

# On a CPU, compiling takes a minute or two with cold caches. Shorter runs than these would not win that back.
_STEPS_WORTH_COMPILING, _SECONDS_WORTH_COMPILING = 2_000_000, 150
_UNLIMITED = 10**9
_FINE_TUNING_RATE = 1e-4


def configure(setup: Setup, args: argparse.Namespace) -> None:
    """Apply the shared options and the overrides, and settle the defaults that depend on the device."""
    env = setup.env
    for override in args.overrides:
        apply_override({"env": env, "agent": setup.agent}, override)
    options = ((env.scene, "num_envs"), (env, "seed"), (env.sim, "device"), (env.sim, "backend"))
    for cfg, name in (*options, (setup.agent, "run_name"), (setup.agent, "logger")):
        if getattr(args, name, None) is not None:
            setattr(cfg, name, getattr(args, name))
    device = choose_device(env.sim.device, env.sim.backend)
    for name, cfg in (("env", env), ("agent", setup.agent)):
        resolve_for_device(cfg, device)
        validate(cfg, name)


def _initial_setup(args: argparse.Namespace, source: Run | None) -> Setup:
    if args.config is not None:
        params = args.config / "params" if (args.config / "params").is_dir() else args.config
        info = Run(params.parent).info if (params.parent / "run.json").is_file() else {}
        task = args.task or info.get("task")
        if task is None:
            raise ShappyError(f"--config {args.config} is not in a run folder, so it needs --task")
        setup = Setup.from_params(params, task, args.agent or info.get("agent", DEFAULT_AGENT))
    elif source is not None and (args.resume or args.task is None or args.init == "pretrained"):
        setup = source.setup()
    elif args.task is not None:
        inherited = source.info["agent"] if source else None
        known = inherited in agent_names(get_task(args.task))
        return Setup.of_task(args.task, args.agent or (str(inherited) if known else DEFAULT_AGENT))
    else:
        raise ShappyError("name a task with --task (list_envs shows them), or a run with --resume")
    for option, given, saved in (("--task", args.task, setup.task), ("--agent", args.agent, setup.agent_name)):
        if given not in (None, saved):
            raise ShappyError(f"{option} is {given}, but the run was trained with {saved}")
    # Where a run trained, and whether it uploaded, says nothing about here and now.
    setup.env.sim.device, setup.agent.logger = "auto", "tensorboard"
    return setup


def _default_folder(setup: Setup) -> Path:
    name = "_".join(filter(None, (datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), setup.agent.run_name)))
    names = (f"{name}_{number}" if number > 1 else name for number in itertools.count(1))
    folders = (Path("logs", "rsl_rl", setup.agent.experiment_name, name) for name in names)
    return next(folder for folder in folders if not folder.exists())


def should_compile(setup: Setup, iterations: int = _UNLIMITED, seconds: float = math.inf) -> bool | None:
    sim = setup.env.sim
    if sim.compile is not None or choose_device(sim.device, sim.backend) != "cpu":
        return sim.compile
    steps = iterations * setup.agent.num_steps_per_env * setup.env.scene.num_envs
    if steps < _STEPS_WORTH_COMPILING or seconds < _SECONDS_WORTH_COMPILING:
        return False
    if shutil.which(os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")) is None:
        print("No C++ compiler was found, so the terms run unfused. Installing one speeds up training.")
        return False
    return True


def _iterations(args: argparse.Namespace, setup: Setup, done: int) -> int:
    """How many to run now. A time budget alone is not cut short by the task's default count."""
    if args.max_iterations is not None:
        setup.agent.max_iterations = done + args.max_iterations
    elif args.max_seconds is not None and not any(text.startswith("agent.max_iterations") for text in args.overrides):
        return _UNLIMITED
    if setup.agent.max_iterations <= done:
        raise ShappyError(
            f"the run has done its {done} iterations; ask for more with --max_iterations or --max_seconds"
        )
    return setup.agent.max_iterations - done


def _choose_teachers(args: argparse.Namespace, setup: Setup, source: Run | None, has_critic: bool) -> list[Teacher]:
    """Settle whether the run learns from teachers or from reward. Overrides come afterwards."""
    agent = setup.agent
    if args.resume:
        if args.teacher:
            raise ShappyError("a resumed run keeps its teachers; to change them, start from it with --init")
        return kept_teachers(source) if source and agent.distillation else []
    if args.teacher:
        agent.distillation, agent.algorithm.anchor = agent.distillation or DistillationCfg(), None
        return [Teacher.open(text, setup.task) for text in args.teacher]
    if args.init:
        agent.distillation = None
        if not has_critic:  # a student
            agent.algorithm.anchor, agent.algorithm.learning_rate = AnchorCfg(), _FINE_TUNING_RATE
    return []


def _require_wandb_login() -> None:
    import wandb

    if wandb.setup().settings.mode in ("offline", "disabled", "dryrun"):
        return
    try:
        logged_in = wandb.login(prompt=False, verify=False)
    except wandb.errors.Error:
        logged_in = False
    if not logged_in:
        raise ShappyError("--logger wandb needs a login: run `wandb login`, or set WANDB_API_KEY or WANDB_MODE=offline")


def build_runner(setup: Setup, teachers: Sequence[Teacher] = (), compile: bool | None = None) -> Runner:
    """The environment and its learner. What is added for the teachers' sake stays out of `setup`."""
    if (setup.agent.distillation is None) != (not teachers):
        raise ShappyError(
            "--teacher needs agent.distillation, which an override has dropped"
            if teachers
            else f"{setup.task} learns from a teacher: name a privileged run with --teacher, or a student with --init"
        )
    cfg = setup.env.replace(sim=setup.env.sim.replace(compile=compile))
    for number, teacher in enumerate(teachers):
        teacher.lend_groups(cfg, number)
    return Runner(ManagerBasedRLEnv(cfg), setup.agent, teachers)


def train(args: argparse.Namespace) -> None:
    with ranks.joined(args.device or "auto", args.backend or "auto") as device:
        args.device = device or args.device
        _train(args)


def _train(args: argparse.Namespace) -> None:
    source, checkpoint, first_rank = None, None, ranks.rank() == 0
    if args.resume or args.init:
        source, path = find_checkpoint(args.resume or args.init, args.task, last=bool(args.resume))
        checkpoint = read_checkpoint(path)
        if args.resume:
            _check_resumable(args, source, path)
    if args.log_dir is not None and not args.resume and first_rank:
        Run.refuse_if_taken(args.log_dir)
    setup = _initial_setup(args, source)
    teachers = _choose_teachers(args, setup, source, "critic_state_dict" in (checkpoint or {}))
    configure(setup, args)
    if args.teacher and setup.agent.distillation is not None:
        setup.agent.distillation.teacher_of_kind = assign_kinds(teachers, list(setup.env.scene.terrain.kinds()))
    if setup.agent.algorithm.anchor is not None and source is None:
        raise ShappyError("agent.algorithm.anchor holds a policy near the one that it starts from, so it needs --init")
    if setup.agent.logger == "wandb" and first_rank:
        _require_wandb_login()
    done = checkpoint["iter"] + 1 if checkpoint is not None and args.resume else 0
    iterations, seconds = _iterations(args, setup, done), args.max_seconds or math.inf

    runner = build_runner(setup, teachers, should_compile(setup, iterations, seconds))
    env = runner.task_env
    if checkpoint is not None and args.resume:
        runner.resume(checkpoint)
    else:
        preflight(env)
    if checkpoint is not None and source is not None and not args.resume:
        anchor = setup.agent.algorithm.anchor
        runner.start_from(checkpoint, source.setup().env if anchor and anchor.kind == "cloning" else None)
    if not first_rank:
        return runner.train(None, iterations, seconds)
    monitors: list[Monitor] = [VideoMonitor(setup)] if args.video else []
    if setup.agent.evaluation is not None:
        monitors.append(CourseMonitor(setup, setup.agent.evaluation))

    run = source if source is not None and args.resume else Run.create(args.log_dir or _default_folder(setup), setup)
    try:
        lock = filelock.FileLock(run.folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise ShappyError(f"another process is training in {run.folder}") from None
    with lock:
        if args.resume:
            run.replace_setup(setup, done - 1)
            run.rewind_history(done - 1, keep_best=setup.agent.evaluation is not None)
        else:
            keep_teachers(run, teachers)
        each = f" in each of {ranks.count()} processes" * (ranks.count() > 1)
        print(
            f"Training {setup.task}: {env.num_envs} environments{each} on {env.device} ({env.backend}), in {run.folder}"
        )
        runner.train(run, iterations, seconds, monitors)
    print(f"{'Interrupted. ' * runner.interrupted}Saved {run.checkpoint_path(runner.iterations_done - 1)}")


def _check_resumable(args: argparse.Namespace, run: Run, path: Path) -> None:
    if args.log_dir is not None and args.log_dir.resolve() != run.folder.resolve():
        raise ShappyError("--resume continues a run in its own folder; use --init to start one in another --log_dir")
    for later in run.checkpoints():
        if later.name == path.name:
            return
        try:
            read_checkpoint(later)
        except ShappyError:
            continue  # going back past a damaged checkpoint loses nothing
        raise ShappyError(f"resuming from {path.name} would overwrite {later.name}; use --init to branch from it")
