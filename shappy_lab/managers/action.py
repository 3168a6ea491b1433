"""Turning the policy's output into motor targets."""

from typing import TYPE_CHECKING, Any

from torch import Tensor

from shappy_lab.config import MISSING, EntryCfg, configclass, entries
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.managers.term import ManagerTermBase, blamed_on, take_up_class_edits
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


class ActionTerm(ManagerTermBase):
    action_dim: int

    def apply(self, actions: Tensor) -> None:
        """Write the controls of the next control step from this term's actions, (num_envs, action_dim)."""
        raise NotImplementedError


@configclass
class ActionTermCfg(EntryCfg):
    class_type: type[ActionTerm] = MISSING
    asset_name: str = "robot"


class ActionManager:
    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        self._env_cfg = env.cfg
        self.terms: dict[str, ActionTerm] = {}
        for name, term in entries(cfg, ActionTermCfg, "env.actions").items():
            with blamed_on(f"env.actions.{name}"):
                self.terms[name] = term.class_type(term, env)
        if not self.terms:
            raise ConfigError("env.actions has no term")
        self._guards = {name: env.capture_check.guard(f"env.actions.{name}") for name in self.terms}
        self.total_action_dim = sum(term.action_dim for term in self.terms.values())
        self.action, self.prev_action = env.sim.zeros(self.total_action_dim), env.sim.zeros(self.total_action_dim)

    def get_term(self, name: str) -> ActionTerm:
        if name not in self.terms:
            raise ConfigError(unknown_name("action term", name, self.terms))
        return self.terms[name]

    def apply(self, actions: Tensor) -> None:
        self.prev_action.copy_(self.action)
        self.action.copy_(actions.nan_to_num().clamp(-self._env_cfg.action_limit, self._env_cfg.action_limit))
        start = 0
        for name, term in self.terms.items():
            self._guards[name](term.apply, self.action[:, start : start + term.action_dim])
            start += term.action_dim

    def reset(self, mask: Tensor) -> None:
        put(self.action, mask, 0.0)
        put(self.prev_action, mask, 0.0)
        for name, term in self.terms.items():
            self._guards[name](term.reset, mask)

    def take_up_edits(self, paths: list[str]) -> list[str]:
        return take_up_class_edits(self.stateful_terms(), paths)

    def stateful_terms(self) -> dict[str, ManagerTermBase]:
        return {f"env.actions.{name}": term for name, term in self.terms.items()}
