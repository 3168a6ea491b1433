"""A run folder.

run.json                    format version, task, agent, package versions
params/                     the latest config as YAML, and those that it replaced
model_<iteration>.pt        checkpoints, each with the config that it was trained with
initial.pt                  the state before the first iteration, until there is a checkpoint
files/                      the robot and terrain files that the configs name
evaluations/training.json   course results during training, and the best checkpoint
teachers/<number>/          for a student, each teacher's config and actor, as a run folder of its own
"""

import contextlib
import importlib.metadata
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from shappy_lab.envs import get_task
from shappy_lab.envs.registry import DEFAULT_AGENT
from shappy_lab.errors import ShappyError
from shappy_lab.files import read_json, write_json
from shappy_lab.runs.checkpoint import Checkpoint
from shappy_lab.runs.held_files import hold_files
from shappy_lab.runs.history import History
from shappy_lab.runs.params import read_params, write_params
from shappy_lab.runs.setup import Setup

FORMAT_VERSION = 2
PRETRAINED = "pretrained"
INITIAL = "initial.pt"
_LOCK = ".lock"
_PACKAGES = ("shappy-lab", "mujoco", "mujoco-warp", "warp-lang", "torch", "rsl-rl-lib", "numpy")
_BEFORE_ANY_CHECKPOINT = re.compile(r"run\.json|initial\.pt|params|files|teachers|events\.out\..*|\..*\.partial.*")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes from training in an existing folder. Read nothing from it before this."""
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise ShappyError(f"another process is training in {folder}") from None
    with lock:
        yield


def _leftovers(folder: Path) -> list[Path]:
    """What a run that was killed before its first checkpoint has left in `folder`. Anything else there raises."""
    entries = [path for path in folder.iterdir() if path.name != _LOCK] if folder.is_dir() else []
    unfinished = (
        (folder / INITIAL).is_file() or not entries or all(path.name.startswith(".initial") for path in entries)
    )
    if folder.is_file() or not unfinished or not all(_BEFORE_ANY_CHECKPOINT.fullmatch(path.name) for path in entries):
        raise ShappyError(f"{folder} is not empty. Continue a run there with --resume, or choose another --log_dir")
    return entries


def refuse_if_taken(folder: Path) -> None:
    _leftovers(folder)


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make an empty folder for a new run, and lock it."""
    refuse_if_taken(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        leftovers = _leftovers(folder)
        (folder / "run.json").unlink(missing_ok=True)
        (folder / INITIAL).write_bytes(b"")  # it marks the folder as an unfinished run's
        for path in leftovers:
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != INITIAL:
                path.unlink(missing_ok=True)
        yield


def write_setup(folder: Path, setup: Setup) -> None:
    """Start a run's folder with its config. `setup` then names the folder's own copies of its files."""
    hold_files(setup.env, folder)
    write_params(folder / "params", setup.to_data(folder))


def write_info(folder: Path, setup: Setup, runner: str = "shappy") -> None:
    """This makes a folder a run, so it comes last."""
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    info = {"format_version": FORMAT_VERSION, "task": setup.task, "agent": setup.agent_name, "runner": runner}
    write_json(folder / "run.json", info | {"versions": versions})


class Run:
    def __init__(self, folder: Path) -> None:
        """Open an existing run."""
        if not folder.is_dir():
            raise ShappyError(f"the run folder {folder} does not exist")
        if not (folder / "run.json").is_file():
            raise ShappyError(f"{folder} is not a run folder: it has no run.json")
        info = read_json(folder / "run.json")
        version = info.get("format_version")
        if not isinstance(version, int) or not all(isinstance(info.get(key), str) for key in ("task", "agent")):
            raise ShappyError(f"{folder / 'run.json'} must give format_version, task and agent")
        if version > FORMAT_VERSION:
            raise ShappyError(
                f"{folder} has format {version} and this release reads up to {FORMAT_VERSION}: upgrade Shappy Lab"
            )
        self.folder = folder
        self.params = folder / "params"
        self.task: str = info["task"]
        self.agent_name: str = info["agent"]
        self.runner: str = info.get("runner", "shappy")

    def checkpoint_path(self, iteration: int) -> Path:
        return self.folder / f"model_{iteration}.pt"

    def iterations(self) -> list[int]:
        """Of its checkpoints, newest first."""
        matches = (re.fullmatch(r"model_(\d+)\.pt", path.name) for path in self.folder.iterdir())
        return sorted((int(match[1]) for match in matches if match), reverse=True)

    def checkpoints(self) -> list[Path]:
        """Newest first."""
        return [self.checkpoint_path(iteration) for iteration in self.iterations()]

    def history(self) -> History:
        return History(self.folder / "evaluations" / "training.json")

    def _require_checkpoint(self) -> None:
        if not self.checkpoints():
            raise ShappyError(f"the run {self.folder} has no checkpoint (model_N.pt)")

    def last_checkpoint(self) -> Checkpoint:
        self._require_checkpoint()
        return Checkpoint(self, self.checkpoints()[0], "the run's last")

    def best_checkpoint(self) -> Checkpoint:
        self._require_checkpoint()
        iteration, reason = self.history().choose(self.iterations())
        return Checkpoint(self, self.checkpoint_path(iteration), reason)


def is_pretrained(name: str | Path) -> bool:
    return str(name).partition(":")[0] == PRETRAINED


def locate(name: str | Path, task: str | None = None) -> tuple[Run, Path | None]:
    """Resolve a run folder, a checkpoint file in one, `pretrained:TASK`, or `pretrained` for `task`.

    Returns the run, and the file if one was named.
    """
    path = Path(name).expanduser()
    if str(name).startswith(f"{PRETRAINED}:"):
        name, _, task = str(name).partition(":")
    if name == PRETRAINED:
        if task is None:
            raise ShappyError("'pretrained' needs --task to say which task's policy is meant")
        folder = get_task(task).pretrained
        if folder is None:
            raise ShappyError(f"the task {task} has no pretrained policy")
        path = folder
    if path.is_file():
        return Run(path.parent), path
    if path.suffix == ".pt" and not path.exists():
        raise ShappyError(f"the checkpoint {path} does not exist")
    return Run(path), None


def find_checkpoint(name: str | Path, task: str | None = None, last: bool = False) -> Checkpoint:
    """Of a run folder, the best checkpoint, or with `last` the last."""
    run, path = locate(name, task)
    if path is not None:
        return Checkpoint(run, path)
    return run.last_checkpoint() if last else run.best_checkpoint()


def setup_from_folder(folder: Path, task: str | None = None, agent_name: str | None = None) -> Setup:
    """The `env.yaml` and `agent.yaml` in `folder` or in its `params/`. Outside a run, `task` must be given."""
    params = folder / "params" if (folder / "params").is_dir() else folder
    run = Run(params.parent) if (params.parent / "run.json").is_file() else None
    task = task or (run.task if run else None)
    if task is None:
        raise ShappyError(f"--config {folder} is not in a run folder, so it needs --task")
    agent_name = agent_name or (run.agent_name if run else DEFAULT_AGENT)
    return Setup.from_data(read_params(params), task, agent_name, params.parent)
