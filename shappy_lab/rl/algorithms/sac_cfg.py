"""Describing Soft Actor-Critic."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import nn

from shappy_lab.config import Count, Fraction, Positive, configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.algorithms.cfg import AlgorithmCfg, TeacherNetwork
from shappy_lab.rl.signature import model_signature

if TYPE_CHECKING:
    from shappy_lab.rl.algorithms.algorithm import Algorithm
    from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg as Agent
    from shappy_lab.rl.networks.layout import ObservationLayout


@configclass
class SacCfg(AlgorithmCfg):
    """rsl_rl's SAC: two categorical critics, n-step returns, normalised rewards and held exploration noise."""

    num_updates: Count = 24
    """Gradient steps of the critics in each iteration. The actor takes every second one."""
    batch_size: Count = per_device(cpu=128, cuda=2048)
    capacity: Count = per_device(cpu=200_000, cuda=2_000_000)
    """Transitions in the replay buffer. Checkpoints leave it out, so a resumed run fills it anew."""
    num_warmup_transitions: Count = per_device(cpu=10_000, cuda=100_000)
    """Learning starts once the buffer holds this many."""
    num_return_steps: Count = 3
    gamma: Fraction = 0.95
    tau: Fraction = 0.02
    learning_rate: Positive = 1e-3
    target_entropy_std: Positive = 0.25
    """The temperature is tuned until the policy's entropy is that of a Gaussian this wide, in units of action."""
    max_noise_std: Positive | None = None
    """In units of action. Without a limit, the policy comes to climb by a wild noise that its mean action lacks."""
    action_range: Positive = 3.0
    """An action is this times the tanh of the network's output. Climbing takes actions near 3."""
    mirror_samples: bool = True
    """Learn from each sample and from its left-right reflection."""

    shares_gradients: ClassVar[bool] = False
    unused_settings: ClassVar[tuple[str, ...]] = ("agent.critic.output_gain",)

    def check(self) -> None:
        if self.max_noise_std is not None and self.max_noise_std <= self.target_entropy_std:
            raise ConfigError(f"max_noise_std must be above target_entropy_std, which is {self.target_entropy_std}")

    def drop_symmetry(self) -> None:
        self.mirror_samples = False

    def build(self, env: ManagerBasedRLEnv, agent: "Agent", teachers: Sequence[TeacherNetwork]) -> "Algorithm":
        from shappy_lab.rl.algorithms.sac import Sac

        return Sac(self, env, agent)

    def build_actor(self, layout: "ObservationLayout") -> Any:
        """The mean action, in layers that a robot's controller can run."""
        actor = super().build_actor(layout)
        scale = nn.Linear(layout.num_actions, layout.num_actions).requires_grad_(False)
        scale.weight.copy_(self.action_range * torch.eye(layout.num_actions))
        scale.bias.zero_()
        actor.mlp.extend([nn.Tanh(), scale.to(layout.device)])
        return actor

    def actor_signature(self) -> dict[str, Any]:
        return {"action_range": self.action_range}

    def signature(self, env: ManagerBasedRLEnv, agent: "Agent") -> dict[str, Any]:
        return model_signature(env, agent, "critic")
