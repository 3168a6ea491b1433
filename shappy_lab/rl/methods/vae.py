"""The variational latent of DreamWaQ and PIE, which is trained to predict the next frame."""

import torch
from torch import Tensor

from shappy_lab.config import NonNegative, configclass
from shappy_lab.rl.methods.estimator import Regression
from shappy_lab.rl.networks.cfg import EncoderCfg, Width, Widths
from shappy_lab.rl.networks.encoder import Encoder, of_other_robots, squared_error
from shappy_lab.rl.networks.layers import mlp
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.parts.part import Minibatch


@configclass
class VaeCfg(EncoderCfg):
    """The defaults keep the latent alive. With a mean squared error over n outputs, a weight β on the summed KL means a
    decoder variance of βn / 2, and at β = 1 it is optimal for the latent to carry nothing.
    """

    velocity: str = "base_lin_vel"
    latent_dim: Width = 16
    decoder_dims: Widths = [64, 128]
    kl_weight: NonNegative = 0.01
    free_bits: NonNegative = 0.1
    """A unit's KL costs nothing up to this many nats."""
    standardise: bool = True
    """Whether the targets are standardised, or left in their own units."""


def kl_by_unit(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) ‖ N(0, 1)) of each unit, averaged over the samples."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).mean(dim=0)


def free_bits_loss(kl: Tensor, free_bits: float) -> Tensor:
    return kl.clamp(min=free_bits).sum()


class Vae(Regression):
    """The code holds `latent`, the posterior's mean, and `log_variance`. The decoder reads all that the actor reads."""

    def __init__(
        self, cfg: VaeCfg, layout: ObservationLayout, encoder: Encoder, truths: dict[str, str], **weights: float
    ) -> None:
        sources = {entry: layout.select([name], cfg.standardise) for entry, name in truths.items()}
        super().__init__(sources, next_frame=1.0, latent_kl=cfg.kl_weight, **weights)
        self._free_bits = cfg.free_bits
        self._entries = list(encoder.widths)
        self.frame = layout.frame(cfg.standardise)
        self.decoder = mlp(sum(encoder.widths.values()), cfg.decoder_dims, self.frame.width)

    def _prediction_error(self, batch: Minibatch, latent: Tensor) -> Tensor:
        code = batch.actor_output.code | {"latent": latent}
        (following, same_episode) = batch.following()
        predicted = self.decoder(torch.cat([code[name] for name in self._entries], dim=1))
        return squared_error(predicted, self.frame(following), same_episode)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        mean = batch.actor_output.code["latent"]
        log_variance = batch.actor_output.code["log_variance"].clamp(-12, 6)
        drawn = mean + (0.5 * log_variance).exp() * torch.randn_like(mean)
        kl = free_bits_loss(kl_by_unit(mean, log_variance), self._free_bits)
        return super().losses(batch) | {"next_frame": self._prediction_error(batch, drawn), "latent_kl": kl}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        mean = batch.actor_output.code["latent"]
        kl = kl_by_unit(mean, batch.actor_output.code["log_variance"])
        return super().diagnose(batch) | {
            "latent_kl": kl.sum(),
            **{f"latent_kl/{unit:02}": value for unit, value in enumerate(kl)},
            "reconstruction": self._prediction_error(batch, mean),
            "shuffled_reconstruction": self._prediction_error(batch, of_other_robots(mean)),
        }
