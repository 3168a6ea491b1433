"""DreamWaQ, Nahrendra et al. 2023: a β-VAE gives the actor the velocity and a latent of its surroundings."""

import torch
from torch import Tensor

from shappy_lab.config import configclass
from shappy_lab.rl.methods.vae import Vae, VaeCfg
from shappy_lab.rl.networks.cfg import Widths
from shappy_lab.rl.networks.encoder import FeedForward, with_truths
from shappy_lab.rl.networks.layers import mlp
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.part import Code
from shappy_lab.tensors import put


@configclass
class DreamWaqCfg(VaeCfg):
    hidden_dims: Widths = [128, 64]
    adaptive_bootstrapping: bool = True
    """While episode returns vary much, often give the actor the true velocity in place of the estimate."""

    def encoder(self, layout: ObservationLayout) -> FeedForward:
        history = layout.frames()
        widths = {"velocity": layout.select([self.velocity]).width, "latent": self.latent_dim}
        network = mlp(history.width, self.hidden_dims, sum(widths.values()) + self.latent_dim)
        return FeedForward(history, network, widths, log_variance=self.latent_dim)

    def part(self, layout: ObservationLayout, encoder: FeedForward) -> "DreamWaq":
        return DreamWaq(self, layout, encoder)


def estimate_probability(returns: Tensor) -> Tensor:
    """1 − tanh(std / mean) of episode returns: the chance that the actor gets the estimate and not the truth."""
    return 1 - (returns.std() / returns.mean().abs().clamp(min=1e-6)).tanh()


class DreamWaq(Vae):
    def __init__(self, cfg: DreamWaqCfg, layout: ObservationLayout, encoder: FeedForward) -> None:
        super().__init__(cfg, layout, encoder, {"velocity": cfg.velocity})
        self._adaptive = cfg.adaptive_bootstrapping
        zeros = layout.zeros
        self.privileged_groups = layout.select([cfg.velocity]).groups
        self._running = zeros()
        self._returns = zeros()
        self._uses_truth = zeros(1, dtype=torch.bool)

    def start_rollout(self, progress: float) -> None:
        if self._adaptive and len(self._returns) > 1:
            self._uses_truth.copy_(torch.rand_like(self._returns)[:, None] >= estimate_probability(self._returns))

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        return {"@privileged": self._uses_truth}

    def after_step(self, rewards: Tensor, dones: Tensor) -> None:
        self._running += rewards
        put(self._returns, dones > 0, self._running)
        put(self._running, dones > 0, 0.0)

    def substitute(self, code: Code, observations: Observations) -> Code:
        return with_truths(code, observations, velocity=self.truths["velocity"](observations))
