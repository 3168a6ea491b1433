"""Measure start-up, steps per second, where the time goes and peak memory, each task in a process of its own."""

import argparse
import itertools
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from shappy_lab.cli import arguments, load_tasks
from shappy_lab.errors import ShappyError

_COLUMNS = {
    "task": "task",
    "agent": "agent",
    "num_envs": "envs",
    "cold_start_s": "cold\nstart s",
    "warm_start_s": "warm\nstart s",
    "physics_substeps_per_s": "physics\nsubsteps/s",
    "env_steps_per_s": "env\nsteps/s",
    "train_steps_per_s": "train\nsteps/s",
    "peak_memory_mib": "peak\nMiB",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", nargs="+", default=[], metavar="ID", help="default: the first that list_envs shows")
    add("--agent", nargs="+", default=["ppo"], metavar="NAME")
    add("--num_envs", nargs="+", type=arguments.count, default=[None], metavar="N", help="default: the task's")
    add("--iterations", type=arguments.count, default=10, metavar="N", help="how many are timed (default: 10)")
    add("--skip_cold", action="store_true", help="use the usual caches, and measure no cold start")
    add("--workers", type=arguments.count, metavar="N", help="as for train")
    add("--json", type=Path, metavar="FILE")
    arguments.add_device_options(parser)


def _measure(args: argparse.Namespace, caches: str | None, began: float, timed: bool) -> dict[str, Any]:
    if caches is not None:
        names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "WARP_CACHE_PATH")
        os.environ.update({name: str(Path(caches, name)) for name in names})
    load_tasks(args.task_file)
    from shappy_lab.runs import Setup
    from shappy_lab.training.benchmark import measure

    setup = Setup.of_task(args.task, args.agent)
    setup.override(arguments.overrides_of(args))
    return measure(setup, args.iterations if timed else 0, args.workers, began)


def _in_new_process(args: argparse.Namespace, caches: str | None, timed: bool) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, args, caches, time.time(), timed).result()


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from shappy_lab.envs import list_tasks
    from shappy_lab.files import write_json
    from shappy_lab.runs import Setup

    if args.json is not None and args.json.is_dir():
        raise ShappyError(f"cannot write results to {args.json}: it is a folder")
    cases, results = (
        list(itertools.product(args.task or [list_tasks()[0].id], args.agent, args.num_envs)),
        list[dict[str, Any]](),
    )
    for task, agent, _ in cases:
        Setup.of_task(task, agent)  # a misspelt name must not wait for the cases before it
    for task, agent, num_envs in cases:
        case = argparse.Namespace(**vars(args) | {"task": task, "agent": agent, "num_envs": num_envs})
        with tempfile.TemporaryDirectory() as folder:
            cold = None if args.skip_cold else _in_new_process(case, folder, timed=False)["warm_start_s"]
            results.append(
                _in_new_process(case, None if args.skip_cold else folder, timed=True) | {"cold_start_s": cold}
            )
        if args.json is not None:
            write_json(args.json, {"results": results})
    rows = [
        [*(row[key] for key in _COLUMNS), *(100 * share for share in row["time_split"].values())] for row in results
    ]
    headings = [*_COLUMNS.values(), *(f"{part}\n%" for part in results[0]["time_split"])]
    print(f"{results[0]['hardware']}, {results[0]['backend']} back end")
    print(tabulate(rows, headings, floatfmt=",.0f", missingval="-"))
