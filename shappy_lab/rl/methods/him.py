"""HIMLoco, Long et al. 2024: a latent trained to agree with the next frame's, through shared prototypes."""

import torch
from torch import Tensor, nn

from shappy_lab.config import Positive, configclass
from shappy_lab.rl.methods.estimator import Regression
from shappy_lab.rl.networks.cfg import EncoderCfg, Width, Widths
from shappy_lab.rl.networks.encoder import FeedForward, masked_mean
from shappy_lab.rl.networks.layers import mlp
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.parts.part import Minibatch


@configclass
class HimCfg(EncoderCfg):
    velocity: str = "base_lin_vel"
    hidden_dims: Widths = [128, 64]
    latent_dim: Width = 16
    num_prototypes: Width = 32
    temperature: Positive = 3.0
    """It divides the scores before the softmax."""

    def encoder(self, layout: ObservationLayout) -> FeedForward:
        history = layout.frames()
        widths = {"velocity": layout.select([self.velocity]).width, "latent": self.latent_dim}
        return FeedForward(history, mlp(history.width, self.hidden_dims, sum(widths.values())), widths, unit=True)

    def part(self, layout: ObservationLayout, encoder: FeedForward) -> "Him":
        return Him(self, layout)


def assignments(scores: Tensor, epsilon: float = 0.05, rounds: int = 3) -> Tensor:
    """Sinkhorn's soft assignment of samples to prototypes, which uses all prototypes equally. Each row sums to 1."""
    shares = (scores.detach() / epsilon).exp()
    for _ in range(rounds):
        shares = shares / shares.sum(dim=0, keepdim=True)
        shares = shares / shares.sum(dim=1, keepdim=True)
    return shares


def swapped_loss(source: Tensor, target: Tensor, temperature: float, mask: Tensor | None = None) -> Tensor:
    """Each side's scores predict the other's assignments. It is a mean over prototypes too, not a sum."""
    agreement = assignments(source) * (target / temperature).log_softmax(dim=1)
    agreement = agreement + assignments(target) * (source / temperature).log_softmax(dim=1)
    return -0.5 * masked_mean(agreement.mean(dim=1, keepdim=True), mask)


class Him(Regression):
    def __init__(self, cfg: HimCfg, layout: ObservationLayout) -> None:
        super().__init__({"velocity": layout.select([cfg.velocity])}, swap=1.0)
        self._temperature = cfg.temperature
        history = [f"{layout.groups[0]}/{name}" for name in layout.shapes.columns[layout.groups[0]]]
        sensed = [name for name in history if name not in layout.shapes.commands]
        self.response = layout.select([*sensed, cfg.velocity])
        """The next frame, with the true velocity in place of the command."""
        self.target = mlp(self.response.width, cfg.hidden_dims, cfg.latent_dim)
        self.prototypes = nn.Parameter(torch.randn(cfg.latent_dim, cfg.num_prototypes))

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        (following, same_episode) = batch.following()
        prototypes = nn.functional.normalize(self.prototypes, dim=0)
        target = nn.functional.normalize(self.target(self.response(following)).float(), dim=1)
        scores = [(latent @ prototypes).float() for latent in (batch.actor_output.code["latent"], target)]
        return super().losses(batch) | {"swap": swapped_loss(scores[0], scores[1], self._temperature, same_episode)}
