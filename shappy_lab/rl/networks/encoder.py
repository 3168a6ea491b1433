"""The two halves of a method: an encoder that is deployed with the actor, and a part that trains it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from shappy_lab.rl.networks.layers import Columns, Memory
from shappy_lab.rl.networks.layout import ObservationLayout, Observations, ObservationSelection
from shappy_lab.rl.parts.part import Code, Minibatch, ModelOutput, Part

ACTIVE_VARIANCE = 0.01
"""A latent unit counts as active if its value varies this much between robots."""
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass
class Stage:
    """A feed-forward network in a chain. It reads columns of a vector and appends its first `keep` outputs to it."""

    network: nn.Sequential
    reads: list[int]
    keep: int


class Encoder(nn.Module):
    detached = True
    """Whether it learns from its part's losses alone, and gets no gradient from the policy's."""
    reads_images = False
    """Whether it reads a camera."""
    stores_features = False
    """Whether an update gives the policy the features that its images had in the rollout, and not fresh ones."""

    def __init__(self, **widths: int) -> None:
        super().__init__()
        self.widths = widths
        """The entries of its code that the actor reads, in order."""

    def encode_images(self, images: Tensor) -> Tensor:
        """Features of images, (count, width). Training calls it once for each frame, not for each step."""
        raise NotImplementedError

    def forward(self, inputs: Tensor, image_features: Tensor | None, memory: Memory) -> Code:
        """From the actor's normalised flat input and the features of its image. `memory` runs a recurrent layer."""
        raise NotImplementedError

    def stages(self) -> list[Stage] | None:
        """The encoder as stages that append its code to the input, if it is made of nothing else."""
        return None

    def split(self, outputs: Tensor, **extra: int) -> Code:
        widths = self.widths | extra
        return dict(zip(widths, outputs.float().split(list(widths.values()), dim=1), strict=True))


class FeedForward(Encoder):
    """One network on some columns of the input. Its outputs are the code, and then `extra` entries for training."""

    def __init__(
        self, reads: Columns, network: nn.Sequential, widths: dict[str, int], unit: bool = False, **extra: int
    ) -> None:
        """With `unit`, the entry `latent` is scaled to length 1."""
        super().__init__(**widths)
        self.reads = reads
        self.network = network
        self.unit = unit
        self._extra = extra

    def forward(self, inputs: Tensor, image_features: Tensor | None = None, memory: Memory | None = None) -> Code:
        code = self.split(self.network(self.reads(inputs)), **self._extra)
        return code | {"latent": nn.functional.normalize(code["latent"], dim=1)} if self.unit else code

    def stages(self) -> list[Stage] | None:
        return None if self.unit else [Stage(self.network, self.reads.ids, sum(self.widths.values()))]


class EncoderPart(Part):
    """Its parameters learn with the encoder's, but for those that `policy_parameters` lists."""

    needs_critic = False
    """Whether the method makes sense only under PPO."""
    privileged_groups: list[str] = []
    """The observation groups that `substitute` and `critic_input` read."""
    critic_width: int | None = None
    """If set, the critic's hidden layers read `critic_input`, which is this wide."""

    def estimated(self) -> dict[str, ObservationSelection]:
        """The true value of each entry of the code that has one."""
        return {}

    def substitute(self, code: Code, observations: Observations) -> Code:
        """What the actor is given in training. Privileged values may stand in for entries of the code."""
        return code

    def critic_input(self, own: Tensor, actor: ModelOutput, observations: Observations) -> Tensor:
        """From the critic's own normalised input."""
        raise NotImplementedError

    def policy_parameters(self) -> list[nn.Parameter]:
        return []

    def weight_advantages(self, advantages: Tensor) -> Tensor:
        """The advantages, (steps, envs, 1), as the surrogate should count them."""
        return advantages

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        """Numbers for the log, under `Encoder/`."""
        if "latent" not in batch.actor_output.code:
            return {}
        latent = batch.actor_output.code["latent"]
        scale = latent.shape[1] if getattr(batch.actor.encoder, "unit", False) else 1
        return {"active_units": (scale * latent.var(dim=0) > ACTIVE_VARIANCE).sum()}


def with_truths(code: Code, observations: Observations, **truths: Tensor) -> Code:
    """The code, with true values in some entries for the robots that the annotation `@privileged` marks."""
    return code | {name: torch.where(observations["@privileged"], truth, code[name]) for name, truth in truths.items()}


def weaning_turns(layout: ObservationLayout, start: float, end: float) -> Tensor:
    """When each robot loses the truth, spread evenly over any block of robots and so over the terrain's kinds."""
    shares = torch.arange(layout.num_envs, device=layout.device)[:, None] * _GOLDEN_RATIO % 1
    return end - (end - start) * shares


def squared_error(estimate: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
    """The mean over all values, or over the rows of `mask` (samples, 1)."""
    return masked_mean((estimate.float() - target).square().mean(dim=1, keepdim=True), mask)


def masked_mean(values: Tensor, mask: Tensor | None) -> Tensor:
    return values.mean() if mask is None else torch.where(mask, values, 0.0).sum() / mask.sum().clamp(min=1)


def of_other_robots(values: Tensor) -> Tensor:
    """Each row swapped for its neighbour, which in a minibatch comes from another environment."""
    return values.roll(1, dims=0)
