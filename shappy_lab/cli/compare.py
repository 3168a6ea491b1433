"""Train agents over seeds at an equal budget, or take finished runs, and report how they do on a course."""

import argparse
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.evaluation.course import Selection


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


def _train_all(args: argparse.Namespace, folder: Path) -> list[str]:
    from shappy_lab.training import TrainOptions
    from shappy_lab.training.study import train_study

    if not (args.agent and (args.max_iterations or args.max_seconds)):
        raise ShappyError("name the agents with --agent, and give each run a budget: --max_iterations or --max_seconds")
    options = TrainOptions(
        max_iterations=args.max_iterations,
        max_seconds=args.max_seconds,
        teachers=args.teacher,
        overrides=arguments.overrides_of(args),
    )
    runs = train_study(args.task, args.agent, args.seeds, options, folder, args.course, _selection(args))
    return list(map(str, runs))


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
    training = ("agent", "max_iterations", "max_seconds", "num_envs", "teacher", "device", "backend", "overrides")
    if args.runs and (given := [name for name in training if getattr(args, name)]):
        raise ShappyError(f"--runs judges finished runs and trains nothing, so it takes no {', '.join(given)}")
    folder = args.log_dir or Path("logs", "comparisons", f"{datetime.now():%Y-%m-%d_%H-%M-%S}")
    names = tqdm(args.runs or _train_all(args, folder), unit="run", leave=False, disable=None)
    entries = [comparison.judge(name, args.course, _selection(args), args.protocol, args.trials) for name in names]
    summary = comparison.summarise(entries)
    headings, cells = comparison.cells(summary)
    print(tabulate(cells, headings, disable_numparse=True), *summary["notes"], sep="\n")
    write_json(folder / "comparison.json", summary)
    write_comparison(folder / "comparison.html", summary, headings, cells)
    print(f"Wrote {folder / 'comparison.json'} and {folder / 'comparison.html'}")
