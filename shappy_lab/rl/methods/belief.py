"""Miki et al. 2022: a recurrent belief that learns when to trust a noisy height map."""

import torch
from torch import Tensor, nn

from shappy_lab.config import Count, NonNegative, configclass
from shappy_lab.rl.methods.estimator import Reconstruction
from shappy_lab.rl.networks.cfg import EncoderCfg, Names, Width, Widths
from shappy_lab.rl.networks.encoder import Encoder
from shappy_lab.rl.networks.layers import Memory, mlp
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.parts.part import Code


@configclass
class BeliefCfg(EncoderCfg):
    """With scan features l and the GRU's output b′, the belief is g_b(b′) + l ⊙ sigmoid(g_a(b′))."""

    direct_frames: Count | None = None
    scan_group: str = "scan"
    targets: Names = ["heights", "estimates"]
    """What the belief must reconstruct: clean heights and privileged state."""
    hidden_dims: Widths = [64]
    latent_dim: Width = 48
    rnn_hidden_dim: Width = 64
    weight: NonNegative = 0.5

    def encoder(self, layout: ObservationLayout) -> "Belief":
        return Belief(self, layout)

    def part(self, layout: ObservationLayout, encoder: "Belief") -> Reconstruction:
        return Reconstruction(self.latent_dim, self.hidden_dims, layout.select(self.targets), self.weight)


class Belief(Encoder):
    detached = False

    def __init__(self, cfg: BeliefCfg, layout: ObservationLayout) -> None:
        super().__init__(latent=cfg.latent_dim)
        self.frame = layout.frames(1)
        self.scan = layout.group(cfg.scan_group)
        self.features = mlp(self.scan.width, cfg.hidden_dims, cfg.latent_dim)
        self.rnn = nn.GRU(self.frame.width + cfg.latent_dim, cfg.rnn_hidden_dim)
        self.gate, self.recall = (mlp(cfg.rnn_hidden_dim, cfg.hidden_dims, cfg.latent_dim) for _ in range(2))

    def forward(self, inputs: Tensor, image_features: Tensor | None, memory: Memory) -> Code:
        seen = self.features(self.scan(inputs)).float()
        remembered = memory(self.rnn, torch.cat([self.frame(inputs), seen], dim=1))
        return {"latent": self.recall(remembered).float() + seen * self.gate(remembered).float().sigmoid()}
