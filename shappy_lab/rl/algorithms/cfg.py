"""Describing algorithms. Their modules import rsl_rl, so each config imports its own only when it builds it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Protocol

from pydantic import Field

from shappy_lab.config import Cfg, Count, Fraction, NonNegative, Positive, PositiveRange, configclass
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.rl.parts.cfg import AnchorCfg, AnnealingCfg, EstimatorHeadCfg, SymmetryCfg, ValueHeadsCfg
from shappy_lab.rl.signature import model_signature

if TYPE_CHECKING:
    from shappy_lab.rl.algorithms.algorithm import Algorithm
    from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg as Agent
    from shappy_lab.rl.networks.layout import ObservationLayout


class TeacherNetwork(Protocol):
    groups: dict[str, str]
    """For each group that it reads, the group of the student's environment that supplies it."""
    kinds: list[str]
    """The terrain kinds that it was named for, if any."""

    @property
    def actor(self) -> Any: ...

    @property
    def agent(self) -> "Agent": ...


@configclass
class AlgorithmCfg(Cfg):
    """Subclass it to add an algorithm, and make that an agent's `algorithm`."""

    needs_teachers: ClassVar[bool] = False
    unused_settings: ClassVar[tuple[str, ...]] = ()
    """Places in the agent's config that it does not read. Overriding one is refused."""
    shares_gradients: ClassVar[bool] = True
    """Whether several processes can train one policy with it."""

    def adopt(self, teachers: Sequence[TeacherNetwork], kinds: Sequence[str]) -> None:
        """Note what a new run must remember of its teachers. `kinds` are the task's terrain kinds."""

    def drop_symmetry(self) -> None:
        """Stop relying on the robot's left and right being alike."""

    def build_actor(self, layout: "ObservationLayout") -> Any:
        """The network that is exported, with fresh weights."""
        from shappy_lab.rl.networks.models import build_actor

        return build_actor(layout)

    def actor_signature(self) -> dict[str, Any]:
        """What it adds to the actor that the agent's config describes, as plain data."""
        return {}

    def build(self, env: ManagerBasedRLEnv, agent: "Agent", teachers: Sequence[TeacherNetwork]) -> "Algorithm":
        """The algorithm, with fresh weights."""
        raise NotImplementedError

    def signature(self, env: ManagerBasedRLEnv, agent: "Agent") -> dict[str, Any]:
        """What gives its checkpoints' tensors their shapes and meaning, besides the actor's own signature.

        It is plain data under the keys `env` and `agent`. Resuming is refused if it has changed.
        """
        return {"env": {}, "agent": {}}


