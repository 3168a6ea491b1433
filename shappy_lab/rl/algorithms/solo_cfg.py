"""Describing SoloParkour's learner."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from shappy_lab.config import Count, Fraction, NonNegative, Positive, configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.rl.algorithms.cfg import DistillationCfg, TeacherNetwork

if TYPE_CHECKING:
    from shappy_lab.rl.algorithms.algorithm import Algorithm
    from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg as Agent


@configclass
class SoloCfg(DistillationCfg):
    """Recurrent DDPG on stored sequences, half of them a teacher's (Chane-Sane et al. 2024).

    A sequence is one rollout of one robot. The critics have the hidden layers of `agent.critic`.
    """

    teacher_capacity: Count = per_device(cpu=100_000, cuda=500_000)
    """Transitions. The teacher drives until it has given this many, also after a resume: checkpoints hold no store."""
    own_capacity: Count = per_device(cpu=200_000, cuda=1_000_000)
    num_critics: Annotated[int, Field(ge=2, le=64)] = 10
    gamma: Fraction = 0.98
    lam: Fraction = 0.7
    """Of the λ-return that the critics learn. With 0 it is the one-step target."""
    tau: Fraction = 0.02
    action_limit: Positive = 2.5
    """Actions beyond it are penalised, or the actor would follow the critics far from anything that they have seen."""
    imitation_weights: tuple[NonNegative, NonNegative] = (1.0, 0.3)
    """On the distance from the teacher's action, at the run's start and at its end. The paper has no such term."""

    def build(self, env: ManagerBasedRLEnv, agent: "Agent", teachers: Sequence[TeacherNetwork]) -> "Algorithm":
        from shappy_lab.rl.algorithms.solo import Solo

        return Solo(self, env, agent, teachers)

    def signature(self, env: ManagerBasedRLEnv, agent: "Agent") -> dict[str, Any]:
        found = super().signature(env, agent)
        found["agent"]["distillation"]["num_critics"] = self.num_critics
        return found
