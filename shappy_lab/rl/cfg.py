"""Describing an agent: its networks, PPO and PPO's optional parts."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field
from torch import Tensor

from shappy_lab.config import (
    MISSING,
    Cfg,
    Count,
    Fraction,
    NonNegative,
    NonNegativeRange,
    Positive,
    PositiveRange,
    configclass,
)
from shappy_lab.errors import ConfigError

if TYPE_CHECKING:
    from shappy_lab.rl.encoder import Encoder, EncoderPart
    from shappy_lab.rl.wiring import Wiring

Width = Annotated[int, Field(gt=0, le=16384)]
FolderName = Annotated[str, Field(pattern=r"^[^/\\]*$")]
Widths = Annotated[list[Width], Field(min_length=1)]
Names = Annotated[list[str], Field(min_length=1)]
"""Observations, each named as `group`, `group/term`, or `term` in whichever group has it."""


@configclass
class EncoderCfg(Cfg):
    """A network in front of the actor, with what trains it. Each published method is a subclass."""

    direct_frames: Count | None = 3
    """How many of the newest frames the actor reads beside the encoder's code. `None` is all of them."""

    def encoder(self, wiring: "Wiring") -> "Encoder":
        """The network, which is exported with the actor."""
        raise NotImplementedError

    def part(self, wiring: "Wiring", encoder: Any) -> "EncoderPart":
        """The losses, and the networks that only training needs."""
        raise NotImplementedError


@configclass
class ExpertsCfg(Cfg):
    """Experts in place of the output layer: Σ softmax(gate(h))ᵢ · expertᵢ(h), of the last hidden layer h."""

    count: Annotated[int, Field(ge=2, le=64)] = 6
    hidden_dims: Widths = [64]
    balance_weight: NonNegative = 1.0
    """On the mean over experts of (batch mean of its gate − 1 / count)²."""
    matched_mlp: bool = False
    """For comparison, build plain layers with as many parameters in place of the experts."""


@configclass
class RslRlModelCfg(Cfg):
    hidden_dims: Widths = [512, 256, 128]
    activation: Literal["elu", "relu", "tanh", "sigmoid", "selu", "gelu", "swish"] = "elu"
    obs_normalization: bool = True
    rnn_type: Literal["gru", "lstm"] | None = None
    """If set, one recurrent layer comes before the hidden layers."""
    rnn_hidden_dim: Width = 128
    output_gain: Positive = 1.0
    """Multiplies the last layer's initial weights. A small value starts an actor near the default pose."""
    encoder: EncoderCfg | None = None
    experts: ExpertsCfg | None = None

    def check(self) -> None:
        if self.encoder is not None and self.rnn_type is not None:
            raise ConfigError("an encoder takes the place of a recurrent layer; set rnn_type=None")

    def to_rsl_rl(self) -> dict[str, Any]:
        common = {key: getattr(self, key) for key in ("hidden_dims", "activation", "obs_normalization")}
        if self.rnn_type is None:
            return {"class_name": "MLPModel", **common}
        return {"class_name": "RNNModel", "rnn_type": self.rnn_type, "rnn_hidden_dim": self.rnn_hidden_dim, **common}


@configclass
class ValueHeadsCfg(Cfg):
    """More than one value estimate. The two kinds of head combine."""

    reward_groups: dict[str, float] | None = None
    """One head for each reward group. Each group's advantage is standardised, then added with the weight given here."""
    per_terrain: bool = False
    """One head for each terrain kind. A sample trains, and is judged by, only the head of its own kind."""


@configclass
class EstimatorHeadCfg(Cfg):
    """Extra outputs on the actor's last hidden layer, trained to predict an observation group.

    They shape the actor's features and are not part of the exported policy.
    """

    target_group: str = "estimates"
    weight: NonNegative = 1.0
    """On the mean squared error of the standardised targets."""


@configclass
class SymmetryCfg(Cfg):
    """Left-right symmetry."""

    mirror_loss_coeff: NonNegative = 1.0
    """On the squared difference between the action for a reflected observation and the reflected action."""
    mirror_loss_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    """The share of each minibatch that this loss is computed on."""
    use_data_augmentation: bool = False
    """Also train on a reflected copy of every sample."""


@configclass
class AnchorCfg(Cfg):
    """Against forgetting, in a run started with `--init`: a loss of `weight` × KL(the starting policy ‖ the policy)."""

    kind: Literal["kickstarting", "cloning"] = "kickstarting"
    """Kickstarting takes it on the new rollouts, with a weight that falls to 0 over the run. Cloning takes it on stored
    states of the old task, so it also protects what the new task never visits."""
    weight: NonNegative = 0.1
    critic_warmup: Annotated[int, Field(ge=0)] = 20
    """Iterations in which only the critic learns. A new critic's advantages are noise."""