@configclass
class RslRlPpoAlgorithmCfg(AlgorithmCfg):
    num_learning_epochs: Count = 5
    num_mini_batches: Count = 4
    clip_param: Positive = 0.2
    gamma: Fraction = 0.99
    lam: Fraction = 0.95
    value_loss_coef: NonNegative = 1.0
    use_clipped_value_loss: bool = True
    entropy_coef: NonNegative = 0.01
    max_grad_norm: Positive = 1.0
    optimizer: Literal["adam", "muon"] = "adam"
    """`muon` takes the weight matrices of the actor's and the critic's hidden layers, and leaves the rest to Adam."""
    muon_momentum: Fraction = 0.9
    learning_rate: Positive = 1e-3
    schedule: Literal["adaptive", "fixed"] = "adaptive"
    desired_kl: Positive = 0.01
    learning_rate_bounds: PositiveRange = (1e-5, 1e-2)
    learning_rate_steps: tuple[Positive, Positive] = (1.5, 1.5)
    """What the adaptive rate is divided by when the KL is too large, and multiplied by when it is too small."""
    use_mixed_precision: bool | None = None
    """Run the networks in bfloat16. `None` does so where the processor has instructions for it."""

    annealing: AnnealingCfg | None = None
    value_heads: ValueHeadsCfg | None = None
    estimator: EstimatorHeadCfg | None = None
    symmetry: SymmetryCfg | None = None
    anchor: AnchorCfg | None = None
    encoder_learning_rate: Positive | None = None
    """For an encoder that has a loss of its own. `None` follows the policy's rate, so that its KL limit binds both."""
    encoder_extra_steps: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Steps of such an encoder after each update, beyond its one for each minibatch. No KL limit sees these."""
    hold_code: bool = False
    """An update gives the policy the code that it had in the rollout, like any observation. The encoder's steps then do
    not count against the KL limit, and the policy behind it can have tied weights. It suits a code of estimates, whose
    meaning stays the same."""

    def drop_symmetry(self) -> None:
        self.symmetry = None

    def build(self, env: ManagerBasedRLEnv, agent: "Agent", teachers: Sequence[TeacherNetwork]) -> "Algorithm":
        from shappy_lab.rl.algorithms.ppo import PPO

        return PPO(env, agent)

    def signature(self, env: ManagerBasedRLEnv, agent: "Agent") -> dict[str, Any]:
        found = model_signature(env, agent, "critic")
        estimated = self.estimator and env.observation_manager.group_obs_dim.get(self.estimator.target_group, (0,))
        heads = self.value_heads
        found["agent"]["algorithm"] = {
            "estimator": estimated and {"width": estimated[0]},
            "value_heads": heads
            and {"reward_groups": sorted(heads.reward_groups or ()), "per_terrain": heads.per_terrain},
            "anchor": self.anchor and {"kind": self.anchor.kind},
            "optimizer": None if self.optimizer == "adam" else self.optimizer,
            "tied_weights": agent.has_tied_weights() or None,
        }
        return found


def assign_kinds(teachers: Sequence[TeacherNetwork], kinds: Sequence[str]) -> dict[str, int]:
    """Each kind goes to the teacher named for it, or else to the one that was named for none."""
    chosen: dict[str, int] = {}
    for number, teacher in enumerate(teachers):
        for kind in teacher.kinds:
            if kind not in kinds or kind in chosen:
                problem = f"'{kind}' is named twice" if kind in chosen else unknown_name("terrain kind", kind, kinds)
                raise ConfigError(f"--teacher: {problem}")
            chosen[kind] = number
    general = [number for number, teacher in enumerate(teachers) if not teacher.kinds]
    rest = [kind for kind in kinds if kind not in chosen]
    if len(general) != bool(rest):
        raise ConfigError(
            f"each terrain kind ({', '.join(kinds)}) needs one teacher, and each teacher a kind: write --teacher "
            "KIND=RUN for specialists, and at most one plain RUN for the kinds that remain"
        )
    return chosen | dict.fromkeys(rest, general[0]) if rest else chosen


@configclass
class DistillationCfg(AlgorithmCfg):
    """DAgger: the student drives, and a teacher's mean action labels every state that it visits."""

    teacher_of_kind: dict[str, Annotated[int, Field(ge=0)]] = {}
    """For each terrain kind, the number of its teacher in the run's `teachers/`. `--teacher` fills it."""
    latent_weight: NonNegative = 0.0
    """On ‖l − l_teacher‖². A network's latent l is its encoder's code if it has one, and else its last hidden layer."""
    learning_rate: Positive = 1e-3
    """It falls to a tenth over the second half of the run."""
    noise_std: Positive = 0.15
    """Of the student's actions in its rollouts, and where fine-tuning starts."""

    needs_teachers: ClassVar[bool] = True
    unused_settings: ClassVar[tuple[str, ...]] = (
        "agent.init_noise_std",
        *(
            f"agent.algorithm.{name}"
            for name in (
                *("clip_param", "gamma", "lam", "value_loss_coef", "use_clipped_value_loss", "entropy_coef"),
                *("learning_rate", "schedule", "desired_kl", "learning_rate_bounds", "learning_rate_steps"),
                *("annealing", "value_heads", "hold_code"),
            )
        ),
    )

    def adopt(self, teachers: Sequence[TeacherNetwork], kinds: Sequence[str]) -> None:
        self.teacher_of_kind = assign_kinds(teachers, kinds)

    def build(self, env: ManagerBasedRLEnv, agent: "Agent", teachers: Sequence[TeacherNetwork]) -> "Algorithm":
        from shappy_lab.rl.algorithms.distillation import Distillation

        return Distillation(self, env, agent, teachers)

    def signature(self, env: ManagerBasedRLEnv, agent: "Agent") -> dict[str, Any]:
        found = agent.algorithm.signature(env, agent)
        found["agent"]["distillation"] = {"latent_loss": self.latent_weight > 0}
        return found
