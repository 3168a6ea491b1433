"""Curricula: terms that make the task harder as training goes on."""

from typing import TYPE_CHECKING, Any

from torch import Tensor

from shappy_lab.config import configclass
from shappy_lab.managers.term import ManagerTermBaseCfg, TermManager, build_terms

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


@configclass
class CurriculumTermCfg(ManagerTermBaseCfg):
    """Its function is `func(env, mask, **params)`, called every step just before the masked environments reset.

    It may return a value, or a dict of them, to log. `env.reset_buf` says which episodes really ended: after a manual
    reset it is all false.
    """


class CurriculumManager(TermManager[CurriculumTermCfg]):
    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        super().__init__(build_terms(cfg, CurriculumTermCfg, "env.curriculum", env, takes_mask=True), env)

    def compute(self, mask: Tensor) -> None:
        for name, term in self.terms.items():
            state = term(mask)
            if isinstance(state, dict):
                for key, value in state.items():
                    self._env.statistics.set(f"Curriculum/{name}/{key}", value)
            elif state is not None:
                self._env.statistics.set(f"Curriculum/{name}", state)
