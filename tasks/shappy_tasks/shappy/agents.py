"""How Shappy learns."""

from shappy_lab.config import configclass
from shappy_lab.rl import (
    AnnealingCfg,
    CourseEvaluationCfg,
    EstimatorHeadCfg,
    RslRlModelCfg,
    RslRlOnPolicyRunnerCfg,
    RslRlPpoAlgorithmCfg,
    SymmetryCfg,
)


@configclass
class StairsPpoCfg(RslRlOnPolicyRunnerCfg):
    experiment_name = "shappy_stairs_blind"
    max_iterations = 7800
    num_steps_per_env = 12
    save_interval = 400
    obs_groups = {"actor": ["policy"], "critic": ["critic", "estimates"]}
    init_noise_std = 0.4
    actor = RslRlModelCfg(hidden_dims=[256, 128, 128], output_gain=0.02)
    critic = RslRlModelCfg(hidden_dims=[256, 128, 64])
    algorithm = RslRlPpoAlgorithmCfg(
        num_learning_epochs=3,
        entropy_coef=0.0015,
        use_clipped_value_loss=False,
        num_mini_batches=3,
        gamma=0.99,
        clip_param=0.3,
        lam=0.92,
        desired_kl=0.035,
        annealing=AnnealingCfg(steps=("25%", "90%"), final_share=0.4, final_noise_std=0.06),
        learning_rate_bounds=(2e-5, 3e-3),
        learning_rate_steps=(1.3, 1.1),
        estimator=EstimatorHeadCfg(),
        symmetry=SymmetryCfg(mirror_loss_coeff=2.0, tie_weights=True),
    )
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(course="operator", interval=1300, trials=24)


@configclass
class LongRolloutPpoCfg(StairsPpoCfg):
    """For the tasks that have not been tuned with short rollouts and tied weights."""

    max_iterations = 4500
    num_steps_per_env = 24
    save_interval = 250
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(interval=500)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.num_learning_epochs = 4
        self.algorithm.num_mini_batches = 6
        self.algorithm.lam = 0.9
        self.algorithm.annealing = AnnealingCfg(steps=("60%", "92%"))
        self.algorithm.entropy_coef = 0.005
        self.algorithm.symmetry = SymmetryCfg(mirror_loss_coeff=2.0)


@configclass
class PrivilegedPpoCfg(StairsPpoCfg):
    experiment_name = "shappy_stairs_privileged"
    obs_groups = {"actor": ["policy", "critic", "estimates"], "critic": ["critic", "estimates"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.estimator = None


@configclass
class FlatPpoCfg(StairsPpoCfg):
    experiment_name = "shappy_flat"
    max_iterations = 3000
    evaluation = None
