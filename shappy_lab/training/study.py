"""Several agents over several seeds, each with the same budget. The same call continues after an interruption."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Selection
from shappy_lab.evaluation.evaluate import course_for
from shappy_lab.files import read_json, write_json
from shappy_lab.runs import Run, Setup, TrainedPolicy
from shappy_lab.runs.folder import refuse_if_taken
from shappy_lab.training.options import TrainOptions
from shappy_lab.training.train import train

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
    for name, place in _OPTIONS_OF_FORMAT_1.items():
        if (value := saved.pop(name, None)) is not None:
            saved["overrides"].append(f"{place}={json.dumps(value)}")
    if changed := [name for name, value in saved.items() if settings.get(name) != value]:
        raise ShappyError(f"the runs in {folder} were made with other {', '.join(changed)}; choose another --log_dir")


def train_study(
    task: str,
    agents: Sequence[str],
    seeds: int,
    options: TrainOptions,
    folder: Path,
    course: str = "stairs",
    selection: Selection | None = None,
) -> list[Path]:
    """Train each agent with the seeds 0 to `seeds` − 1, and return the runs' folders.

    The course that they will be judged on is only checked here, so that a mistake shows now and not after hours.
    """
    for agent in agents:
        setup = Setup.of_task(task, agent)
        setup.override(options.overrides)
        setup.settle()
        if setup.is_overridden("env.seed"):
            raise ShappyError("compare sets each run's seed itself; use --seeds")
        course_for(TrainedPolicy(setup), course).cases(selection or Selection())
    budget = {"max_iterations": options.max_iterations, "max_seconds": options.max_seconds}
    given = {"teacher": list(map(str, options.teachers)), "overrides": list(options.overrides)}
    _require_same_settings(folder, {"task": task, **budget, **given})

    runs = []
    for seed in range(seeds):
        own = replace(options, overrides=["agent.evaluation=None", *options.overrides, f"env.seed={seed}"])
        for agent in agents:
            runs.append(folder / f"{agent}_seed{seed}")
            if (left := _remaining(own, runs[-1])) is None:
                continue
            if left.resume:  # its config holds the overrides already
                left = replace(left, overrides=[text for text in left.overrides if text.startswith("env.sim.")])
            result = train(None if left.resume else Setup.of_task(task, agent), left)
            if result is not None and result.interrupted:
                raise ShappyError(f"training was interrupted. The same command with --log_dir {folder} continues it")
    return runs
