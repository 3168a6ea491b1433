"""Muon (Jordan et al. 2024): momentum whose update of each weight matrix is made orthogonal.

torch's own Muon reads the learning rate on the host, which a recorded update cannot do.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_ADAM_RMS = 0.2
"""The typical size of an entry of Adam's update. Matching it lets both optimisers share one learning rate."""


def orthogonalize(matrix: Tensor) -> Tensor:
    """U Vᵀ of matrix = U S Vᵀ, with singular values within about 30% of 1, by a Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    result = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        result = torch.addmm(result, polynomial, result, beta=a)
    return result


class Muon(torch.optim.Optimizer):
    """Each parameter group holds matrices, and its `lr` is a tensor on their device."""

    def __init__(self, groups: list[dict[str, Any]], momentum: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {})
        self._momentum = momentum
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group["lr"])

    def _update(self, weight: nn.Parameter, gradient: Tensor, rate: Tensor) -> None:
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        state["momentum"].lerp_(gradient, 1 - self._momentum)
        nesterov = gradient.lerp(state["momentum"], self._momentum)
        direction = orthogonalize(nesterov.to(self._dtype))
        weight.addcmul_(direction, rate, value=-_ADAM_RMS * math.sqrt(max(weight.shape)))
