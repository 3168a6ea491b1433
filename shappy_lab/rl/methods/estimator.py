"""Ji et al. 2022: a state estimator that trains beside the policy, and whose outputs the actor reads."""

import torch
from torch import Tensor, nn

from shappy_lab.config import configclass
from shappy_lab.rl.cfg import EncoderCfg, Names, Widths
from shappy_lab.rl.encoder import EncoderPart, FeedForward, squared_error
from shappy_lab.rl.layers import mlp
from shappy_lab.rl.part import Minibatch
from shappy_lab.rl.wiring import Source, Wiring


@configclass
class EstimatorCfg(EncoderCfg):
    targets: Names = ["estimates"]
    hidden_dims: Widths = [256, 128]

    def encoder(self, wiring: Wiring) -> FeedForward:
        history, width = wiring.frames(), wiring.source(self.targets).width
        return FeedForward(history, mlp(history.width, self.hidden_dims, width), {"estimate": width})

    def part(self, wiring: Wiring, encoder: FeedForward) -> "Regression":
        return Regression({"estimate": wiring.source(self.targets)})


class Regression(EncoderPart):
    """The mean squared error of some entries of the code, each against its true value. Other methods add to it."""

    def __init__(self, truths: dict[str, Source], **weights: float) -> None:
        super().__init__(**dict.fromkeys(truths, 1.0), **weights)
        self.truths = nn.ModuleDict(truths)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        code, observations = batch.made.code, batch.observations
        return {name: squared_error(code[name], truth(observations)) for name, truth in self.truths.items()}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        log, unexplained = super().diagnose(batch), []
        for name, truth in self.truths.items():
            assert isinstance(truth, Source)
            log |= truth.errors(batch.made.code[name], batch.observations)
            unexplained.append(log["unexplained"])
        return log | ({"unexplained": torch.stack(unexplained).amax()} if unexplained else {})


class Reconstruction(EncoderPart):
    """A decoder that must recover some true values from the latent."""

    def __init__(self, latent: int, hidden: list[int], truth: Source, weight: float) -> None:
        super().__init__(reconstruction=weight)
        self.truth, self.decoder = truth, mlp(latent, hidden, truth.width)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        decoded = self.decoder(batch.made.code["latent"])
        return {"reconstruction": squared_error(decoded, self.truth(batch.observations))}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        return super().diagnose(batch) | self.truth.errors(self.decoder(batch.made.code["latent"]), batch.observations)
