"""Rewards: a weighted sum of terms, each given per second."""

from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import MISSING, NonNegative, configclass
from shappy_lab.managers.term import ManagerTermBaseCfg, TermManager, build_terms, stack_columns
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


@configclass
class RewardTermCfg(ManagerTermBaseCfg):
    weight: Annotated[float, Field(allow_inf_nan=False)] = MISSING
    """Per second. A term of weight 0 is still computed, so that it can be raised later."""
    group: str = "task"
    """Curricula and value heads address terms by this name."""
    uneven_scale: NonNegative = 1.0
    """Multiplies the term while a step or slope is under or just around the robot."""
    after_floor: bool = False
    """Add the term after `only_positive_rewards` has floored the sum of the others, as for a termination penalty."""


class RewardManager(TermManager[RewardTermCfg]):
    fields_in_tensors = ("weight", "uneven_scale", "after_floor")

    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        super().__init__(build_terms(cfg, RewardTermCfg, "env.rewards", env), env)
        cfgs = [term.cfg for term in self.terms.values()]
        self.group_names = list(dict.fromkeys(term.group for term in cfgs))
        membership = [[float(term.group == group) for group in self.group_names] for term in cfgs]
        self.membership = torch.tensor(membership, device=env.device).reshape(len(cfgs), len(self.group_names))
        """Which group each term is in: (terms, groups)."""
        self.weights = torch.zeros(len(cfgs), device=env.device)
        self.scales = torch.ones_like(self.weights)
        """Factors on the weights, for curricula to write."""
        self._uneven_scales = torch.ones_like(self.weights)
        self.step_rewards = env.sim.zeros(len(cfgs))
        """Each term's share of the last step's reward."""
        self._episode_sums = env.sim.zeros(len(cfgs))
        self._log = env.statistics.means([f"Episode_Reward/{name}" for name in self.terms])
        self._non_finite = env.health.non_finite_counter([term.label for term in self.terms.values()])
        self._after_floor = torch.zeros_like(self.weights, dtype=torch.bool)
        self._floored = env.statistics.means(["Metrics/floored_reward_share"])
        self._received = env.sim.zeros()
        self._episodes = env.statistics.means(["Training/mean_reward", "Training/mean_episode_length"])
        self.sync()

    def sync(self) -> None:
        cfgs = [term.cfg for term in self.terms.values()]
        self.weights.copy_(torch.tensor([cfg.weight for cfg in cfgs]))
        self._uneven_scales.copy_(torch.tensor([cfg.uneven_scale for cfg in cfgs]))
        self._after_floor.copy_(torch.tensor([cfg.after_floor for cfg in cfgs]))

    @property
    def group_rewards(self) -> Tensor:
        """The last step's reward by group: (num_envs, groups)."""
        return self.step_rewards @ self.membership

    @property
    def episode_return(self) -> Tensor:
        """The sum of all terms over each running episode, before any floor."""
        return self._episode_sums.sum(dim=1)

    def compute(self) -> Tensor:
        env = self._env
        values = stack_columns([term.one_per_env() for term in self.terms.values()], self.step_rewards)
        broken, healthy = ~values.isfinite(), ~env.health.diverged
        self._non_finite.add(broken, healthy)
        gate = torch.where(env.scene.ground.uneven[:, None], self._uneven_scales, 1.0)
        weighted = values * gate * (self.weights * self.scales * env.step_dt)
        self.step_rewards.copy_(torch.where(healthy[:, None] & ~broken, weighted, 0.0))
        self._episode_sums += self.step_rewards
        if env.cfg.only_positive_rewards or env.constraint_manager.terms:
            # Scaling every term, and not their sum, keeps the groups adding up to the reward.
            positive = (self.step_rewards * ~self._after_floor).sum(dim=1, keepdim=True) >= 0
            self._floored.add(~positive, healthy)
            self.step_rewards *= (positive | self._after_floor) * (
                1 - env.constraint_manager.termination_probability[:, None]
            )
        reward = self.step_rewards.sum(dim=1)
        self._received += reward
        return reward

    def reset(self, mask: Tensor) -> None:
        self._log.add(self._episode_sums / self._env.max_episode_length_s, self._env.reset_buf)
        self._episodes.add(torch.stack([self._received, self._env.episode_length_buf], dim=1), self._env.reset_buf)
        put(self._received, mask, 0.0)
        put(self._episode_sums, mask, 0.0)
        super().reset(mask)
