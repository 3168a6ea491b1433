"""From an agent's config to its parts."""

from rsl_rl.models import MLPModel
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.managers.term import blamed_on
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.parts.anchor import Anchor
from shappy_lab.rl.parts.estimator_head import EstimatorHead
from shappy_lab.rl.parts.part import Minibatch, Part
from shappy_lab.rl.parts.symmetry import Symmetry


class ExpertBalance(Part):
    """Keeps a mixture's gate from sending all samples to a few experts."""

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        use = batch.actor.mlp[-1].shares(batch.actor_output.features).mean(dim=0)
        return {"balance": (use - 1 / len(use)).square().mean()}


def build_parts(env: ManagerBasedRLEnv, layout: ObservationLayout, actor: MLPModel) -> nn.ModuleDict:
    cfg = layout.agent.algorithm
    model = layout.agent.actor
    parts = nn.ModuleDict()
    privileged = []
    if cfg.estimator is not None:
        parts["estimator"] = EstimatorHead(cfg.estimator, layout, actor)
    if model.encoder is not None:
        with blamed_on("agent.actor.encoder"):
            parts["encoder"] = part = model.encoder.part(layout, actor.encoder)
        privileged = part.privileged_groups
    if cfg.symmetry is not None:
        if actor.is_recurrent and not layout.agent.has_tied_weights():
            raise ConfigError("symmetry cannot reflect a recurrent state; set agent.algorithm.symmetry=None")
        parts["symmetry"] = Symmetry(cfg.symmetry, env, layout, privileged)
    if model.experts is not None and not model.experts.matched_mlp:
        parts["balance"] = ExpertBalance(balance=model.experts.balance_weight)
    if cfg.anchor is not None:
        parts["anchor"] = Anchor(cfg.anchor, actor)
    return parts.to(env.device)
