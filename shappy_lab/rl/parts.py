"""PPO's optional parts. A part adds a loss, and may own parameters; none has an update loop of its own."""

import math
from dataclasses import dataclass

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import EmpiricalNormalization
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.mdp.mirror import action_mirror, group_mirror
from shappy_lab.rl.cfg import EstimatorHeadCfg, RslRlOnPolicyRunnerCfg, SymmetryCfg, ValueHeadsCfg
from shappy_lab.rl.models import Observations, forward_step, update_normalizer


@dataclass
class ActorPass:
    """What the actor made of one minibatch."""

    observations: Observations
    mean: Tensor
    features: Tensor
    """Its last hidden layer."""


class LossPart(nn.Module):
    weight: float

    def loss(self, actor: MLPModel, batch: ActorPass) -> Tensor:
        """The unweighted loss."""
        raise NotImplementedError

    def observe_rollout(self, observations: Observations) -> None:
        """Take in a rollout's observations, after the update."""


class EstimatorHead(LossPart):
    def __init__(self, cfg: EstimatorHeadCfg, agent: RslRlOnPolicyRunnerCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__()
        widths = env.observation_manager.group_obs_dim
        if cfg.target_group not in widths:
            problem = unknown_name("observation group", cfg.target_group, widths)
            raise ConfigError(f"agent.algorithm.estimator.target_group: {problem}")
        self.weight, self._group = cfg.weight, cfg.target_group
        self.head = nn.Linear(agent.actor.hidden_dims[-1], widths[self._group][0])
        self.normalizer = EmpiricalNormalization(widths[self._group])

    def loss(self, actor: MLPModel, batch: ActorPass) -> Tensor:
        target = self.normalizer(batch.observations[self._group]).clamp(-5, 5)
        return (self.head(batch.features).float() - target).square().mean()

    def observe_rollout(self, observations: Observations) -> None:
        update_normalizer(self.normalizer, observations[self._group])


class Symmetry(LossPart):
    def __init__(self, cfg: SymmetryCfg, agent: RslRlOnPolicyRunnerCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__()
        self.weight, self._share, self.augments = (
            cfg.mirror_loss_coeff,
            cfg.mirror_loss_share,
            cfg.use_data_augmentation,
        )
        groups = list(agent.obs_groups["actor"]) + (agent.obs_groups["critic"] if self.augments else [])
        self._groups = {group: group_mirror(env, group) for group in groups}
        self._actions = action_mirror(env)

    def reflect_actions(self, actions: Tensor) -> Tensor:
        return actions[:, self._actions[0]] * self._actions[1]

    def reflect_observations(self, observations: Observations) -> dict[str, Tensor]:
        return {
            group: observations[group][:, index] * sign
            for group, (index, sign) in self._groups.items()
            if group in observations
        }

    def loss(self, actor: MLPModel, batch: ActorPass) -> Tensor:
        count = math.ceil(len(batch.mean) * self._share)
        twins = self.reflect_observations({group: batch.observations[group][:count] for group in actor.obs_groups})
        return (forward_step(actor, twins)[0] - self.reflect_actions(batch.mean[:count].detach())).square().mean()


class ValueHeads:
    """The critic's outputs, as (terrain kinds, reward groups), and what each head is trained on."""

    def __init__(self, cfg: ValueHeadsCfg | None, env: ManagerBasedRLEnv) -> None:
        cfg, self._env = cfg or ValueHeadsCfg(), env
        groups, self._split = env.reward_manager.group_names, cfg.reward_groups is not None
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


def build_loss_parts(agent: RslRlOnPolicyRunnerCfg, env: ManagerBasedRLEnv) -> nn.ModuleDict:
    parts = nn.ModuleDict()
    if agent.algorithm.estimator is not None:
        parts["estimator"] = EstimatorHead(agent.algorithm.estimator, agent, env)
    if agent.algorithm.symmetry is not None:
        parts["symmetry"] = Symmetry(agent.algorithm.symmetry, agent, env)
    return parts.to(env.device)
