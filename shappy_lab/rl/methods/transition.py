"""SLR, Chen et al. 2024, and TAR, Mousa et al. 2025: latents from which an action predicts the next latent."""

import torch
from torch import Tensor

from shappy_lab.config import Count, NonNegative, configclass
from shappy_lab.rl.methods.estimator import Regression
from shappy_lab.rl.networks.cfg import EncoderCfg, Names, Width, Widths
from shappy_lab.rl.networks.encoder import Encoder, EncoderPart, FeedForward, Stage, masked_mean, of_other_robots
from shappy_lab.rl.networks.layers import Memory, mlp
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.part import Code, Minibatch, ModelOutput


def transition_loss(predicted: Tensor, following: Tensor, mask: Tensor | None = None) -> Tensor:
    """‖z′ − f(z, a)‖² + max(0, 1 − ‖z′ − sg(z⁻)‖²), where z⁻ is another robot's z′."""
    apart = (following - of_other_robots(following).detach()).square().sum(dim=1, keepdim=True)
    return masked_mean((following - predicted).square().sum(dim=1, keepdim=True) + (1 - apart).clamp(min=0), mask)


@configclass
class SlrCfg(EncoderCfg):
    """It uses nothing privileged. The critic reads the actor's frames and the latent, and trains the encoder."""

    hidden_dims: Widths = [256, 128, 64]
    latent_dim: Width = 20
    transition_dims: Widths = [32]
    weight: NonNegative = 0.001

    def encoder(self, layout: ObservationLayout) -> FeedForward:
        history = layout.frames()
        return FeedForward(history, mlp(history.width, self.hidden_dims, self.latent_dim), {"latent": self.latent_dim})

    def part(self, layout: ObservationLayout, encoder: FeedForward) -> "Slr":
        return Slr(self, layout)


class Slr(EncoderPart):
    needs_critic = True

    def __init__(self, cfg: SlrCfg, layout: ObservationLayout) -> None:
        super().__init__(transition=cfg.weight)
        self.transition = mlp(cfg.latent_dim + layout.num_actions, cfg.transition_dims, cfg.latent_dim)
        self.direct = layout.frames(cfg.direct_frames)
        self.critic_width = self.direct.width + cfg.latent_dim

    def critic_input(self, own: Tensor, actor: ModelOutput, observations: Observations) -> Tensor:
        return torch.cat([self.direct(actor.inputs), actor.code["latent"]], dim=1)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        (following, same_episode) = batch.following()
        actor = batch.actor
        inputs = actor.obs_normalizer(torch.cat([following[group] for group in actor.obs_groups], dim=1))
        predicted = self.transition(torch.cat([batch.actor_output.code["latent"], batch.actions], dim=1)).float()
        return {"transition": transition_loss(predicted, actor.encoder(inputs)["latent"], same_episode)}


@configclass
class TarCfg(EncoderCfg):
    """The next latent comes from a privileged encoder, which also feeds the critic."""

    velocity: str = "base_lin_vel"
    privileged: Names | None = None
    """`None` is all that the critic sees."""
    hidden_dims: Widths = [128, 64]
    latent_dim: Width = 45
    transition_dims: Widths = [64]
    velocity_frames: Count = 4
    velocity_dims: Widths = [64, 32]
    weight: NonNegative = 1.0

    def encoder(self, layout: ObservationLayout) -> "TarEncoder":
        return TarEncoder(self, layout)

    def part(self, layout: ObservationLayout, encoder: "TarEncoder") -> "Tar":
        return Tar(self, layout)


class TarEncoder(Encoder):
    def __init__(self, cfg: TarCfg, layout: ObservationLayout) -> None:
        super().__init__(latent=cfg.latent_dim, velocity=layout.select([cfg.velocity]).width)
        self.history = layout.frames()
        self.recent = layout.frames(cfg.velocity_frames)
        self._inputs = layout.width
        self.network = mlp(self.history.width, cfg.hidden_dims, cfg.latent_dim)
        self.velocity = mlp(self.recent.width + cfg.latent_dim, cfg.velocity_dims, self.widths["velocity"])

    def forward(self, inputs: Tensor, image_features: Tensor | None, memory: Memory) -> Code:
        latent = self.network(self.history(inputs)).float()
        return {"latent": latent, "velocity": self.velocity(torch.cat([self.recent(inputs), latent], dim=1)).float()}

    def stages(self) -> list[Stage]:
        latent, velocity = self.widths.values()
        second_reads = [*self.recent.ids, *range(self._inputs, self._inputs + latent)]
        return [Stage(self.network, self.history.ids, latent), Stage(self.velocity, second_reads, velocity)]


class Tar(Regression):
    needs_critic = True

    def __init__(self, cfg: TarCfg, layout: ObservationLayout) -> None:
        super().__init__({"velocity": layout.select([cfg.velocity])}, transition=cfg.weight)
        self.privileged = layout.select(cfg.privileged)
        self.teacher = mlp(self.privileged.width, cfg.hidden_dims, cfg.latent_dim)
        self.transition = mlp(cfg.latent_dim + layout.num_actions, cfg.transition_dims, cfg.latent_dim)
        self.privileged_groups = self.privileged.groups
        self.critic_width = layout.critic_width + cfg.latent_dim

    def critic_input(self, own: Tensor, actor: ModelOutput, observations: Observations) -> Tensor:
        return torch.cat([own, self.teacher(self.privileged(observations)).float()], dim=1)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        following, same_episode = batch.following()
        predicted = self.transition(torch.cat([batch.actor_output.code["latent"], batch.actions], dim=1)).float()
        target = self.teacher(self.privileged(following)).float()
        return super().losses(batch) | {"transition": transition_loss(predicted, target, same_episode)}
