"""Curriculum terms. They run on the device in every step; `mask` selects the environments about to reset."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Fraction, NonNegative, Positive
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.managers import CurriculumTermCfg, ManagerTermBase
from shappy_lab.tensors import draw_categories, put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


def tile_passed(env: ManagerBasedRLEnv) -> Tensor:
    """Whether the episode that has just ended crossed its tile, inside the lane and without failing."""
    return env.scene.terrain.crossed(env.scene.robot.data.foot_pos_w) & ~env.termination_manager.terminated


class terrain_levels_by_pass_rate(ManagerTermBase):
    """Draw each episode's level by how often that level of its terrain kind is being passed.

    A level opens once the one below, or any above that, is passed more often than `open_above`. With pass rate p, an
    open level weighs `floor` + 4p(1 − p), plus `frontier` while p < `open_above`. The floor keeps mastered levels in
    the mix. `memory` is how many episodes a level's pass rate remembers.

    For each kind it logs `passed_cm`, the highest rise that is mostly passed, and `mean_cm`, the mean rise in play.
    """

    checkpointed = ("passes", "attempts")

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self.passes = torch.zeros_like(env.scene.terrain.level_rises)
        self.attempts = torch.zeros_like(self.passes)

    @property
    def pass_rate(self) -> Tensor:
        """(kinds, levels). Two imagined failures stop a lucky first try from opening a level."""
        return self.passes / (self.attempts + 2)

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        memory: Positive = 50.0,
        open_above: Fraction = 0.5,
        floor: Positive = 0.1,
        frontier: NonNegative = 0.3,
    ) -> dict[str, Tensor]:
        terrain = env.scene.terrain
        cell = terrain.terrain_types * terrain.num_rows + terrain.tile_ids // terrain.num_cols
        ended = env.reset_buf & ~env.health.diverged
        outcomes = torch.stack([ended & tile_passed(env), ended], dim=1).float()
        counts = torch.zeros(self.passes.numel(), 2, device=env.device).index_add_(0, cell, outcomes)
        passed, tried = counts.view(*self.passes.shape, 2).unbind(-1)
        kept = torch.exp(-tried / memory)
        self.passes.copy_(self.passes * kept + passed)
        self.attempts.copy_(self.attempts * kept + tried)

        rate, levels = self.pass_rate, torch.arange(terrain.num_rows, device=env.device)
        highest = torch.where(rate > open_above, levels, -1).amax(dim=1, keepdim=True)
        weights = (levels <= highest + 1) * (floor + 4 * rate * (1 - rate) + frontier * (rate < open_above))
        put(terrain.terrain_levels, mask, draw_categories(weights[terrain.terrain_types]))

        passed_cm = 100 * torch.where(rate > 0.5, terrain.level_rises, 0.0).amax(dim=1)
        mean_cm = 100 * (weights * terrain.level_rises).sum(dim=1) / weights.sum(dim=1)
        log = {}
        for kind, name in enumerate(terrain.kind_names):
            if terrain.kind_has_finish[kind]:
                log[f"{name}/passed_cm"], log[f"{name}/mean_cm"] = passed_cm[kind], mean_cm[kind]
        return log


class ramp_reward_group(ManagerTermBase):
    """Scale the weights of a reward group in a line from `start` to `end`, over `steps` steps of all environments."""

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        rewards, group = env.reward_manager, cfg.params["group"]
        if group not in rewards.group_names:
            raise ConfigError(unknown_name("reward group", group, rewards.group_names))
        self._terms = rewards.membership[:, rewards.group_names.index(group)] > 0

    def __call__(
        self, env: ManagerBasedRLEnv, mask: Tensor, group: str, steps: Positive, start: float = 0.0, end: float = 1.0
    ) -> Tensor:
        scale = start + (end - start) * (env.total_steps / steps).clamp(max=1)
        put(env.reward_manager.scales, self._terms, scale)
        return scale
