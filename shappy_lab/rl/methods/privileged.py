"""CTS, Wang et al. 2024, and RMA, Kumar et al. 2021: PPO trains a privileged encoder, which a blind one imitates."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from shappy_lab.config import Fraction, configclass
from shappy_lab.rl.methods.tcn import TcnCfg
from shappy_lab.rl.networks.cfg import EncoderCfg, Names, Width, Widths
from shappy_lab.rl.networks.encoder import EncoderPart, FeedForward, squared_error, with_truths
from shappy_lab.rl.networks.layers import mlp
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.part import Code, Minibatch, ModelOutput


class PrivilegedLatent(EncoderPart):
    """The robots in `uses_privileged` act on the teacher's latent, and the others on the student's."""

    needs_critic = True

    def __init__(
        self, layout: ObservationLayout, names: list[str] | None, hidden: list[int], student: FeedForward
    ) -> None:
        super().__init__(imitation=1.0)
        self.privileged = layout.select(names)
        self._unit = student.unit
        self.teacher = mlp(self.privileged.width, hidden, student.widths["latent"])
        self.privileged_groups = self.privileged.groups
        self.uses_privileged = layout.zeros(1, dtype=torch.bool)

    def teacher_latent(self, observations: Observations) -> Tensor:
        latent = self.teacher(self.privileged(observations)).float()
        return nn.functional.normalize(latent, dim=1) if self._unit else latent

    def policy_parameters(self) -> list[nn.Parameter]:
        return list(self.teacher.parameters())

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        return {"@privileged": self.uses_privileged}

    def substitute(self, code: Code, observations: Observations) -> Code:
        return with_truths(code, observations, latent=self.teacher_latent(observations))

    def _imitation(self, batch: Minibatch, mask: Tensor | None = None) -> dict[str, Tensor]:
        with torch.no_grad():
            target = self.teacher_latent(batch.observations)
        return {"imitation": squared_error(batch.actor_output.code["latent"], target, mask)}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        spread = self.teacher_latent(batch.observations).var(dim=0).mean()
        return super().diagnose(batch) | {"unexplained": self._imitation(batch)["imitation"] / spread.clamp(min=1e-9)}


@configclass
class CtsCfg(EncoderCfg):
    """Teacher and student robots share one actor and one critic, in one run."""

    privileged: Names | None = None
    """`None` is all that the critic sees."""
    hidden_dims: Widths = [512, 256]
    latent_dim: Width = 32
    student_every: Annotated[int, Field(ge=2)] = 4
    """One robot in this many is a student, which spreads the students over all terrain."""

    def encoder(self, layout: ObservationLayout) -> FeedForward:
        history = layout.frames()
        widths = {"latent": self.latent_dim}
        return FeedForward(history, mlp(history.width, self.hidden_dims, self.latent_dim), widths, unit=True)

    def part(self, layout: ObservationLayout, encoder: FeedForward) -> "Cts":
        return Cts(self, layout, encoder)


class Cts(PrivilegedLatent):
    def __init__(self, cfg: CtsCfg, layout: ObservationLayout, encoder: FeedForward) -> None:
        super().__init__(layout, cfg.privileged, cfg.hidden_dims, encoder)
        self.uses_privileged[:] = True
        self.uses_privileged[:: cfg.student_every] = False
        share = self.uses_privileged.float().mean()
        self._importance = torch.where(self.uses_privileged, 1 / share, 1 / (1 - share))
        self.critic_width = layout.critic_width + cfg.latent_dim

    def critic_input(self, own: Tensor, actor: ModelOutput, observations: Observations) -> Tensor:
        return torch.cat([own, actor.fed_code["latent"].detach()], dim=1)

    def weight_advantages(self, advantages: Tensor) -> Tensor:
        """So that the surrogate is the teachers' mean plus the students' mean."""
        return advantages * self._importance

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        return self._imitation(batch, ~batch.observations["@privileged"])


@configclass
class RmaCfg(TcnCfg):
    """First PPO trains the actor on an encoding of `factors`. Then the actor is frozen, and runs on the adaptation
    module's estimate of it. That module also learns in the first phase, so that every checkpoint can be deployed.
    """

    factors: Names = ["physics", "base_lin_vel", "foot_contacts"]
    factor_dims: Widths = [256, 128]
    latent_dim: Width = 8
    adaptation_share: Fraction = 0.15
    """The second phase's share of the run's budget."""

    def encoder(self, layout: ObservationLayout) -> FeedForward:
        encoder = super().encoder(layout)
        encoder.detached = True
        return encoder

    def part(self, layout: ObservationLayout, encoder: FeedForward) -> "Rma":
        return Rma(self, layout, encoder)


class Rma(PrivilegedLatent):
    def __init__(self, cfg: RmaCfg, layout: ObservationLayout, encoder: FeedForward) -> None:
        super().__init__(layout, cfg.factors, cfg.factor_dims, encoder)
        self._switch = 1 - cfg.adaptation_share

    def start_rollout(self, progress: float) -> None:
        self.holds_policy = progress >= self._switch
        self.uses_privileged.fill_(not self.holds_policy)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        return self._imitation(batch)
