"""What the robot is asked to do."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from shappy_lab.config import MISSING, EntryCfg, PositiveRange, configclass, entries
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.managers.term import ManagerTermBase, blamed_on, take_up_class_edits
from shappy_lab.tensors import put, uniform

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


class CommandTerm(ManagerTermBase):
    command: Tensor
    """(num_envs, ...), updated in place."""
    metric_names: tuple[str, ...] = ()
    mirror_signs: tuple[float, ...] | None = None
    """The sign that each entry takes when the world is reflected left to right."""

    def resample(self, mask: Tensor) -> None:
        """Draw new commands for the chosen environments. It is called at each reset, and when their timer runs out."""
        raise NotImplementedError

    def update(self) -> None:
        """Recompute whatever part of the command depends on the robot's state. Repeating it must change nothing."""

    def record_step(self) -> None:
        """Take in the physics step that has just run."""

    def ideal_velocity(self) -> Tensor:
        """How a robot that obeyed perfectly would move now: forward, leftward and yaw rate, (num_envs, 3)."""
        return torch.zeros(self.num_envs, 3, device=self.device)

    def sent_along_lane(self) -> Tensor:
        """Which robots are asked to get further along a lane now."""
        return self._env.scene.terrain.has_lane

    def lane_heading(self) -> Tensor:
        """The heading, in rad from the lane's axis, at which they are to cross."""
        return torch.zeros(self.num_envs, device=self.device)

    def drive(self, velocity: Tensor) -> None:
        """Set the command from a course, which asks for this forward, leftward and yaw velocity along its lane."""
        raise ConfigError(f"a course cannot steer by a {type(self).__name__}, which has no drive method")

    def mirror(self) -> tuple[list[int], list[float]]:
        if self.mirror_signs is None:
            raise ConfigError(f"symmetry cannot reflect a {type(self).__name__}, which sets no mirror_signs")
        return list(range(len(self.mirror_signs))), list(self.mirror_signs)

    def metrics(self) -> Tensor:
        """This step's values for `metric_names`: (num_envs, metrics). Their episode means are logged."""
        raise NotImplementedError


@configclass
class CommandTermCfg(EntryCfg):
    class_type: type[CommandTerm] = MISSING
    resampling_time_range: PositiveRange = (10.0, 10.0)
    """Seconds for which a command holds."""
    debug_vis: bool = False
    """Isaac Lab's marker switch, which does nothing here."""


class _Slot:
    """A command term with its timer and the sums of its metrics."""

    def __init__(self, name: str, cfg: CommandTermCfg, env: "ManagerBasedRLEnv") -> None:
        self.label = f"env.commands.{name}"
        with blamed_on(self.label):
            self.term = cfg.class_type(cfg, env)
        self.guard = env.capture_check.guard(self.label)
        self.time_left, self.sums = env.sim.zeros(), env.sim.zeros(len(self.term.metric_names))
        self.log = env.statistics.means([f"Metrics/{name}/{metric}" for metric in self.term.metric_names])


class CommandManager:
    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        self._env = env
        self._driven_velocity = env.sim.zeros(3)
        self._is_driven = False
        self._slots = {
            name: _Slot(name, term, env) for name, term in entries(cfg, CommandTermCfg, "env.commands").items()
        }

    @property
    def active_terms(self) -> list[str]:
        return list(self._slots)

    def get_term(self, name: str) -> CommandTerm:
        if name not in self._slots:
            raise ConfigError(unknown_name("command", name, self._slots))
        return self._slots[name].term

    def get_command(self, name: str) -> Tensor:
        return self.get_term(name).command

    def drive(self, velocity: Tensor) -> None:
        """From the next step on, the terms follow this forward, leftward and yaw velocity, and draw nothing."""
        if not self._is_driven:
            self._is_driven = True
            self._env.forget_recordings()
        self._driven_velocity.copy_(velocity)

    def ideal_velocity(self) -> Tensor:
        """How a robot that obeyed all commands perfectly would move now."""
        still = torch.zeros(self._env.num_envs, 3, device=self._env.device)
        return sum((slot.term.ideal_velocity() for slot in self._slots.values()), still)

    def sent_along_lane(self) -> Tensor:
        """Which robots all commands ask to get further along a lane now."""
        sent = self._env.scene.terrain.has_lane
        for slot in self._slots.values():
            sent = sent & slot.term.sent_along_lane()
        return sent

    def record_step(self) -> None:
        for slot in self._slots.values():
            slot.time_left -= self._env.step_dt
            slot.guard(slot.term.record_step)
            if slot.term.metric_names:
                slot.sums += torch.where(self._env.health.diverged[:, None], 0.0, slot.guard(slot.term.metrics))

    def reset(self, mask: Tensor) -> None:
        for slot in self._slots.values():
            slot.log.add(slot.sums / self._env.episode_length_buf.clamp(min=1)[:, None], self._env.reset_buf)
            put(slot.sums, mask, 0.0)
            put(slot.time_left, mask, 0.0)
            slot.guard(slot.term.reset, mask)

    def update(self) -> None:
        """Redraw the commands that are due, then bring all up to date with the state."""
        for slot in self._slots.values():
            if self._is_driven:
                slot.term.drive(self._driven_velocity)
                continue
            due = slot.time_left < self._env.step_dt / 2
            hold = uniform(slot.term.cfg.resampling_time_range, len(due), device=due.device)
            put(slot.time_left, due, hold.clamp(min=self._env.step_dt))
            slot.guard(slot.term.resample, due)
            slot.guard(slot.term.update)

    def take_up_edits(self, paths: list[str]) -> list[str]:
        return take_up_class_edits(self.stateful_terms(), paths)

    def stateful_terms(self) -> dict[str, ManagerTermBase]:
        return {slot.label: slot.term for slot in self._slots.values()}
