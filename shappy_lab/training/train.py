"""From a setup and options to a finished run. Everything is checked before the run folder is made or changed."""

import contextlib
import itertools
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import torch

from shappy_lab.errors import ShappyError
from shappy_lab.runs import Checkpoint, Setup
from shappy_lab.runs.folder import claimed, locate, locked, refuse_if_taken
from shappy_lab.sim import ranks
from shappy_lab.sim.state import RandomState
from shappy_lab.training.options import TrainOptions
from shappy_lab.training.plan import Plan, checkpoint_to_resume, plan_new_run, plan_resume, refuse_shipped
from shappy_lab.training.writer import RunWriter


@dataclass(frozen=True)
class TrainResult:
    folder: Path
    checkpoint: Path
    """The last one."""
    interrupted: bool


def _default_folder(setup: Setup) -> Path:
    name = "_".join(filter(None, (datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), setup.agent.run_name)))
    for number in itertools.count(1):
        folder = Path("logs", "rsl_rl", setup.agent.experiment_name, f"{name}_{number}" if number > 1 else name)
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder
    raise AssertionError


def _train(plan: Plan, options: TrainOptions, folder: Path | None, source: Checkpoint | None) -> TrainResult | None:
    """`folder` is that of a resumed run, which is locked."""
    # These import rsl_rl, which takes seconds that a refusal need not wait for.
    from shappy_lab.training import stock_runner, workers
    from shappy_lab.training.course_monitor import CourseMonitor
    from shappy_lab.training.logs import require_wandb_login
    from shappy_lab.training.loop import run_loop
    from shappy_lab.training.session import Session
    from shappy_lab.training.trainer import Trainer

    stock = options.runner == "rsl_rl"
    if stock:
        stock_runner.fit_plan(plan, options)
    count = 1 if stock else workers.count_workers(plan, options.workers)
    if ranks.rank() > 0:
        run_loop(Trainer.of(plan), plan.budget)
        return None
    setup = plan.setup
    if setup.agent.logger == "wandb":
        require_wandb_login()
    course = CourseMonitor(setup, setup.agent.evaluation) if setup.agent.evaluation else None
    threads = torch.get_num_threads()

    with workers.team(plan, count) as share, contextlib.ExitStack() as stack:
        trainer = stock_runner.StockTrainer(share) if stock else Trainer.of(share)
        env = trainer.env.unwrapped
        stack.callback(env.close)
        writer = RunWriter(folder or Path(options.log_dir or _default_folder(setup)), setup, options.runner or "shappy")
        if folder is None:
            stack.enter_context(claimed(writer.folder))
            writer.begin(trainer.state_dict(), plan.teachers)
        else:
            writer.go_on(source)
        if not options.quiet:
            each = f" in each of {ranks.count()} processes" * (ranks.count() > 1)
            where = f"{env.num_envs} environments{each} on {env.device} ({env.backend}), in {writer.folder}"
            print(*plan.notes, f"Training {setup.task}: {where}", sep="\n", flush=True)
        if isinstance(trainer, Trainer):
            interrupted = Session(trainer, writer, course, options, threads).run(plan.budget)
        else:
            interrupted = trainer.run(writer, plan.budget)
        return TrainResult(writer.folder, writer.run.checkpoints()[0], interrupted)


def train(setup: Setup | None, options: TrainOptions | None = None) -> TrainResult | None:
    """Train, and leave a run folder that plays, evaluates and exports.

    Args:
        setup: What to train, which is left as it is. `None` takes that of `options.resume` or `options.init`.
        options: Where it starts, its budget and its folder.

    Returns:
        Where the run is. Under `torchrun`, ranks other than the first return `None`.
    """
    options = options or TrainOptions()
    with contextlib.ExitStack() as stack:
        stack.callback(RandomState(torch.device("cpu")).install)
        if options.resume is None:
            if options.log_dir is not None and ranks.launched_rank() == 0:
                refuse_if_taken(Path(options.log_dir))
            folder = source = None
            plan = plan_new_run(setup, options)
        else:
            if setup is not None:
                raise ShappyError("a resumed run brings its own setup: pass None, and change it with options.overrides")
            run, path = locate(options.resume)
            refuse_shipped(run)
            if ranks.launched_rank() == 0:
                stack.enter_context(locked(run.folder))
            folder = run.folder
            source = checkpoint_to_resume(run, path)
            plan = plan_resume(run, source, options)
            options = replace(options, runner="rsl_rl" if run.runner == "rsl_rl" else "shappy")
        if (device := stack.enter_context(ranks.joined(plan.device))) is not None:
            plan.device = plan.setup.env.sim.device = device
        return _train(plan, options, folder, source)
