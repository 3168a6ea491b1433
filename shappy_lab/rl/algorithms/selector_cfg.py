"""Describing a learned selector over frozen specialists."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from shappy_lab.config import Cfg, Count, Fraction, NonNegative, Positive, configclass, to_data
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.algorithms.cfg import AlgorithmCfg, TeacherNetwork
from shappy_lab.rl.networks.cfg import RslRlModelCfg
from shappy_lab.rl.signature import model_signature

if TYPE_CHECKING:
    from shappy_lab.rl.algorithms.algorithm import Algorithm
    from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg as Agent
    from shappy_lab.rl.networks.layout import ObservationLayout


@configclass
class SpecialistCfg(Cfg):
    model: RslRlModelCfg = RslRlModelCfg()
    obs_groups: list[str] = []


@configclass
class SelectorCfg(AlgorithmCfg):
    """A slow policy picks a frozen specialist and its speed, and learns that by PPO (Hoeller et al. 2024)."""

    specialists: dict[str, SpecialistCfg] = {}
    """The networks in the run's `teachers/`, by their number there. `--teacher` fills it."""
    period: Count = 5
    """Control steps between choices."""
    speed_factors: Annotated[list[Positive], Field(min_length=1)] = [0.7, 1.0]
    """What it may multiply the specialist's forward command by."""
    num_learning_epochs: Count = 4
    num_mini_batches: Count = 4
    clip_param: Positive = 0.2
    gamma: Fraction = 0.95
    """For each choice, and not for each control step."""
    lam: Fraction = 0.8
    entropy_coef: NonNegative = 0.01
    """It falls to 0 over the run, because the exported policy always takes its likeliest choice."""
    learning_rate: Positive = 1e-3

    needs_teachers: ClassVar[bool] = True
    shares_gradients: ClassVar[bool] = False
    unused_settings: ClassVar[tuple[str, ...]] = ("agent.init_noise_std", "agent.algorithm.specialists")

    def adopt(self, teachers: Sequence[TeacherNetwork], kinds: Sequence[str]) -> None:
        for teacher in teachers:
            if teacher.kinds:
                raise ConfigError("the selector learns where each specialist is good, so give --teacher RUN, no KIND=")
            if not teacher.agent.actor.is_plain() or teacher.agent.learner().actor_signature():
                raise ConfigError("a specialist must be a plain MLP, trained by PPO or by distillation")
        self.specialists = {
            f"teacher_{number}": SpecialistCfg(model=item.agent.actor.copy(), obs_groups=item.agent.obs_groups["actor"])
            for number, item in enumerate(teachers)
        }

    def build(self, env: ManagerBasedRLEnv, agent: "Agent", teachers: Sequence[TeacherNetwork]) -> "Algorithm":
        from shappy_lab.rl.algorithms.selector import Selector

        return Selector(self, env, agent, teachers)

    def build_actor(self, layout: "ObservationLayout") -> Any:
        from shappy_lab.rl.algorithms.selector import SelectorModel

        return SelectorModel(self, layout).to(layout.device)

    def actor_signature(self) -> dict[str, Any]:
        return {name: to_data(getattr(self, name)) for name in ("specialists", "speed_factors")}

    def signature(self, env: ManagerBasedRLEnv, agent: "Agent") -> dict[str, Any]:
        return model_signature(env, agent, "critic")
