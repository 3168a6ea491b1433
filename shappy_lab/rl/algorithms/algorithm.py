"""What training asks of a learning algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.rl.networks.layout import Observations


@dataclass
class Transition:
    """How a step ended. Each tensor has one entry for each environment."""

    rewards: Tensor
    dones: Tensor
    time_outs: Tensor
    """Episodes that were cut short, whose return goes on beyond their end."""
    termination_probability: Tensor | None = None
    """δ of Constraints as Terminations, if the task has constraints."""
    observations: Observations | None = None
    """What the step led to. Where an episode has ended, they are the next one's first."""
    final_observations: Observations | None = None
    """The same before any reset, if the task has `compute_final_obs`."""


class Algorithm(ABC):
    """An iteration is `act` and `record` for each step of a rollout, and then `update`."""

    actor: Any
    """The network that is exported."""
    progress = 0.0
    """The share of the run's budget that is spent. The trainer sets it."""

    @abstractmethod
    def act(self, observations: Observations) -> Tensor:
        """Exploring actions, (num_envs, num_actions)."""

    @abstractmethod
    def record(self, transition: Transition) -> None:
        """Take in the result of the last actions."""

    def finish_rollout(self, observations: Observations) -> None:  # noqa: B027
        """Take in the observations that the rollout's last step led to."""

    @abstractmethod
    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        """Learn from what was collected. Returns the losses by name, and other statistics by their key in the log."""

    @abstractmethod
    def modules(self) -> dict[str, nn.Module]:
        """All networks, by their key in a checkpoint. The actor's key is `actor_state_dict`."""

    def state_dict(self) -> dict[str, Any]:
        """All that resuming needs, as tensors and plain data."""
        return {key: module.state_dict() for key, module in self.modules().items()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for key, module in self.modules().items():
            module.load_state_dict(saved[key])

    def load_weights(self, saved: dict[str, Any], old_task: Callable[[int], ManagerBasedRLEnv]) -> None:
        """Start from another run's checkpoint. `old_task(num_envs)` builds the environment that it trained in."""
        self.actor.load_state_dict(saved["actor_state_dict"])

    def restart_settings(self) -> dict[str, Callable[[], None]]:
        """Settings whose effect a checkpoint overwrites, by their place in the config, and how to apply each again."""
        return {}

    def warnings(self, log: dict[str, float]) -> list[str]:
        """What is newly going wrong, given an iteration's losses and statistics."""
        return []
