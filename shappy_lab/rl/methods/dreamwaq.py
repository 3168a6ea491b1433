"""DreamWaQ, Nahrendra et al. 2023: a β-VAE gives the actor the velocity and a latent of its surroundings."""

import torch
from torch import Tensor

from shappy_lab.config import configclass
from shappy_lab.rl.cfg import Widths
from shappy_lab.rl.encoder import FeedForward
from shappy_lab.rl.layers import mlp
from shappy_lab.rl.methods.vae import Vae, VaeCfg
from shappy_lab.rl.part import Code
from shappy_lab.rl.wiring import Observations, Wiring
from shappy_lab.tensors import put


@configclass
class DreamWaqCfg(VaeCfg):
    hidden_dims: Widths = [128, 64]
    adaptive_bootstrapping: bool = True
    """While episode returns vary much, often give the actor the true velocity in place of the estimate."""

    def encoder(self, wiring: Wiring) -> FeedForward:
        history, widths = wiring.frames(), {"velocity": wiring.source([self.velocity]).width, "latent": self.latent_dim}
        network = mlp(history.width, self.hidden_dims, sum(widths.values()) + self.latent_dim)
        return FeedForward(history, network, widths, log_variance=self.latent_dim)

    def part(self, wiring: Wiring, encoder: FeedForward) -> "DreamWaq":
        return DreamWaq(self, wiring, encoder)


def estimate_probability(returns: Tensor) -> Tensor:
    """1 − tanh(std / mean) of episode returns: the chance that the actor gets the estimate and not the truth."""
    return 1 - (returns.std() / returns.mean().abs().clamp(min=1e-6)).tanh()


class DreamWaq(Vae):
    def __init__(self, cfg: DreamWaqCfg, wiring: Wiring, encoder: FeedForward) -> None:
        super().__init__(cfg, wiring, encoder, {"velocity": cfg.velocity})
        self._adaptive, zeros = cfg.adaptive_bootstrapping, wiring.env.sim.zeros
        self.coaching_groups = wiring.source([cfg.velocity]).groups
        self._running, self._returns, self._coached = zeros(), zeros(), zeros(1, dtype=torch.bool)

    def start_rollout(self, progress: float) -> None:
        if self._adaptive and len(self._returns) > 1:
            self._coached.copy_(torch.rand_like(self._returns)[:, None] >= estimate_probability(self._returns))

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        return {"@coached": self._coached}

    def after_step(self, rewards: Tensor, dones: Tensor) -> None:
        self._running += rewards
        put(self._returns, dones > 0, self._running)
        put(self._running, dones > 0, 0.0)

    def coach(self, code: Code, observations: Observations) -> Code:
        truth = self.truths["velocity"](observations)
        return code | {"velocity": torch.where(observations["@coached"], truth, code["velocity"])}
