"""Events: randomisation at start-up, at resets and at intervals."""

from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from shappy_lab.config import MISSING, PositiveRange, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.managers.term import ManagerTermBaseCfg, TermManager, build_terms, edits_under, fixed_at_build
from shappy_lab.tensors import put, uniform

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


@configclass
class EventTermCfg(ManagerTermBaseCfg):
    """Its function is `func(env, mask, **params)`, with a boolean mask where Isaac Lab passes `env_ids`."""

    mode: Literal["startup", "reset", "interval"] = MISSING
    interval_range_s: PositiveRange | None = None

    def check(self) -> None:
        if self.mode == "interval" and self.interval_range_s is None:
            raise ConfigError("an event of mode 'interval' needs interval_range_s")


class EventManager(TermManager[EventTermCfg]):
    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        super().__init__(build_terms(cfg, EventTermCfg, "env.events", env, takes_mask=True), env)
        self._time_left = {name: env.sim.zeros() for name, term in self.terms.items() if term.cfg.mode == "interval"}
        env.sim.inertia_changes = any(
            getattr(term.func, "changes_inertia", False) and term.cfg.mode != "startup" for term in self.terms.values()
        )

    def take_up_edits(self, paths: list[str]) -> list[str]:
        for term in self.terms.values():
            if term.cfg.mode == "startup" and (edits := edits_under(term.label, paths)):
                raise fixed_at_build(term.label, ".".join(edits[0]))
        return super().take_up_edits(paths)

    def startup(self) -> None:
        self._apply("startup", torch.ones(self._env.num_envs, dtype=torch.bool, device=self._env.device))
        self._env.sim.set_const()

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        self._apply("reset", mask)
        for name in self._time_left:
            self._rewind(name, mask)

    def run_intervals(self) -> None:
        for name, time_left in self._time_left.items():
            time_left -= self._env.step_dt
            due = (time_left < 1e-6) & ~self._env.reset_buf
            self._rewind(name, due)
            self.terms[name](due)

    def _apply(self, mode: str, mask: Tensor) -> None:
        for term in self.terms.values():
            if term.cfg.mode == mode:
                term(mask)

    def _rewind(self, name: str, mask: Tensor) -> None:
        bounds = self.terms[name].cfg.interval_range_s
        assert bounds is not None
        put(self._time_left[name], mask, uniform(bounds, len(mask), device=mask.device))
