"""What a learner hands to its optional parts, and what it asks of them. No part has an update loop of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from shappy_lab.rl.networks.layout import Observations, ObservationSelection

Code = dict[str, Tensor]
"""An encoder's outputs by name."""


@dataclass
class ModelOutput:
    """The result of running a model on some observations."""

    output: Tensor
    features: Tensor
    """Its last hidden layer."""
    inputs: Tensor
    """Its flat input, normalised."""
    code: Code
    fed_code: Code
    """What its hidden layers were given in place of `code`: a detached copy, or privileged values."""


@dataclass
class Minibatch:
    observations: Observations
    """With the columns that `Part.annotate` added."""
    actions: Tensor
    actor: Any
    actor_output: ModelOutput
    """What the actor, with its present weights, gives for these observations."""
    act: Callable[[Observations], Tensor]
    """The mean action of an actor without memory, as training runs it, for other observations."""
    following: Callable[[], tuple[Observations, Tensor]]
    """The observations one step later, and (samples, 1) whether they belong to the same episode."""


class Part(nn.Module):
    def __init__(self, **weights: float) -> None:
        super().__init__()
        self.weights: dict[str, Any] = weights
        """The weight of each of its losses."""
        self.holds_policy = False
        """While it is set, the update leaves the policy's own weights alone."""

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        """Unweighted, under the names in `weights`."""
        return {}

    def start_rollout(self, progress: float) -> None:
        """`progress` is the share of the run's budget that is spent."""

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        """Values to store beside this step's observations, each (num_envs, width). Their names start with `@`."""
        return {}

    def after_step(self, rewards: Tensor, dones: Tensor) -> None:
        """Take in how a step ended."""

    def after_update(self, observations: Observations) -> None:
        """Take in the rollout's observations."""
        for module in self.modules():
            if isinstance(module, ObservationSelection):
                module.update(observations)
