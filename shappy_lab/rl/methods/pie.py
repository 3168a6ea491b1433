"""PIE, Luo et al. 2024: an estimator on depth and proprioception that trains by regression beside PPO."""

import math

import torch
from torch import Tensor, nn

from shappy_lab.config import Count, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.rl.methods.vae import Vae, VaeCfg
from shappy_lab.rl.networks.cfg import Width, Widths
from shappy_lab.rl.networks.encoder import Encoder, squared_error
from shappy_lab.rl.networks.layers import Memory, Transposed, image_convolution, mlp
from shappy_lab.rl.networks.layout import ObservationLayout
from shappy_lab.rl.parts.part import Code, Minibatch


@configclass
class PieCfg(VaeCfg):
    """The loss is KL + MSE(next frame) + MSE(height map) + MSE(velocity) + MSE(foot clearance).

    The paper's unit weights on raw targets are `kl_weight=1, free_bits=0, standardise=False`.
    """

    direct_frames: Count | None = 1
    clearance: str = "foot_clearance"
    height_map: str = "heights"
    proprioception_dims: Widths = [512, 256]
    convolutions: list[tuple[Width, Count, Count]] = [(32, 5, 2), (64, 3, 2), (128, 3, 2)]
    token_grid: tuple[Count, Count] = (4, 4)
    """The image's features are pooled to this many rows and columns of tokens."""
    token_dim: Width = 128
    num_heads: Count = 4
    rnn_hidden_dim: Width = 128
    map_dim: Width = 32
    decoder_dims: Widths = [128, 128]

    def check(self) -> None:
        if self.token_dim % self.num_heads:
            raise ConfigError(f"token_dim {self.token_dim} must be a multiple of num_heads {self.num_heads}")

    def encoder(self, layout: ObservationLayout) -> "PieEstimator":
        return PieEstimator(self, layout)

    def part(self, layout: ObservationLayout, encoder: "PieEstimator") -> "Pie":
        return Pie(self, layout, encoder)


class PieEstimator(Encoder):
    reads_images = True

    def __init__(self, cfg: PieCfg, layout: ObservationLayout) -> None:
        velocity, clearance = (layout.select([name]).width for name in (cfg.velocity, cfg.clearance))
        super().__init__(velocity=velocity, clearance=clearance, map=cfg.map_dim, latent=cfg.latent_dim)
        self.history = layout.frames()
        width = cfg.token_dim
        tokens = 1 + math.prod(cfg.token_grid)
        self.proprioception = mlp(self.history.width, cfg.proprioception_dims, width)
        layers, (channels, rows, columns) = image_convolution(layout.image_shape, cfg.convolutions)
        if rows < cfg.token_grid[0] or columns < cfg.token_grid[1]:
            raise ConfigError(
                f"the convolutions leave {rows} × {columns} cells, fewer than token_grid {cfg.token_grid}"
            )
        stride = rows // cfg.token_grid[0], columns // cfg.token_grid[1]
        window = rows - stride[0] * (cfg.token_grid[0] - 1), columns - stride[1] * (cfg.token_grid[1] - 1)
        to_tokens = [nn.Flatten(2), Transposed(), nn.Linear(channels, width), nn.LayerNorm(width)]
        self.convnet = layers.extend([nn.AvgPool2d(window, stride), *to_tokens])
        self.places = nn.Parameter(0.02 * torch.randn(tokens, width))
        self.transformer = nn.TransformerEncoderLayer(
            width, cfg.num_heads, 2 * width, dropout=0.0, batch_first=True, norm_first=True
        )
        self.rnn = nn.GRU(tokens * width, cfg.rnn_hidden_dim)
        self.heads = nn.Linear(cfg.rnn_hidden_dim, sum(self.widths.values()) + cfg.latent_dim)

    def encode_images(self, images: Tensor) -> Tensor:
        return self.convnet(images).flatten(1)

    def forward(self, inputs: Tensor, image_features: Tensor | None, memory: Memory) -> Code:
        assert image_features is not None
        tokens = torch.cat([self.proprioception(self.history(inputs)).float(), image_features], dim=1)
        mixed = self.transformer(tokens.unflatten(1, self.places.shape) + self.places)
        return self.split(self.heads(memory(self.rnn, mixed.flatten(1))), log_variance=self.widths["latent"])


class Pie(Vae):
    def __init__(self, cfg: PieCfg, layout: ObservationLayout, encoder: PieEstimator) -> None:
        super().__init__(cfg, layout, encoder, {"velocity": cfg.velocity, "clearance": cfg.clearance}, height_map=1.0)
        self.height_map = layout.select([cfg.height_map], cfg.standardise)
        self.map_decoder = mlp(cfg.map_dim, cfg.decoder_dims, self.height_map.width)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        decoded = self.map_decoder(batch.actor_output.code["map"])
        return super().losses(batch) | {"height_map": squared_error(decoded, self.height_map(batch.observations))}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        return self.height_map.errors(
            self.map_decoder(batch.actor_output.code["map"]), batch.observations
        ) | super().diagnose(batch)
