"""Train agents over seeds at an equal budget, or take finished runs, and report how they do on a course."""

import argparse
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.cli import arguments, train
from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.evaluation.course import Selection

_SHARED = ("task", "max_iterations", "max_seconds", "num_envs", "device", "backend", "teacher", "overrides")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", metavar="ID")
    add("--agent", nargs="+", action="extend", default=[], metavar="NAME", help="see list_envs")
    add("--seeds", type=arguments.count, default=3, metavar="N", help="runs of each agent (default: 3)")
    add("--max_iterations", type=arguments.count, metavar="N", help="the budget of each run")
    add("--max_seconds", type=arguments.positive, metavar="S", help="the same, as training time")
    add("--num_envs", type=arguments.count, metavar="N")
    add("--teacher", nargs="+", action="extend", default=[], metavar="RUN", help="to compare students")
    add(
        "--runs",
        nargs="+",
        action="extend",
        default=[],
        metavar="RUN",
        help="instead of --task: their last checkpoints",
    )
    add("--log_dir", type=Path, metavar="DIR", help="for the runs and the report; the same command continues there")
    arguments.add_course_options(parser)
    arguments.add_device_options(parser)


def _left(args: argparse.Namespace, folder: Path) -> dict[str, float] | None:
    """What remains of a run's budget, as options of `train`, or `None` if it is spent."""
    from shappy_lab.rl.runs import Run, read_checkpoint

    saved = read_checkpoint(Run(folder).last_checkpoint())
    spent = {"max_iterations": saved["iter"] + 1, "max_seconds": saved["infos"]["seconds"]}
    left = {name: getattr(args, name) - used for name, used in spent.items() if getattr(args, name)}
    return left if min(left.values()) > 0 else None


def _train_one(args: argparse.Namespace, agent: str, seed: int, folder: Path) -> None:
    parser = argparse.ArgumentParser()
    train.add_arguments(parser)
    options = vars(parser.parse_args([])) | {name: getattr(args, name) for name in _SHARED}
    options |= {
        "agent": agent,
        "seed": seed,
        "log_dir": folder,
        "overrides": ["agent.evaluation=None", *args.overrides],
    }
    if any(folder.glob("model_*.pt")):
        if (left := _left(args, folder)) is None:
            return
        options |= {"resume": str(folder), "teacher": [], **left}
    train.run(argparse.Namespace(**options))
    if _left(args, folder) is not None:
        raise ShappyError(f"training was interrupted. The same command with --log_dir {folder.parent} continues it")


def _train_all(args: argparse.Namespace, folder: Path) -> list[str]:
    from shappy_lab.cli.training import configure
    from shappy_lab.evaluation.comparison import cases_for
    from shappy_lab.files import read_json, write_json
    from shappy_lab.rl.runs import Run, Setup
    from shappy_lab.rl.trained import TrainedPolicy

    if not (args.agent and (args.max_iterations or args.max_seconds)):
        raise ShappyError("name the agents with --agent, and give each run a budget: --max_iterations or --max_seconds")
    for agent in args.agent:  # a mistake must show now, and not after hours
        configure(setup := Setup.of_task(args.task, agent), args)
        cases_for(TrainedPolicy.untrained(setup), args.course, _selection(args))
    settings, record = {name: getattr(args, name) for name in _SHARED}, folder / "settings.json"
    if not record.is_file():
        Run.refuse_if_taken(folder)
    elif changed := [name for name, value in read_json(record).items() if settings.get(name) != value]:
        raise ShappyError(f"the runs in {folder} were made with other {', '.join(changed)}; choose another --log_dir")
    write_json(record, settings)
    runs = {(agent, seed): folder / f"{agent}_seed{seed}" for seed in range(args.seeds) for agent in args.agent}
    for (agent, seed), run_folder in runs.items():
        _train_one(args, agent, seed, run_folder)
    return list(map(str, runs.values()))


def _selection(args: argparse.Namespace) -> "Selection":
    from shappy_lab.evaluation.course import Selection

    return Selection(args.rise, args.tread, args.speed, args.level)


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate
    from tqdm import tqdm

    from shappy_lab.evaluation import comparison
    from shappy_lab.evaluation.report import write_comparison
    from shappy_lab.files import write_json

    if bool(args.task) == bool(args.runs):
        raise ShappyError("give either --task ID with agents and a budget, or --runs RUN ...")
    folder = args.log_dir or Path("logs", "comparisons", f"{datetime.now():%Y-%m-%d_%H-%M-%S}")
    names = tqdm(args.runs or _train_all(args, folder), unit="run", leave=False, disable=None)
    entries = [comparison.judge(name, args.course, _selection(args), args.protocol, args.trials) for name in names]
    summary = comparison.summarise(entries)
    headings, cells = comparison.cells(summary)
    print(tabulate(cells, headings, disable_numparse=True), *summary["notes"], sep="\n")
    write_json(folder / "comparison.json", summary)
    write_comparison(folder / "comparison.html", summary, headings, cells)
    print(f"Wrote {folder / 'comparison.json'} and {folder / 'comparison.html'}")
