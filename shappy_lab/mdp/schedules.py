"""Curricula that change weights, ranges and parameters as training goes on.

A duration is a share of the training budget, such as "25%", or a number of steps of all environments together.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from shappy_lab.config import MISSING, NonNegative
from shappy_lab.config.classes import children
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.managers import CurriculumTermCfg, Duration, ManagerTermBase
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


class ramp_reward_group(ManagerTermBase):
    """Scale the weights of a reward group in a line from `start` to `end`, over `steps` that begin `after`."""

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        rewards, group = env.reward_manager, cfg.params["group"]
        if group not in rewards.group_names:
            raise ConfigError(unknown_name("reward group", group, rewards.group_names))
        self._terms = rewards.membership[:, rewards.group_names.index(group)] > 0

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        group: str,
        steps: Duration,
        start: float = 0.0,
        end: float = 1.0,
        after: Duration = 0.0,
    ) -> Tensor:
        scale = start + (end - start) * env.clock.ramp(steps, after)
        put(env.reward_manager.scales, self._terms, scale)
        return scale


class modify_reward_weight(ManagerTermBase):
    """Isaac Lab's: give a reward term this weight once `num_steps` control steps have passed."""

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._index = env.reward_manager.index_of(cfg.params["term_name"])
        self._before = env.reward_manager.weights[self._index].clone()
        self._was_due = torch.zeros((), dtype=torch.bool, device=env.device)

    def __call__(
        self, env: ManagerBasedRLEnv, mask: Tensor, term_name: str, weight: float, num_steps: NonNegative
    ) -> Tensor:
        weights = env.reward_manager.weights
        is_due = env.total_steps > num_steps * env.num_envs * env.world_size
        otherwise = torch.where(self._was_due, self._before, weights[self._index])  # the clock may have been put back
        value = torch.where(is_due, weight, otherwise)
        weights[self._index] = value
        self._was_due.copy_(is_due)
        return value


def _locate(env: ManagerBasedRLEnv, target: str) -> tuple[Tensor, Any]:
    """The device tensor behind a place in the config, and the index of the value in it."""
    managers = {
        "rewards": env.reward_manager,
        "events": env.event_manager,
        "terminations": env.termination_manager,
        "constraints": env.constraint_manager,
    }
    match target.removeprefix("env.").split("."):
        case ["rewards", name, "weight"]:
            return env.reward_manager.weights, env.reward_manager.index_of(name)
        case ["commands", name, "ranges", field] if hasattr(term := env.command_manager.get_term(name), "ranges"):
            fields = list(vars(term.cfg.ranges))
            if field not in fields:
                raise ConfigError(unknown_name("range", field, fields))
            return term.ranges, fields.index(field)
        case [section, name, "params", *path] if section in managers and path:
            manager: Any = managers[section]
            manager.index_of(name)
            return manager.terms[name].pin(path), ...
    raise ConfigError(
        f"cannot schedule '{target}'. A target is rewards.TERM.weight, commands.TERM.ranges.FIELD, or "
        f"SECTION.TERM.params.NAME with SECTION one of {', '.join(managers)}"
    )


class schedule(ManagerTermBase):
    """Move a weight, a command range or a term's parameter in a line from its configured value to `end`.

    The move starts after the duration `after`, and takes the duration `steps`.
    `target` is the value's dotted place in the config, such as `events.push.params.velocity_range.x`.
    A scheduled parameter reaches its term as a tensor.
    If the config has dropped the target's term, by setting it to `None`, the schedule does nothing. Overriding the
    target drops the schedule, and editing it in a running environment holds it at the new value until `end` is edited.
    """

    rereads = ("end",)

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._path = cfg.params["target"].removeprefix("env.").split(".")
        self._end = torch.tensor(cfg.params["end"], device=env.device)
        self._index: Any
        dropped = self._configured(self._path[:2]) is None
        self._tensor, self._index = (self._end.clone(), ...) if dropped else _locate(env, cfg.params["target"])
        self._start = self._tensor[self._index].clone()
        self._seen_start = self._configured(self._path)
        self._seen_end = None
        self._read_end()

    def _read_end(self) -> None:
        end = self.cfg.params["end"]
        if end != self._seen_end:
            if torch.tensor(end).shape != self._start.shape:
                raise ConfigError(f"end is {end}, but {self.cfg.params['target']} is {self._start.tolist()}")
            self._seen_end = end
            self._end.copy_(torch.tensor(end))

    def _configured(self, path: list[str]) -> Any:
        value: Any = self._env.cfg
        for name in path:
            value = None if value is None else children(value).get(name, MISSING)
        return value

    def sync(self) -> None:
        value = self._configured(self._path)
        if value != self._seen_start and value not in (None, MISSING):
            self._seen_start = value
            self._start.copy_(torch.tensor(value))
            self._end.copy_(self._start)
        self._read_end()
        self(self._env, self._env.reset_buf, **self.cfg.params)

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        target: str,
        end: float | tuple[float, float],
        steps: Duration,
        after: Duration = 0.0,
    ) -> Tensor:
        value = torch.lerp(self._start, self._end, env.clock.ramp(steps, after))
        self._tensor[self._index] = value
        return value.flatten()[-1]
