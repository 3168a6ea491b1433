"""A ConvNet and a GRU on a depth camera, after Agarwal et al. 2022 and Cheng et al. 2024."""

import math

import torch
from torch import Tensor, nn

from shappy_lab.config import Count, NonNegative, configclass
from shappy_lab.rl.methods.estimator import Reconstruction
from shappy_lab.rl.networks.cfg import EncoderCfg, Names, Width, Widths
from shappy_lab.rl.networks.encoder import Encoder
from shappy_lab.rl.networks.layers import Memory, image_convolution
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.parts.part import Code


@configclass
class ConvGruCfg(EncoderCfg):
    direct_frames: Count | None = None
    convolutions: list[tuple[Width, Count, Count]] = [(16, 4, 4), (32, 3, 2), (32, 3, 1)]
    """The channels, kernel and stride of each."""
    image_dim: Width = 64
    rnn_hidden_dim: Width = 96
    latent_dim: Width = 48
    targets: Names = ["heights", "estimates"]
    """What the latent must reconstruct, which gives the ConvNet a target besides the actions."""
    decoder_dims: Widths = [128]
    weight: NonNegative = 1.0

    def encoder(self, layout: ObservationLayout) -> "ConvGru":
        return ConvGru(self, layout)

    def part(self, layout: ObservationLayout, encoder: "ConvGru") -> Reconstruction:
        return Reconstruction(self.latent_dim, self.decoder_dims, layout.select(self.targets), self.weight)


class ConvGru(Encoder):
    """The GRU runs in every control step, on the newest frame and on the features of the last image."""

    detached = False
    reads_images = True

    def __init__(self, cfg: ConvGruCfg, layout: ObservationLayout) -> None:
        super().__init__(latent=cfg.latent_dim)
        layers, shape = image_convolution(layout.image_shape, cfg.convolutions)
        summary = [nn.Flatten(), nn.Linear(math.prod(shape), cfg.image_dim), nn.LayerNorm(cfg.image_dim), nn.ELU()]
        self.frame = layout.frames(1)
        self.convnet = layers.extend(summary)
        self.rnn = nn.GRU(self.frame.width + cfg.image_dim, cfg.rnn_hidden_dim)
        self.output = nn.Linear(cfg.rnn_hidden_dim + cfg.image_dim, cfg.latent_dim)

    def encode_images(self, images: Tensor) -> Tensor:
        return self.convnet(images)

    def forward(self, inputs: Tensor, image_features: Tensor | None, memory: Memory) -> Code:
        assert image_features is not None
        remembered = memory(self.rnn, torch.cat([self.frame(inputs), image_features], dim=1))
        return {"latent": self.output(torch.cat([remembered, image_features], dim=1)).float()}
