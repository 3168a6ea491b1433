"""Describing an agent: its networks, its algorithm, its budget and its course."""

from typing import Annotated, Any, Literal

from pydantic import Field

from shappy_lab.config import Cfg, Count, Fraction, NonNegative, Positive, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.rl.algorithms.cfg import AlgorithmCfg, DistillationCfg, RslRlPpoAlgorithmCfg
from shappy_lab.rl.networks.cfg import RslRlModelCfg

FolderName = Annotated[str, Field(pattern=r"^[^/\\]*$")]
MAX_TRIALS = 100_000
STOCK_PPO_FIELDS = (
    *("num_learning_epochs", "num_mini_batches", "clip_param", "gamma", "lam", "value_loss_coef"),
    *("use_clipped_value_loss", "entropy_coef", "max_grad_norm", "learning_rate", "schedule", "desired_kl"),
    "use_mixed_precision",
)
"""The fields of `RslRlPpoAlgorithmCfg` that rsl_rl's own PPO has too."""


@configclass
class CourseEvaluationCfg(Cfg):
    """Running a course during training, to find the best checkpoint."""

    course: str = "stairs"
    interval: Count = 250
    """Iterations between evaluations."""
    rises: list[NonNegative] = []
    levels: list[int] = []
    """Rises for the stair course, or levels for a course of terrain kinds. Left empty, the course's own are run."""
    trials: Annotated[int, Field(gt=0, le=MAX_TRIALS)] = 40
    protocol: Literal["standard", "strict", "hardware"] = "strict"


@configclass
class RslRlOnPolicyRunnerCfg(Cfg):
    experiment_name: FolderName = "default"
    run_name: FolderName = ""
    num_steps_per_env: Annotated[int, Field(gt=0, le=10_000)] = 24
    max_iterations: Count = 1500
    schedules_from: Fraction | None = None
    """In a new run, how far along the schedules start. `None` is 0, or where an `--init` run of the same task stood."""
    save_interval: Count = 100
    logger: Literal["tensorboard", "wandb"] = "tensorboard"
    wandb_project: str = "shappy-lab"
    obs_groups: dict[Literal["actor", "critic"], list[str]] = {"actor": ["policy"], "critic": ["critic"]}
    init_noise_std: Positive = 1.0
    actor: RslRlModelCfg = RslRlModelCfg()
    critic: RslRlModelCfg = RslRlModelCfg()
    algorithm: RslRlPpoAlgorithmCfg = RslRlPpoAlgorithmCfg()
    """PPO, or any other `AlgorithmCfg`."""
    distillation: DistillationCfg | None = None
    """If set, the actor learns from teachers and not from reward, with the epochs and parts of `algorithm`."""
    evaluation: CourseEvaluationCfg | None = None

    def learner(self) -> AlgorithmCfg:
        """The algorithm that trains the actor."""
        return self.distillation or self.algorithm

    def part(self, name: str) -> Any:
        """The config of an optional part of the algorithm, such as `anchor`, or `None`."""
        return getattr(self.algorithm, name, None)

    def has_tied_weights(self) -> bool:
        symmetry = self.part("symmetry")
        policy = self.actor.replace(encoder=None) if self.part("hold_code") else self.actor
        return symmetry is not None and symmetry.tie_weights and policy.is_pairable()

    def check(self) -> None:
        if not (self.obs_groups.get("actor") and self.obs_groups.get("critic")):
            raise ConfigError("obs_groups needs at least one group each for 'actor' and 'critic'")
        if self.part("symmetry") is not None and (self.actor.rnn_type or self.critic.rnn_type):
            raise ConfigError("symmetry cannot reflect a recurrent state; set agent.algorithm.symmetry=None")
        if self.critic.encoder is not None or self.critic.experts is not None:
            raise ConfigError("only the actor takes an encoder or experts")
        symmetry = self.part("symmetry") if self.part("hold_code") else None
        if symmetry is not None and (symmetry.use_data_augmentation or not self.has_tied_weights()):
            raise ConfigError("with algorithm.hold_code, symmetry needs tied weights and no data augmentation")
        if self.distillation is not None and self.part("anchor") is not None:
            raise ConfigError("a student follows its teacher and not an anchor; set agent.algorithm.anchor=None")

    def model_to_rsl_rl(self, role: str) -> dict[str, Any]:
        """The arguments of rsl_rl's model for the `actor` or the `critic`."""
        if role == "critic":
            return self.critic.to_rsl_rl()
        noise = {"class_name": "GaussianDistribution", "init_std": self.init_noise_std, "std_type": "log"}
        return self.actor.to_rsl_rl() | {"distribution_cfg": noise}

    def to_rsl_rl(self) -> dict[str, Any]:
        """The config for rsl_rl's own `OnPolicyRunner` and PPO, which have none of the optional parts."""
        algorithm = {name: getattr(self.algorithm, name) for name in STOCK_PPO_FIELDS}
        return {
            "num_steps_per_env": self.num_steps_per_env,
            "save_interval": self.save_interval,
            "obs_groups": {key: list(groups) for key, groups in self.obs_groups.items()},
            "actor": self.model_to_rsl_rl("actor"),
            "critic": self.model_to_rsl_rl("critic"),
            "algorithm": algorithm
            | {"class_name": "PPO", "use_mixed_precision": bool(algorithm["use_mixed_precision"])},
        }
