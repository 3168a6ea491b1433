"""More than one value estimate: by reward group, by terrain kind, or both."""

import torch
from torch import Tensor

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.parts.cfg import ValueHeadsCfg


class ValueHeads:
    """The critic's outputs, as (terrain kinds, reward groups), and what each head is trained on."""

    def __init__(self, cfg: ValueHeadsCfg | None, env: ManagerBasedRLEnv) -> None:
        cfg = cfg or ValueHeadsCfg()
        self._env = env
        groups = env.reward_manager.group_names
        self._split = cfg.reward_groups is not None
        if cfg.reward_groups is not None and set(cfg.reward_groups) != set(groups):
            raise ConfigError(
                f"agent.algorithm.value_heads.reward_groups names {', '.join(cfg.reward_groups)}, "
                f"but it must give a weight to each of the task's reward groups: {', '.join(groups)}"
            )
        weights = [1.0] if cfg.reward_groups is None else [cfg.reward_groups[group] for group in groups]
        self._weights = torch.tensor(weights, device=env.device)
        self.num_groups = len(weights)
        self.num_kinds = len(env.scene.terrain.kind_names) if cfg.per_terrain else 1
        self.kinds = env.scene.terrain.terrain_types
        """An environment's kind never changes, so a sample's kind follows from its environment."""

    def rewards(self, total: Tensor) -> Tensor:
        """The last step's reward for each group's head: (num_envs, groups)."""
        return self._env.reward_manager.group_rewards if self._split else total[:, None]

    def select(self, outputs: Tensor, kinds: Tensor) -> Tensor:
        """Each sample's own values, (samples, groups), from all of the critic's outputs."""
        if self.num_kinds == 1:
            return outputs
        index = kinds[:, None, None].expand(-1, 1, self.num_groups)
        return outputs.unflatten(1, (self.num_kinds, self.num_groups)).gather(1, index)[:, 0]

    def combine(self, advantages: Tensor) -> Tensor:
        """One standardised advantage, (steps, envs, 1), from those of the groups."""
        combined = (_standardised(advantages) * self._weights).sum(dim=-1, keepdim=True)
        return combined if self.num_groups == 1 else _standardised(combined)


def _standardised(values: Tensor) -> Tensor:
    return (values - values.mean(dim=(0, 1))) / (values.std(dim=(0, 1)) + 1e-8)
