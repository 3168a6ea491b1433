"""Ji et al. 2022: a state estimator that trains beside the policy, and whose outputs the actor reads."""

from typing import cast

import torch
from torch import Tensor, nn

from shappy_lab.config import configclass
from shappy_lab.rl.networks.cfg import EncoderCfg, Names, Widths
from shappy_lab.rl.networks.encoder import EncoderPart, FeedForward, squared_error
from shappy_lab.rl.networks.layers import mlp
from shappy_lab.rl.networks.layout import ObservationLayout, ObservationSelection
from shappy_lab.rl.parts.part import Minibatch


@configclass
class EstimatorCfg(EncoderCfg):
    targets: Names = ["estimates"]
    hidden_dims: Widths = [256, 128]

    def encoder(self, layout: ObservationLayout) -> FeedForward:
        history = layout.frames()
        width = layout.select(self.targets).width
        return FeedForward(history, mlp(history.width, self.hidden_dims, width), {"estimate": width})

    def part(self, layout: ObservationLayout, encoder: FeedForward) -> "Regression":
        return Regression({"estimate": layout.select(self.targets)})


class Regression(EncoderPart):
    """The mean squared error of some entries of the code, each against its true value. Other methods add to it."""

    def __init__(self, truths: dict[str, ObservationSelection], **weights: float) -> None:
        super().__init__(**dict.fromkeys(truths, 1.0), **weights)
        self.truths = nn.ModuleDict(truths)

    def estimated(self) -> dict[str, ObservationSelection]:
        return cast("dict[str, ObservationSelection]", dict(self.truths.items()))

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        code = batch.actor_output.code
        observations = batch.observations
        return {name: squared_error(code[name], truth(observations)) for name, truth in self.truths.items()}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        log = super().diagnose(batch)
        unexplained = []
        for name, truth in self.estimated().items():
            log |= truth.errors(batch.actor_output.code[name], batch.observations)
            unexplained.append(log["unexplained"])
        return log | ({"unexplained": torch.stack(unexplained).amax()} if unexplained else {})


class Reconstruction(EncoderPart):
    """A decoder that must recover some true values from the latent."""

    def __init__(self, latent: int, hidden: list[int], truth: ObservationSelection, weight: float) -> None:
        super().__init__(reconstruction=weight)
        self.truth = truth
        self.decoder = mlp(latent, hidden, truth.width)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        decoded = self.decoder(batch.actor_output.code["latent"])
        return {"reconstruction": squared_error(decoded, self.truth(batch.observations))}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        return super().diagnose(batch) | self.truth.errors(
            self.decoder(batch.actor_output.code["latent"]), batch.observations
        )
