"""Train agents or settings over seeds at an equal budget, or take finished runs, and report how they do on a course."""

import argparse
from datetime import datetime
from pathlib import Path

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError

_FOR_TRAINING = (
    *("agent", "sweep", "seeds", "jobs", "max_iterations", "max_seconds"),
    *("num_envs", "teacher", "device", "backend", "overrides"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", metavar="ID")
    add("--agent", nargs="+", action="extend", default=[], metavar="NAME", help="see list_envs (default: ppo)")
    add("--sweep", action="append", default=[], metavar="env.a.b=1,2,3", help="train each value; it may be repeated")
    add("--rank_by", default="crossed", metavar="KEY", help="an outcome or a measure, as in evaluate's JSON")
    add("--jobs", type=arguments.count, metavar="N", help="runs at a time (default: one a core on a CPU)")
    add("--seeds", type=arguments.count, metavar="N", help="runs of each (default: 3)")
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
        help="instead of --task: their last checkpoints; pretrained:TASK is a shipped policy",
    )
    add("--log_dir", type=Path, metavar="DIR", help="for the runs and the report; the same command continues there")
    arguments.add_course_options(parser)
    arguments.add_device_options(parser)


def _train_all(args: argparse.Namespace, folder: Path) -> list[str]:
    from shappy_lab.training import TrainOptions
    from shappy_lab.training.study import train_study

    if not (args.agent or args.sweep) or not (args.max_iterations or args.max_seconds):
        raise ShappyError(
            "name what to compare with --agent or --sweep, and give a budget: --max_iterations or --max_seconds"
        )
    options = TrainOptions(
        max_iterations=args.max_iterations,
        max_seconds=args.max_seconds,
        teachers=args.teacher,
        overrides=arguments.overrides_of(args),
    )
    agents = list(dict.fromkeys(args.agent or ["ppo"]))
    course = arguments.course_of(args)
    runs = train_study(args.task, agents, args.seeds or 3, options, folder, *course, args.sweep, args.jobs)
    return list(map(str, runs))


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate
    from tqdm import tqdm

    from shappy_lab.evaluation import comparison, comparison_text
    from shappy_lab.evaluation.report import write_comparison
    from shappy_lab.files import write_json

    if bool(args.task) == bool(args.runs):
        raise ShappyError("give either --task ID with agents and a budget, or --runs RUN ...")
    if args.runs and (given := [name for name in _FOR_TRAINING if getattr(args, name)]):
        raise ShappyError(f"--runs judges finished runs and trains nothing, so it takes no {', '.join(given)}")
    comparison.Score.named(args.rank_by)
    course = arguments.course_of(args)
    folder = args.log_dir or Path("logs", "comparisons", f"{datetime.now():%Y-%m-%d_%H-%M-%S}")
    names = tqdm(args.runs or _train_all(args, folder), unit="run", leave=False, disable=None)
    entries = [comparison.judge(name, *course, args.protocol, args.trials) for name in names]
    summary = comparison.summarise(entries, args.rank_by)
    for make in (comparison_text.by_case, comparison_text.budgets, comparison_text.ranking):
        headings, cells = make(summary)
        print(tabulate(cells, headings, disable_numparse=True), end="\n\n")
    print(*comparison_text.sentences(summary), *summary["notes"], sep="\n")
    write_json(folder / "comparison.json", summary)
    write_comparison(folder / "comparison.html", summary)
    print(f"Wrote {folder / 'comparison.json'} and {folder / 'comparison.html'}")
