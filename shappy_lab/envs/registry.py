"""Tasks by name. Built-in tasks and users' packages are found through the same entry-point group."""

import functools
import importlib.metadata
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium

from shappy_lab.config.storage import TERM_PACKAGES
from shappy_lab.envs.cfg import ManagerBasedRLEnvCfg
from shappy_lab.errors import ConfigError, unknown_name

ENTRY_POINT_GROUP = "shappy_lab.tasks"
DEFAULT_AGENT = "ppo"
ANY_ROBOT_TASK = "Quadruped-Blind-v0"
"""The task that fits itself to whatever robot its scene is given."""


@dataclass(frozen=True)
class Task:
    id: str
    env_cfg: Callable[[], ManagerBasedRLEnvCfg]
    """Call it for a fresh config."""
    agents: Mapping[str, Callable[[], Any]]
    description: str
    pretrained: Path | None

    def agent_cfg(self, name: str = DEFAULT_AGENT) -> Any:
        if name not in self.agents:
            raise ConfigError(f"{self.id}: {unknown_name('agent', name, self.agents)}")
        return self.agents[name]()


_tasks: dict[str, Task] = {}


def register_task[E: type[ManagerBasedRLEnvCfg]](
    task_id: str,
    *,
    agent: Callable[[], Any],
    agents: Mapping[str, Callable[[], Any]] | None = None,
    pretrained: Path | None = None,
) -> Callable[[E], E]:
    """Register the decorated config class, here and with gymnasium. Its docstring's first line describes it.

    Args:
        task_id: Such as `Shappy-Flat-v0`.
        agent: The config class of the default agent, which is named `ppo`.
        agents: Further agents by name.
        pretrained: A run folder that `--checkpoint pretrained` opens.
    """

    def register(cls: E) -> E:
        if task_id in _tasks:
            raise ConfigError(f"the task '{task_id}' is registered twice")
        adapter = "shappy_lab.envs.gym_adapter"
        try:
            gymnasium.register(
                task_id, f"{adapter}:GymEnv", vector_entry_point=f"{adapter}:GymVectorEnv", kwargs={"task": task_id}
            )
        except gymnasium.error.Error as error:
            raise ConfigError(f"'{task_id}' cannot be a task id: {error}") from error
        description = (inspect.getdoc(cls) or "").partition("\n")[0]
        _tasks[task_id] = Task(task_id, cls, {DEFAULT_AGENT: agent, **(agents or {})}, description, pretrained)
        packages = {base.__module__.partition(".")[0] for base in cls.__mro__}
        TERM_PACKAGES.update(packages - {"shappy_lab", "builtins"})
        return cls

    return register


@functools.cache
def load_task_packages() -> None:
    for entry_point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        entry_point.load()


def load_task_file(path: str | Path) -> None:
    """Run a Python file that registers tasks. It can import the modules beside it."""
    path = Path(path).resolve()
    name = f"task_file.{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ConfigError(f"the task file {path} does not exist or is not a Python file")
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return
    load_task_packages()
    sys.path.append(str(path.parent))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def loaded_task_files() -> list[str]:
    return [str(module.__file__) for name, module in list(sys.modules.items()) if name.startswith("task_file.")]


def list_tasks() -> list[Task]:
    """Those with a pretrained policy first, as they were registered, and then the others by name."""
    load_task_packages()
    return sorted(_tasks.values(), key=lambda task: "" if task.pretrained else task.id)


def get_task(task_id: str) -> Task:
    load_task_packages()
    if task_id not in _tasks:
        raise ConfigError(f"{unknown_name('task', task_id, _tasks)}. A task from a file of your own needs --task_file")
    return _tasks[task_id]
