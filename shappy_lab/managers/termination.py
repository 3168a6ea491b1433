"""Ending episodes, as failures or as time-outs."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from shappy_lab.config import configclass
from shappy_lab.managers.term import ManagerTermBaseCfg, TermManager, build_terms, stack_columns

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


@configclass
class TerminationTermCfg(ManagerTermBaseCfg):
    time_out: bool = False
    """The episode is cut short, not failed: the learner counts the reward that would have followed."""


class TerminationManager(TermManager[TerminationTermCfg]):
    """A failure overrides a time-out in the same step. A diverged world always ends, as a failure of its own kind."""

    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        super().__init__(build_terms(cfg, TerminationTermCfg, "env.terminations", env), env)
        self._is_time_out = torch.zeros(len(self.terms), dtype=torch.bool, device=env.device)
        self._causes = env.sim.zeros(len(self.terms), dtype=torch.bool)
        self.terminated, self.time_outs = env.sim.zeros(dtype=torch.bool), env.sim.zeros(dtype=torch.bool)
        self._log = env.statistics.means([f"Episode_Termination/{name}" for name in (*self.terms, "diverged")])
        self.sync()

    def sync(self) -> None:
        self._is_time_out.copy_(torch.tensor([term.cfg.time_out for term in self.terms.values()]))

    @property
    def dones(self) -> Tensor:
        return self.terminated | self.time_outs

    def get_term(self, name: str) -> Tensor:
        return self._causes[:, self.index_of(name)]

    def compute(self) -> Tensor:
        diverged = self._env.health.diverged
        causes = stack_columns([term.one_per_env() for term in self.terms.values()], self._causes) & ~diverged[:, None]
        self.terminated.copy_((causes & ~self._is_time_out).any(dim=1) | diverged)
        self._causes.copy_(causes & ~(self._is_time_out & self.terminated[:, None]))
        self.time_outs.copy_((self._causes & self._is_time_out).any(dim=1))
        self._log.add(torch.cat([self._causes, diverged[:, None]], dim=1), self.dones)
        return self.dones
