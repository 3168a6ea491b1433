"""The parts that suit any actor: an estimator head, symmetry, and a balance between experts."""

import math

from rsl_rl.models import MLPModel
from torch import Tensor, nn

from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.managers.term import blamed_on
from shappy_lab.mdp.mirror import action_mirror, group_mirror
from shappy_lab.rl.anchor import Anchor
from shappy_lab.rl.cfg import EstimatorHeadCfg, SymmetryCfg
from shappy_lab.rl.encoder import squared_error
from shappy_lab.rl.layers import Mixture, normalizer, update_normalizer
from shappy_lab.rl.part import Minibatch, Part
from shappy_lab.rl.wiring import Observations, Wiring


class EstimatorHead(Part):
    def __init__(self, cfg: EstimatorHeadCfg, wiring: Wiring, actor: MLPModel) -> None:
        super().__init__(estimator=cfg.weight)
        groups, self._group = wiring.env.observation_manager.groups, cfg.target_group
        if self._group not in groups:
            problem = unknown_name("observation group", self._group, groups)
            raise ConfigError(f"agent.algorithm.estimator.target_group: {problem}")
        last, width = actor.mlp[-1], groups[self._group].value.shape[1]
        self.head = nn.Linear((last.gate if isinstance(last, Mixture) else last).in_features, width)
        self.normalizer = normalizer(width)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        target = self.normalizer(batch.observations[self._group]).clamp(-5, 5)
        return {"estimator": squared_error(self.head(batch.made.features), target)}

    def after_update(self, observations: Observations) -> None:
        update_normalizer(self.normalizer, observations[self._group])


class Symmetry(Part):
    def __init__(self, cfg: SymmetryCfg, wiring: Wiring, privileged: list[str]) -> None:
        """`privileged` names the groups that training may feed to the actor besides its own."""
        super().__init__(symmetry=cfg.mirror_loss_coeff)
        self._share, self.augments = cfg.mirror_loss_share, cfg.use_data_augmentation
        self._acting = list(dict.fromkeys([*wiring.groups, *privileged]))
        groups = [*self._acting, *(wiring.groups_of("critic") if self.augments else [])]
        self._groups = {group: group_mirror(wiring.env, group) for group in groups}
        self._actions = action_mirror(wiring.env)

    def reflect_actions(self, actions: Tensor) -> Tensor:
        return actions[:, self._actions[0]] * self._actions[1]

    def reflect_observations(self, observations: Observations) -> dict[str, Tensor]:
        """Annotations, and groups that no network reads, stay as they are."""
        mirrors = {group: mirror for group, mirror in self._groups.items() if group in observations}
        return {**observations, **{group: observations[group][:, ids] * sign for group, (ids, sign) in mirrors.items()}}

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        count = math.ceil(len(batch.actions) * self._share)
        some = {name: rows[:count] for name, rows in batch.observations.items() if name in self._acting or "@" in name}
        wanted = self.reflect_actions(batch.made.output[:count].detach())
        return {"symmetry": squared_error(batch.act(self.reflect_observations(some)), wanted)}


class ExpertBalance(Part):
    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        use = batch.actor.mlp[-1].shares(batch.made.features).mean(dim=0)
        return {"balance": (use - 1 / len(use)).square().mean()}


def build_parts(wiring: Wiring, actor: MLPModel) -> nn.ModuleDict:
    cfg, model, parts, privileged = wiring.agent.algorithm, wiring.agent.actor, nn.ModuleDict(), []
    if cfg.estimator is not None:
        parts["estimator"] = EstimatorHead(cfg.estimator, wiring, actor)
    if model.encoder is not None:
        with blamed_on("agent.actor.encoder"):
            parts["encoder"] = part = model.encoder.part(wiring, actor.encoder)
        privileged = part.coaching_groups
    if cfg.symmetry is not None:
        if actor.is_recurrent:
            raise ConfigError("symmetry cannot reflect a recurrent state; set agent.algorithm.symmetry=None")
        parts["symmetry"] = Symmetry(cfg.symmetry, wiring, privileged)
    if model.experts is not None and not model.experts.matched_mlp:
        parts["balance"] = ExpertBalance(balance=model.experts.balance_weight)
    if cfg.anchor is not None:
        parts["anchor"] = Anchor(cfg.anchor, actor)
    return parts.to(wiring.env.device)
