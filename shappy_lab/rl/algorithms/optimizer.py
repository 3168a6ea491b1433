"""A gradient step on the actor, the critic and the parts, with rates that live on the device."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from shappy_lab.rl.algorithms.cfg import RslRlPpoAlgorithmCfg
from shappy_lab.rl.algorithms.muon import Muon
from shappy_lab.rl.networks.encoder import EncoderPart
from shappy_lab.rl.networks.tied_weights import Tie

_ENCODER_GRAD_NORM = 10.0

Group = tuple[list[nn.Parameter], Tensor]
"""Parameters and their learning rate."""


def _param_groups(groups: Iterable[Group]) -> list[dict[str, Any]]:
    return [{"params": parameters, "lr": rate} for parameters, rate in groups if parameters]


def _hidden_matrices(model: Any) -> list[nn.Parameter]:
    layers = [] if model is None else list(model.mlp)[:-1]
    return [layer.get_parameter("weight") for layer in layers if isinstance(layer, nn.Linear)]


class Optimizer:
    def __init__(
        self,
        cfg: RslRlPpoAlgorithmCfg,
        rate: Tensor,
        actor: Any,
        critic: Any,
        parts: nn.Module,
        encoder_part: EncoderPart,
        ties: Sequence[Tie],
        muon_dtype: torch.dtype,
    ) -> None:
        self.rate = rate
        self.policy_learns = torch.ones_like(rate)
        """Set it to 0 to hold the policy's own weights, while the critic and a detached encoder go on learning."""
        self._policy_rate = rate.clone()
        self._ties = ties

        # A detached encoder and its part are clipped apart, so that neither side's gradient scales the other's.
        encoder_side: list[nn.Parameter] = []
        if hasattr(actor, "encoder") and actor.encoder.detached:
            of_policy = set(encoder_part.policy_parameters())
            both = (*actor.encoder.parameters(), *encoder_part.parameters())
            encoder_side = [item for item in both if item not in of_policy]
        taken = set(encoder_side)
        actor_side = [item for item in actor.parameters() if item.requires_grad and item not in taken]
        parts_side = [item for item in parts.parameters() if item.requires_grad and item not in taken]
        critic_side = [] if critic is None else list(critic.parameters())
        self._clipped = [
            (actor_side + parts_side, cfg.max_grad_norm),
            (critic_side, cfg.max_grad_norm),
            (encoder_side, _ENCODER_GRAD_NORM),
        ]
        self.parameters = [item for parameters, _ in self._clipped for item in parameters]

        encoder_rate = rate if cfg.encoder_learning_rate is None else torch.full_like(rate, cfg.encoder_learning_rate)
        groups = [
            (actor_side, self._policy_rate),
            (critic_side, rate),
            (parts_side, self._policy_rate),
            (encoder_side, encoder_rate),
        ]
        self._optimizers: dict[str, torch.optim.Optimizer] = {}
        if cfg.optimizer == "muon":
            matrices = [(_hidden_matrices(actor), self._policy_rate), (_hidden_matrices(critic), rate)]
            self._optimizers["muon_state_dict"] = Muon(_param_groups(matrices), cfg.muon_momentum, muon_dtype)
            taken = {item for parameters, _ in matrices for item in parameters}
            groups = [([item for item in parameters if item not in taken], own) for parameters, own in groups]
        adam = torch.optim.Adam(_param_groups(groups), fused=True, capturable=rate.is_cuda)
        self._optimizers["optimizer_state_dict"] = adam

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.parameters if parameter.grad is not None]

    def step(self) -> None:
        self._policy_rate.copy_(self.rate * self.policy_learns)
        for tie in self._ties:
            if tie.parameter.grad is not None:
                tie.project(tie.parameter.grad)
        for parameters, limit in self._clipped:
            if parameters:
                nn.utils.clip_grad_norm_(parameters, limit, foreach=True)
        for optimizer in self._optimizers.values():
            optimizer.step()

    def retie(self) -> None:
        """Remove the asymmetry that rounding has left in tied weights."""
        for tie in self._ties:
            tie.project(tie.parameter)

    def state_dict(self) -> dict[str, Any]:
        self._policy_rate.copy_(self.rate)  # it is 0 while the policy is held
        return {key: optimizer.state_dict() for key, optimizer in self._optimizers.items()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Restore the moments. The optimisers keep their own settings, which suit this device, and their rates."""
        for key, optimizer in self._optimizers.items():
            rates = [group["lr"] for group in optimizer.param_groups]
            optimizer.load_state_dict(optimizer.state_dict() | {"state": saved[key]["state"]})
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate
