"""An MLP that is mirror-symmetric by construction, and still a plain chain of layers.

Reflecting a hidden layer swaps its two halves. A layer commutes with reflection if its weights equal their own
reflection, which holds for good once the first weights and every gradient are projected onto such matrices. Each
sample then teaches its mirror image too, at no cost.
"""

import torch
from torch import Tensor, nn

Mirror = tuple[Tensor, Tensor]
"""Entry i of the reflected vector is `sign[i] * vector[index[i]]`, given as (index, sign)."""


def _swapped_halves(width: int, device: torch.device) -> Mirror:
    return torch.arange(width, device=device).roll(width // 2), torch.ones(width, device=device)


class Tie:
    """One parameter, with the entry that each of its entries must equal."""

    def __init__(self, parameter: Tensor, outputs: Mirror, inputs: Mirror | None = None) -> None:
        self.parameter = parameter
        self._twins, self._signs = outputs
        if inputs is not None:
            self._twins = (outputs[0][:, None] * len(inputs[0]) + inputs[0]).flatten()
            self._signs = torch.outer(outputs[1], inputs[1])

    def reflect(self, values: Tensor) -> Tensor:
        return values.flatten().index_select(0, self._twins).view_as(values) * self._signs

    @torch.no_grad()
    def project(self, values: Tensor) -> None:
        """Make the parameter, or its gradient, symmetric in place."""
        values.lerp_(self.reflect(values), 0.5)


def tie_layers(mlp: nn.Sequential, inputs: Mirror, outputs: Mirror) -> list[Tie]:
    """The ties that make `mlp` commute with these mirrors. Its fresh weights are made to obey them."""
    layers = [layer for layer in mlp if isinstance(layer, nn.Linear)]
    hidden = [_swapped_halves(layer.out_features, layer.weight.device) for layer in layers[:-1]]
    ties = []
    for layer, before, after in zip(layers, [inputs, *hidden], [*hidden, outputs], strict=True):
        ties += [Tie(layer.weight, after, before), Tie(layer.bias, after)]
    for tie in ties:
        tie.project(tie.parameter)
        tie.parameter.detach().mul_(2**0.5)  # averaging two draws has halved their variance
    return ties
