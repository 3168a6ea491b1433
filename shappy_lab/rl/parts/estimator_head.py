"""Extra outputs on the actor's last hidden layer, which learn to predict true state."""

from rsl_rl.models import MLPModel
from torch import Tensor, nn

from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.rl.networks.encoder import squared_error
from shappy_lab.rl.networks.layers import Mixture, normalizer, update_normalizer
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.cfg import EstimatorHeadCfg
from shappy_lab.rl.parts.part import Minibatch, Part


class EstimatorHead(Part):
    def __init__(self, cfg: EstimatorHeadCfg, layout: ObservationLayout, actor: MLPModel) -> None:
        super().__init__(estimator=cfg.weight)
        self._group = cfg.target_group
        if self._group not in layout.shapes.columns:
            problem = unknown_name("observation group", self._group, layout.shapes.columns)
            raise ConfigError(f"agent.algorithm.estimator.target_group: {problem}")
        last = actor.mlp[-1]
        features = (last.gate if isinstance(last, Mixture) else last).in_features
        width = layout.shapes.width(self._group)
        self.head = nn.Linear(features, width)
        self.normalizer = normalizer(width)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        target = self.normalizer(batch.observations[self._group]).clamp(-5, 5)
        return {"estimator": squared_error(self.head(batch.actor_output.features), target)}

    def after_update(self, observations: Observations) -> None:
        update_normalizer(self.normalizer, observations[self._group])
