"""Run folders: the resolved config, checkpoints and evaluations of one training run.

run.json                 format version, task, agent, package versions
params/env.yaml          the whole environment config
params/agent.yaml        the whole agent config
model_<iteration>.pt     checkpoints
evaluations/training.json   course results during training, and the best checkpoint
teachers/<number>/       for a student, each teacher's config and actor, as a run folder of its own
"""

import importlib.metadata
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from shappy_lab.config import from_data, read_yaml, to_data, write_yaml
from shappy_lab.envs import ManagerBasedRLEnvCfg, get_task
from shappy_lab.envs.registry import DEFAULT_AGENT
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.files import atomic_path, read_json, write_json
from shappy_lab.rl.agents import agent_names, configs_for
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg

FORMAT_VERSION = 1
_PACKAGES = ("shappy-lab", "mujoco", "mujoco-warp", "warp-lang", "torch", "rsl-rl-lib", "numpy")


@dataclass
class Setup:
    """What a run trains: a task, an agent, and their configs."""

    task: str
    agent_name: str
    env: ManagerBasedRLEnvCfg
    agent: RslRlOnPolicyRunnerCfg

    @staticmethod
    def of_task(task_id: str, agent_name: str = DEFAULT_AGENT) -> "Setup":
        return Setup(task_id, agent_name, *configs_for(get_task(task_id), agent_name))

    @staticmethod
    def from_params(folder: Path, task_id: str, agent_name: str) -> "Setup":
        """Read `env.yaml` and `agent.yaml`. The task's own classes only help to resolve names."""
        known = agent_name in agent_names(get_task(task_id))
        template = Setup.of_task(task_id, agent_name if known else DEFAULT_AGENT)
        env = from_data(read_yaml(folder / "env.yaml"), template.env, "env")
        agent = from_data(read_yaml(folder / "agent.yaml"), template.agent, "agent")
        if not isinstance(env, ManagerBasedRLEnvCfg) or not isinstance(agent, RslRlOnPolicyRunnerCfg):
            raise ConfigError(f"{folder} does not hold an environment config and an agent config")
        robot, own = env.scene.robot, template.env.scene.robot
        if not robot.mjcf_path().is_file() and robot.mjcf_path().name == own.mjcf_path().name:
            robot.mjcf = own.mjcf  # the run has come from another machine, or the task's files have moved
        return Setup(task_id, agent_name, env, agent)


class Run:
    def __init__(self, folder: Path) -> None:
        """Open an existing run."""
        self.folder = folder
        if not folder.is_dir():
            raise ShappyError(f"the run folder {folder} does not exist")
        if not (folder / "run.json").is_file():
            raise ShappyError(f"{folder} is not a run folder: it has no run.json")
        self.info = read_json(folder / "run.json")
        version = self.info.get("format_version")
        if not isinstance(version, int) or not all(isinstance(self.info.get(key), str) for key in ("task", "agent")):
            raise ShappyError(f"{folder / 'run.json'} must give format_version, task and agent")
        if version > FORMAT_VERSION:
            raise ShappyError(
                f"{folder} has format {version} and this release reads {FORMAT_VERSION}: upgrade Shappy Lab"
            )

    @staticmethod
    def refuse_if_taken(folder: Path) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise ShappyError(f"{folder} is not empty. Continue a run there with --resume, or choose another --log_dir")

    @staticmethod
    def create(folder: Path, setup: Setup) -> "Run":
        Run.refuse_if_taken(folder)
        try:
            (folder / "params").mkdir(parents=True)  # of two runs that start at once, only one succeeds
        except FileExistsError:
            raise ShappyError(f"another run has just started in {folder}") from None
        _write_params(folder, setup)
        versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        info = {"format_version": FORMAT_VERSION, "task": setup.task, "agent": setup.agent_name, "versions": versions}
        write_json(folder / "run.json", info)
        return Run(folder)

    def setup(self) -> Setup:
        return Setup.from_params(self.folder / "params", self.info["task"], self.info["agent"])

    def replace_setup(self, setup: Setup, iteration: int) -> None:
        """Save the config that a resumed run goes on with. One that it replaces is kept beside it."""
        for name, cfg in (("env", setup.env), ("agent", setup.agent)):
            saved = read_yaml(self.folder / "params" / f"{name}.yaml")
            kept = self.folder / "params" / f"until_{iteration}" / f"{name}.yaml"
            if saved != to_data(cfg) and not kept.exists():
                write_yaml(kept, saved)
        _write_params(self.folder, setup)

    def checkpoint_path(self, iteration: int) -> Path:
        return self.folder / f"model_{iteration}.pt"

    def checkpoints(self) -> list[Path]:
        """Newest first."""
        names = (re.fullmatch(r"model_(\d+)\.pt", path.name) for path in self.folder.iterdir())
        return [self.checkpoint_path(n) for n in sorted((int(match[1]) for match in names if match), reverse=True)]

    def last_checkpoint(self) -> Path:
        if not self.checkpoints():
            raise ShappyError(f"the run {self.folder} has no checkpoint (model_N.pt)")
        return self.checkpoints()[0]

    @property
    def history_path(self) -> Path:
        return self.folder / "evaluations" / "training.json"

    def history(self) -> dict[str, Any]:
        """The `evaluations` made during training, and the iteration that is `best` by them."""
        return {"best": None, "evaluations": []} | (read_json(self.history_path) if self.history_path.is_file() else {})

    def rewind_history(self, iteration: int, keep_best: bool) -> None:
        """Before a resumed run goes on from `iteration`, forget what was measured after it."""
        if self.history_path.is_file():
            history = self.history()
            kept = [entry for entry in history["evaluations"] if entry["iteration"] <= iteration]
            write_json(
                self.history_path, {"best": kept[-1]["best"] if kept and keep_best else None, "evaluations": kept}
            )

    def best_checkpoint(self) -> Path:
        """The best on the course, or the last if training ran no course."""
        best = self.history()["best"]
        return self.checkpoint_path(best) if isinstance(best, int) else self.last_checkpoint()


def _write_params(folder: Path, setup: Setup) -> None:
    write_yaml(folder / "params" / "env.yaml", to_data(setup.env))
    write_yaml(folder / "params" / "agent.yaml", to_data(setup.agent))


def find_checkpoint(name: str | Path, task: str | None = None, last: bool = False) -> tuple[Run, Path]:
    """Resolve a run folder, a checkpoint file in one, or `pretrained` for `task`."""
    path = Path(name).expanduser()
    if name == "pretrained":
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
    run = Run(path)
    return run, run.last_checkpoint() if last else run.best_checkpoint()


def write_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    with atomic_path(path) as scratch:
        torch.save(contents, scratch)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load tensors and plain data only, so that a stranger's checkpoint cannot run code."""
    if not path.is_file():
        raise ShappyError(f"the checkpoint {path} does not exist")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch itself does not verify the checksums
                raise zipfile.BadZipFile
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except zipfile.BadZipFile:
        raise ShappyError(
            f"the checkpoint {path} is truncated or damaged; name an earlier model_N.pt instead"
        ) from None
    except Exception as error:
        raise ShappyError(f"{path} is not a checkpoint of tensors and plain data ({type(error).__name__})") from error
    if not isinstance(contents, dict) or "actor_state_dict" not in contents:
        raise ShappyError(f"{path} is not a checkpoint: it holds no actor")
    return contents
