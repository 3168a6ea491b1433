"""What a run trains: a task, an agent, and their configs."""

import functools
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import CodeType
from typing import Any

from shappy_lab import mdp
from shappy_lab.config import apply_override, from_data, is_config, resolve_for_device, to_data, validate
from shappy_lab.config.classes import children, field_defaults, walk
from shappy_lab.envs import ManagerBasedRLEnvCfg, get_task
from shappy_lab.envs.registry import ANY_ROBOT_TASK, DEFAULT_AGENT
from shappy_lab.errors import ConfigError
from shappy_lab.rl.agents import agent_names, configs_for
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.runs.held_files import from_saved_paths, to_saved_paths
from shappy_lab.scene import ArticulationCfg, InteractiveSceneCfg
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.sim import SimulationCfg
from shappy_lab.sim.devices import choose_device

FRICTION = "env.scene.terrain.friction"
_DRAWS_FRICTION = mdp.randomize_rigid_body_material
_INSTEAD = {
    "empirical_normalization": "actor.obs_normalization and critic.obs_normalization",
    "clip_actions": "the task's action_limit",
    "policy": "actor, critic and init_noise_std",
    "seed": "the task's seed",
    "device": "the task's sim.device",
}
"""Fields of Isaac Lab's agents, and what does their job here."""


def _is_under(path: str, parent: str) -> bool:
    return f"{path}.".startswith(f"{parent}.")


def _names_in(code: CodeType) -> set[str]:
    inner = [_names_in(item) if isinstance(item, CodeType) else {item} for item in code.co_consts]
    return set(code.co_names).union(*inner)


def _refuse_unread_fields(agent: RslRlOnPolicyRunnerCfg) -> None:
    """A subclass may add a field for its own methods. One that nothing reads is a setting that would be ignored."""
    for path, node in walk(agent, "agent"):
        if not is_config(node):
            continue
        classes = type(node).__mro__
        base = next((cls for cls in classes if cls.__module__.startswith("shappy_lab.")), object)
        methods = [item for cls in classes for item in vars(cls).values() if inspect.isfunction(item)]
        read = set[str]().union(*(_names_in(method.__code__) for method in methods))
        builds_its_own = any(method.__name__ in ("build", "encoder") for method in methods)
        for name in vars(node).keys() - field_defaults(base).keys() - read if not builds_its_own else ():
            hint = f"; use {_INSTEAD[name]}" if name in _INSTEAD else ""
            raise ConfigError(f"{path}.{name} is not a setting of {base.__name__}, and would have no effect{hint}")


@dataclass
class Setup:
    task: str
    agent_name: str
    env: ManagerBasedRLEnvCfg
    agent: RslRlOnPolicyRunnerCfg
    overridden: list[str] = field(default_factory=list)
    """The places that `override` has set. They are not saved."""

    @staticmethod
    def of_task(task_id: str, agent_name: str = DEFAULT_AGENT) -> "Setup":
        """A registered task's defaults."""
        env, agent = configs_for(get_task(task_id), agent_name)
        _refuse_unread_fields(agent)
        return Setup(task_id, agent_name, env, agent)

    @staticmethod
    def of_robot(robot: ArticulationCfg, sim: SimulationCfg, agent_name: str = DEFAULT_AGENT) -> "Setup":
        """The task for any quadruped, fitted to this one. Symmetry is dropped if the robot has none."""
        task = get_task(ANY_ROBOT_TASK)
        default = task.env_cfg()
        decimation = round(default.decimation * default.sim.dt / sim.dt)
        fitted = functools.partial(
            type(default), scene=InteractiveSceneCfg(robot=robot), sim=sim, decimation=decimation
        )
        env, agent = configs_for(replace(task, env_cfg=fitted), agent_name)
        agent.run_name = Path(robot.mjcf).absolute().parent.name
        if not RobotLayout.of(robot).is_symmetric:
            agent.algorithm.drop_symmetry()
        return Setup(task.id, agent_name, env, agent)

    @staticmethod
    def from_data(data: dict[str, Any], task_id: str, agent_name: str, folder: Path) -> "Setup":
        """The inverse of `to_data`. The task's own classes only help to resolve names."""
        task = get_task(task_id)
        try:
            env, agent = configs_for(task, agent_name if agent_name in agent_names(task) else DEFAULT_AGENT)
        except ConfigError:  # a task class that no longer builds must not take its runs with it
            env = ManagerBasedRLEnvCfg()
            agent = RslRlOnPolicyRunnerCfg()
        env = from_data(data["env"], env, "env")
        agent = from_data(data["agent"], agent, "agent")
        if not isinstance(env, ManagerBasedRLEnvCfg) or not isinstance(agent, RslRlOnPolicyRunnerCfg):
            raise ConfigError(f"{folder} does not hold an environment config and an agent config")
        from_saved_paths(env, folder)
        return Setup(task_id, agent_name, env, agent)

    def to_data(self, folder: Path) -> dict[str, Any]:
        """Both configs as plain data, as the run in `folder` saves them."""
        return {"env": to_data(to_saved_paths(self.env, folder)), "agent": to_data(self.agent)}

    def copy(self) -> "Setup":
        return Setup(self.task, self.agent_name, self.env.copy(), self.agent.copy(), list(self.overridden))

    def is_overridden(self, path: str) -> bool:
        return any(_is_under(given, path) for given in self.overridden)

    def override(self, overrides: Iterable[str]) -> list[str]:
        """Apply overrides such as `env.rewards.alive.weight=0.5`, and return a note on each schedule that they end.

        A schedule would take an overridden value back, so it is dropped, unless it is overridden too.
        """
        overrides = list(overrides)
        before = {name: self._scheduled_value(term) for name, term in self._schedules().items()}
        for text in overrides:
            apply_override({"env": self.env, "agent": self.agent}, text)
            self.overridden.append(text.partition("=")[0].strip())
        notes = []
        for name, term in self._schedules().items():
            target = "env." + term.params["target"].removeprefix("env.")
            value = self._scheduled_value(term)
            is_set = self.is_overridden(target) or (value is not None and value != before.get(name, value))
            if is_set and not self.is_overridden(f"env.curriculum.{name}"):
                children(self.env.curriculum)[name] = None
                notes.append(f"{target} stays as given, so its schedule env.curriculum.{name} is dropped")
        return notes + self._hold_friction(overrides)

    def _hold_friction(self, overrides: list[str]) -> list[str]:
        """An event that draws the friction would replace an overridden one."""
        if not any(text.partition("=")[0].strip() == FRICTION for text in overrides):
            return []
        events = children(self.env.events)
        drawing = [name for name, term in events.items() if getattr(term, "func", None) is _DRAWS_FRICTION]
        events.update(dict.fromkeys(drawing))
        return [f"{FRICTION} stays as given, so the event env.events.{name} is dropped" for name in drawing]

    def _schedules(self) -> dict[str, Any]:
        terms = children(self.env.curriculum).items()
        return {name: t for name, t in terms if getattr(t, "func", None) is mdp.schedule and "target" in t.params}

    def _scheduled_value(self, term: Any) -> Any:
        value: Any = self.env
        for name in str(term.params["target"]).removeprefix("env.").split("."):
            value = children(value).get(name)
        return to_data(value)

    def settle(self) -> str:
        """Choose the defaults that depend on the device, check both configs, and return the device."""
        device = choose_device(self.env.sim.device, self.env.sim.backend)
        for name, cfg in (("env", self.env), ("agent", self.agent)):
            resolve_for_device(cfg, device)
            validate(cfg, name)
        return device
