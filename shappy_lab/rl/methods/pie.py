"""PIE, Luo et al. 2024: an estimator on depth and proprioception that trains by regression beside PPO."""

import math

import torch
from torch import Tensor, nn

from shappy_lab.config import Count, Fraction, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.rl.methods.vae import Vae, VaeCfg
from shappy_lab.rl.networks.cfg import Width, Widths
from shappy_lab.rl.networks.encoder import Encoder, squared_error, weaning_turns, with_truths
from shappy_lab.rl.networks.layers import Memory, Transposed, image_convolution, mlp
from shappy_lab.rl.networks.layout import ObservationLayout, Observations, ObservationSelection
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
    map_dim: Width | None = 32
    """The width of the map's code, which a decoder turns into heights. With `None` the code is the heights."""
    truth_until: Fraction = 0.0
    """At first every robot's policy reads true values in place of the estimates, and by this share of the run none."""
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
        heights = cfg.map_dim or layout.select([cfg.height_map]).width
        super().__init__(velocity=velocity, clearance=clearance, map=heights, latent=cfg.latent_dim)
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
        self._cfg = cfg
        self.height_map = layout.select([cfg.height_map], cfg.standardise)
        self.map_decoder = mlp(cfg.map_dim, cfg.decoder_dims, self.height_map.width) if cfg.map_dim else nn.Identity()
        self._turns = weaning_turns(layout, 0.0, cfg.truth_until)
        self._uses_truth = layout.zeros(1, dtype=torch.bool)
        if cfg.truth_until:
            self.privileged_groups = [group for truth in self.estimated().values() for group in truth.groups]

    def estimated(self) -> dict[str, ObservationSelection]:
        return super().estimated() | ({} if self._cfg.map_dim else {"map": self.height_map})

    def start_rollout(self, progress: float) -> None:
        self._uses_truth.copy_(progress < self._turns)

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        return {"@privileged": self._uses_truth} if self._cfg.truth_until else {}

    def substitute(self, code: Code, observations: Observations) -> Code:
        if not self._cfg.truth_until:
            return code
        truths = {name: truth(observations) for name, truth in self.estimated().items()}
        return with_truths(code, observations, **truths)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        decoded = self.map_decoder(batch.actor_output.code["map"])
        return super().losses(batch) | {"height_map": squared_error(decoded, self.height_map(batch.observations))}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        decoded = self.map_decoder(batch.actor_output.code["map"])
        return self.height_map.errors(decoded, batch.observations) | super().diagnose(batch)