@configclass
class DistillationCfg(Cfg):
    """DAgger: the student drives, and a teacher's mean action labels every state that it visits."""

    teacher_of_kind: dict[str, Annotated[int, Field(ge=0)]] = {}
    """For each terrain kind, the number of its teacher in the run's `teachers/`. `--teacher` fills it."""
    latent_weight: NonNegative = 0.0
    """On ‖l − l_teacher‖². A network's latent l is its encoder's code if it has one, and else its last hidden layer."""
    learning_rate: Positive = 1e-3
    """It falls to a tenth over the second half of the run."""
    noise_std: Positive = 0.15
    """Of the student's actions in its rollouts, and where fine-tuning starts."""


@configclass
class AnnealingCfg(Cfg):
    """Smaller updates and less exploration late in training, which turns most crossings into nearly all."""

    steps: NonNegativeRange = MISSING
    """Between these totals of environment steps, `desired_kl` and `entropy_coef` fall in a line."""
    final_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of both that remains."""

    def share(self, steps: Tensor) -> Tensor:
        start, end = self.steps
        return 1 - (1 - self.final_share) * ((steps - start) / max(end - start, 1)).clamp(0, 1)


@configclass
class RslRlPpoAlgorithmCfg(Cfg):
    num_learning_epochs: Count = 5
    num_mini_batches: Count = 4
    clip_param: Positive = 0.2
    gamma: Fraction = 0.99
    lam: Fraction = 0.95
    value_loss_coef: NonNegative = 1.0
    use_clipped_value_loss: bool = True
    entropy_coef: NonNegative = 0.01
    max_grad_norm: Positive = 1.0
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


@configclass
class CourseEvaluationCfg(Cfg):
    """Running a course during training, to find the best checkpoint."""

    course: str = "stairs"
    interval: Count = 250
    """Iterations between evaluations."""
    rises: list[NonNegative] = []
    levels: list[int] = []
    """Rises for the stair course, or levels for a course of terrain kinds. Left empty, the course's own are run."""
    trials: Count = 40
    protocol: Literal["standard", "strict"] = "strict"


@configclass
class RslRlOnPolicyRunnerCfg(Cfg):
    experiment_name: FolderName = "default"
    run_name: FolderName = ""
    num_steps_per_env: Annotated[int, Field(gt=0, le=10_000)] = 24
    max_iterations: Count = 1500
    save_interval: Count = 100
    logger: Literal["tensorboard", "wandb"] = "tensorboard"
    wandb_project: str = "shappy-lab"
    obs_groups: dict[Literal["actor", "critic"], list[str]] = {"actor": ["policy"], "critic": ["critic"]}
    init_noise_std: Positive = 1.0
    actor: RslRlModelCfg = RslRlModelCfg()
    critic: RslRlModelCfg = RslRlModelCfg()
    algorithm: RslRlPpoAlgorithmCfg = RslRlPpoAlgorithmCfg()
    distillation: DistillationCfg | None = None
    """If set, the actor learns from teachers and not from reward, with the epochs and parts of `algorithm`."""
    evaluation: CourseEvaluationCfg | None = None

    def check(self) -> None:
        if not (self.obs_groups.get("actor") and self.obs_groups.get("critic")):
            raise ConfigError("obs_groups needs at least one group each for 'actor' and 'critic'")
        if self.algorithm.symmetry is not None and (self.actor.rnn_type or self.critic.rnn_type):
            raise ConfigError("symmetry cannot reflect a recurrent state; set agent.algorithm.symmetry=None")
        if self.critic.encoder is not None or self.critic.experts is not None:
            raise ConfigError("only the actor takes an encoder or experts")
        if self.distillation is not None and self.algorithm.anchor is not None:
            raise ConfigError("a student follows its teacher and not an anchor; set agent.algorithm.anchor=None")

    def to_rsl_rl(self) -> dict[str, Any]:
        """The config for rsl_rl's own `OnPolicyRunner` and PPO, which have none of the optional parts."""
        ours = ("annealing", "value_heads", "estimator", "symmetry", "anchor", "learning_rate_", "encoder_")
        algorithm = {key: value for key, value in vars(self.algorithm).items() if not key.startswith(ours)}
        noise = {"class_name": "GaussianDistribution", "init_std": self.init_noise_std, "std_type": "log"}
        return {
            "num_steps_per_env": self.num_steps_per_env,
            "save_interval": self.save_interval,
            "obs_groups": {key: list(groups) for key, groups in self.obs_groups.items()},
            "actor": self.actor.to_rsl_rl() | {"distribution_cfg": noise},
            "critic": self.critic.to_rsl_rl(),
            "algorithm": algorithm
            | {"class_name": "PPO", "use_mixed_precision": bool(algorithm["use_mixed_precision"])},
        }
