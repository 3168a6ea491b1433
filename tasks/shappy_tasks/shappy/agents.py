"""How Shappy learns."""

from shappy_lab.config import configclass, per_device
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
    max_iterations = per_device(cpu=4500, cuda=2200)
    save_interval = 250
    obs_groups = {"actor": ["policy"], "critic": ["critic", "estimates"]}
    init_noise_std = 0.4
    actor = RslRlModelCfg(hidden_dims=per_device(cpu=[256, 128, 128], cuda=[512, 256, 128]), output_gain=0.02)
    critic = RslRlModelCfg(hidden_dims=per_device(cpu=[256, 128, 64], cuda=[512, 256, 128]))
    algorithm = RslRlPpoAlgorithmCfg(
        num_learning_epochs=4,
        entropy_coef=0.005,
        use_clipped_value_loss=False,
        num_mini_batches=per_device(cpu=6, cuda=4),
        clip_param=per_device(cpu=0.3, cuda=0.2),
        lam=per_device(cpu=0.9, cuda=0.95),
        desired_kl=per_device(cpu=0.035, cuda=0.015),
        annealing=AnnealingCfg(steps=per_device(cpu=(21e6, 33e6), cuda=(210e6, 330e6))),
        learning_rate_bounds=(2e-5, 3e-3),
        learning_rate_steps=(1.3, 1.1),
        estimator=EstimatorHeadCfg(),
        symmetry=SymmetryCfg(mirror_loss_coeff=2.0),
    )
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(interval=500)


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
    max_iterations = per_device(cpu=1500, cuda=500)
    evaluation = None
