"""Constraints as Terminations.

A violated constraint gives the step a probability δ of counting as the end. The simulation goes on; the step's reward,
and in the learner all reward after it, is multiplied by 1 − δ. So rewards must not be negative, and are floored at 0.
"""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from shappy_lab.config import Fraction, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.managers.clock import Duration
from shappy_lab.managers.term import ManagerTermBase, ManagerTermBaseCfg, Term, TermManager, blamed_on, build_terms

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

_FORGETTING = 0.05
_FIRST_SHARE = 0.2


@configclass
class ConstraintTermCfg(ManagerTermBaseCfg):
    """Its function returns (num_envs,) or (num_envs, constraints), with values above 0 where violated."""

    max_p: Fraction = 1.0
    """The termination probability of a violation as large as the largest recent ones. 1 makes a hard constraint."""
    ramp_steps: Duration | None = None
    """If set, 1 / p falls in a line from 5 / max_p to 1 / max_p over this duration."""
    level_ground_only: bool = False
    """Lift the constraint while a step or slope is under or just around the robot."""


class _Scale(ManagerTermBase):
    """The running mean of each scalar constraint's largest violation. Resets leave it alone."""

    checkpointed = ("typical",)

    def __init__(self, term: Term[ConstraintTermCfg], env: "ManagerBasedRLEnv") -> None:
        super().__init__(term.cfg, env)
        with blamed_on(term.label):
            sample = term()
            if not isinstance(sample, Tensor) or sample.dim() not in (1, 2) or len(sample) != env.num_envs:
                raise ConfigError("a constraint must return a tensor of shape (num_envs,) or (num_envs, constraints)")
        self.typical = torch.zeros(sample[0].numel(), device=env.device)

    def probability(self, violation: Tensor) -> Tensor:
        largest, cfg = violation.amax(dim=0).clamp(min=1e-6), self.cfg
        self.typical.copy_(torch.where(self.typical > 0, self.typical.lerp(largest, _FORGETTING), largest))
        share = (violation / self.typical).clamp(0, 1).amax(dim=1) * cfg.max_p
        if cfg.ramp_steps is None:
            return share
        progress = self._env.clock.ramp(cfg.ramp_steps)
        return share / (progress + (1 - progress) / _FIRST_SHARE)


class ConstraintManager(TermManager[ConstraintTermCfg]):
    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        super().__init__(build_terms(cfg, ConstraintTermCfg, "env.constraints", env), env)
        self._scales = {name: _Scale(term, env) for name, term in self.terms.items()}
        self.termination_probability = env.sim.zeros()
        """δ of the last step."""
        self._log = env.statistics.means([f"Constraint_Violation/{name}" for name in self.terms])
        self._non_finite = env.health.non_finite_counter([term.label for term in self.terms.values()])

    def compute(self) -> None:
        if not self.terms:
            return
        env, probabilities, broken = self._env, [], []
        healthy = ~env.health.diverged
        for name, term in self.terms.items():
            value = term().reshape(env.num_envs, -1).float()
            applies = healthy & ~env.scene.ground.uneven if term.cfg.level_ground_only else healthy
            broken.append(~value.isfinite().all(dim=1))
            probabilities.append(
                self._scales[name].probability(torch.where(applies[:, None] & value.isfinite(), value, 0.0))
            )
        columns = torch.stack(probabilities, dim=1)
        self.termination_probability.copy_(columns.amax(dim=1))
        self._log.add(columns > 0, healthy)
        self._non_finite.add(torch.stack(broken, dim=1), healthy)

    def stateful_terms(self) -> dict[str, ManagerTermBase]:
        return super().stateful_terms() | {
            f"{self.terms[name].label}/scale": scale for name, scale in self._scales.items()
        }
