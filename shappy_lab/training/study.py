"""Agents and settings over several seeds, each with the same budget. The same call continues after an interruption."""

import itertools
import json
import multiprocessing
import os
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from shappy_lab.config.overrides import split_values
from shappy_lab.envs.registry import load_task_file, load_task_packages, loaded_task_files
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Selection
from shappy_lab.evaluation.evaluate import course_for
from shappy_lab.files import read_json, write_json
from shappy_lab.runs import Run, Setup, TrainedPolicy
from shappy_lab.runs.folder import refuse_if_taken
from shappy_lab.training.options import TrainOptions
from shappy_lab.training.plan import plan_new_run
from shappy_lab.training.train import train

_MOST_SETTINGS = 200
_OPTIONS_OF_FORMAT_1 = {"num_envs": "env.scene.num_envs", "device": "env.sim.device", "backend": "env.sim.backend"}


def _remaining(options: TrainOptions, folder: Path) -> TrainOptions | None:
    """The options that finish a run, or `None` if its budget is spent."""
    if not any(folder.glob("model_*.pt")):
        return replace(options, log_dir=folder)
    last = Run(folder).last_checkpoint()
    spent = {"max_iterations": last.iteration + 1, "max_seconds": last.infos["seconds"]}
    left = {name: getattr(options, name) - used for name, used in spent.items() if getattr(options, name)}
    return replace(options, resume=folder, teachers=(), **left) if min(left.values()) > 0 else None


def _require_same_settings(folder: Path, settings: dict[str, Any]) -> None:
    record = folder / "settings.json"
    if not record.is_file():
        refuse_if_taken(folder)
        return write_json(record, settings)
    saved = read_json(record)
    saved.setdefault("sweeps", [])
    for name, place in _OPTIONS_OF_FORMAT_1.items():
        if (value := saved.pop(name, None)) is not None:
            saved["overrides"].append(f"{place}={json.dumps(value)}")
    if changed := [name for name, value in saved.items() if settings.get(name) != value]:
        raise ShappyError(f"the runs in {folder} were made with other {', '.join(changed)}; choose another --log_dir")


def _settings_of(sweeps: Sequence[str]) -> list[list[str]]:
    """Every combination of the sweeps' values, as overrides."""
    places = [text.partition("=")[0].strip() for text in sweeps]
    if len(set(places)) < len(places):
        raise ShappyError("a setting is swept twice")
    combinations = list(itertools.islice(itertools.product(*map(split_values, sweeps)), _MOST_SETTINGS + 1))
    if len(combinations) > _MOST_SETTINGS:
        raise ShappyError(f"the sweeps make more than {_MOST_SETTINGS} combinations")
    return list(map(list, combinations))


def _folder_name(agent: str, setting: list[str], number: int, seed: int) -> str:
    values = re.sub(r"[^\w.+-]+", "_", "_".join(text.partition("=")[2] for text in setting))[:40]
    return f"{agent}_{number}_{values}_seed{seed}" if setting else f"{agent}_seed{seed}"


@dataclass(frozen=True)
class _Job:
    task: str
    agent: str
    options: TrainOptions

    def run(self) -> bool:
        """Returns whether it was interrupted."""
        result = train(None if self.options.resume else Setup.of_task(self.task, self.agent), self.options)
        return result is not None and result.interrupted


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _start_process(task_files: list[str], threads: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    load_task_packages()
    for path in task_files:
        load_task_file(path)


def _run_side_by_side(jobs: list[_Job], processes: int) -> bool:
    """Returns whether one was interrupted."""
    threads = max(1, torch.get_num_threads() // processes)
    print(f"Training {len(jobs)} runs, {processes} at a time", flush=True)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, context, _start_process, (loaded_task_files(), threads)) as pool:
        futures = [pool.submit(replace(job, options=replace(job.options, quiet=True)).run) for job in jobs]
        try:
            return any(
                future.result() for future in tqdm(as_completed(futures), total=len(jobs), unit="run", disable=None)
            )
        except BaseException:
            for process in multiprocessing.active_children():
                process.terminate()  # each saves a checkpoint first
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def train_study(
    task: str,
    agents: Sequence[str],
    seeds: int,
    options: TrainOptions,
    folder: Path,
    course: str = "stairs",
    selection: Selection | None = None,
    sweeps: Sequence[str] = (),
    processes: int | None = 1,
) -> list[Path]:
    """Train each agent with each swept setting and the seeds 0 to `seeds` − 1, and return the runs' folders.

    Args:
        task: Its id.
        agents: Their names.
        seeds: How many.
        options: The budget, overrides and teachers of every run.
        folder: For the runs.
        course: What they will be judged on. It is only checked here, so that a mistake shows now and not after hours.
        selection: Its rows.
        sweeps: Each as `env.a.b=1,2,3`. All combinations are trained.
        processes: Runs at a time. `None` is one for each core on a CPU, and one on a GPU.
    """
    settings = _settings_of(sweeps)
    for agent, setting in itertools.product(agents, settings):
        plan = plan_new_run(Setup.of_task(task, agent), replace(options, overrides=[*options.overrides, *setting]))
        if plan.setup.is_overridden("env.seed"):
            raise ShappyError("compare sets each run's seed itself; use --seeds")
        course_for(TrainedPolicy(plan.setup), course).cases(selection or Selection())
    budget = {"max_iterations": options.max_iterations, "max_seconds": options.max_seconds}
    given = {"teacher": list(map(str, options.teachers)), "overrides": list(options.overrides), "sweeps": list(sweeps)}
    _require_same_settings(folder, {"task": task, **budget, **given})

    runs = []
    jobs = []
    for seed, agent, (number, setting) in itertools.product(range(seeds), agents, enumerate(settings)):
        runs.append(folder / _folder_name(agent, setting, number, seed))
        overrides = ["agent.evaluation=None", *options.overrides, *setting, f"env.seed={seed}"]
        if (left := _remaining(replace(options, overrides=overrides), runs[-1])) is not None:
            if left.resume:  # its config holds the overrides already
                left = replace(left, overrides=[text for text in overrides if text.startswith("env.sim.device")])
            jobs.append(_Job(task, agent, left))
    count = min(len(jobs), processes or (torch.get_num_threads() if plan.device == "cpu" else 1))
    if _run_side_by_side(jobs, count) if count > 1 else any(job.run() for job in jobs):
        raise ShappyError(f"training was interrupted. The same command with --log_dir {folder} continues it")
    return runs
