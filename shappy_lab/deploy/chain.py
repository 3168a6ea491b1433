"""Rewriting an actor as one chain of dense layers, for controllers that can run nothing else.

An actor with an encoder is not a chain: the newest frames go around the encoder. So they are carried through it, each
as two extra units: for ReLU and ELU, (f(Kx) − f(−Kx)) / K is x to within 1 / K, and loses no precision.
Every affine module, also a convolution, becomes a dense matrix, and neighbouring ones are multiplied together.
"""

import copy
from dataclasses import dataclass

import torch
from rsl_rl.models import MLPModel
from torch import Tensor, nn

from shappy_lab.deploy.controllers import ExportRefused
from shappy_lab.rl.networks.encoder import Stage
from shappy_lab.rl.networks.layers import Mixture, Transposed
from shappy_lab.rl.networks.models import LatentModel, SteppedModel

_K = 2.0**22
_AFFINE = (nn.Linear, nn.Conv1d, nn.Flatten, nn.Unflatten, Transposed)


@dataclass
class Dense:
    """activation(inputs @ weight + bias), in float64."""

    weight: Tensor
    bias: Tensor
    activation: nn.Module | None = None

    @staticmethod
    def identity(width: int) -> "Dense":
        return Dense(torch.eye(width).double(), torch.zeros(width).double())

    def columns(self, ids: list[int] | slice) -> "Dense":
        return Dense(self.weight[:, ids], self.bias[ids])

    def beside(self, other: "Dense", factor: float = 1.0) -> "Dense":
        weight = torch.cat([self.weight.flatten(1), factor * other.weight], dim=1)
        return Dense(weight, torch.cat([self.bias.flatten(), factor * other.bias]))

    def then(self, module: nn.Module) -> "Dense":
        """This map followed by an affine module, which may change the shape of a row."""
        module = copy.deepcopy(module).double()
        offset = module(torch.zeros_like(self.bias)[None])
        return Dense(module(self.weight) - offset, module(self.bias[None])[0])


def normalisation(actor: MLPModel) -> Dense:
    """The actor's normaliser as an affine map."""
    plain, statistics = Dense.identity(actor.obs_dim), actor.obs_normalizer
    if isinstance(statistics, nn.Identity):
        return plain
    scale = 1 / (statistics.std.double() + statistics.eps)
    return Dense(plain.weight * scale, -statistics.mean.double() * scale)


def _stages(actor: MLPModel, inputs: int) -> list[Stage]:
    if isinstance(actor, SteppedModel):
        raise ExportRefused("the actor chooses among networks, which a single chain of layers cannot do")
    if isinstance(actor.mlp[-1], Mixture):
        raise ExportRefused("a mixture of experts multiplies two outputs, which a single chain of layers cannot do")
    if not isinstance(actor, LatentModel):
        return [Stage(actor.mlp, list(range(inputs)), actor.mlp[-1].out_features)]
    stages = actor.encoder.stages()
    if stages is None:
        does = (
            "scales its latent to unit length" if getattr(actor.encoder, "unit", False) else "has a memory of its own"
        )
        raise ExportRefused(f"the encoder {does}, which a single chain of layers cannot express")
    code = range(inputs, inputs + sum(stage.keep for stage in stages))
    return [*stages, Stage(actor.mlp, [*actor.direct.ids, *code], actor.mlp[-1].out_features)]


@torch.no_grad()
def dense_chain(actor: MLPModel, known: Dense) -> list[Dense]:
    """The actor's feed-forward layers. `known` maps the chain's input to what those layers read."""
    layers, stages = list[Dense](), _stages(actor, len(known.bias))
    for number, stage in enumerate(stages):
        total, current = len(known.bias), known.columns(stage.reads)
        carried = sorted({column for later in stages[number + 1 :] for column in later.reads if column < total})
        for module in stage.network:
            if isinstance(module, _AFFINE):
                current = current.then(module)
                continue
            if carried and not isinstance(module, nn.ELU | nn.ReLU):
                raise ExportRefused(
                    f"the newest frames cannot be carried through the encoder's {type(module).__name__}"
                )
            layer = current.beside(known.columns(carried), _K).beside(known.columns(carried), -_K)
            layers.append(Dense(layer.weight, layer.bias, module))
            shape, outputs = current.bias.shape, Dense.identity(len(layer.bias))
            own, positive, negative = outputs.weight.split([shape.numel(), len(carried), len(carried)], dim=1)
            current = Dense(own.unflatten(1, shape), own.new_zeros(shape))
            known = Dense(own.new_zeros(len(own), total), own.new_zeros(total))
            known.weight[:, carried] = (positive - negative) / _K
        known = known.beside(current.columns(slice(stage.keep)))
    return [*layers, current]
