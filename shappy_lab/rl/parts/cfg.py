"""Describing the optional parts of an on-policy learner."""

from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from shappy_lab.config import MISSING, Cfg, NonNegative, Positive, configclass
from shappy_lab.managers.clock import Duration, TrainingClock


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
    tie_weights: bool = False
    """Make the actor and the critic symmetric by construction, in place of the loss. That takes an MLP of even widths,
    alone or behind a held code; other actors keep the loss. A critic with a term that has no mirror rule stays free."""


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
class AnnealingCfg(Cfg):
    """Smaller updates and less exploration late in training, which turns most crossings into nearly all."""

    steps: tuple[Duration, Duration] = MISSING
    """Between these two times, such as ("50%", "80%") of the budget, `desired_kl` and `entropy_coef` fall in a line."""
    final_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of both that remains."""
    final_noise_std: Positive | None = None
    """If set, a cap on the exploration noise falls from `init_noise_std` to this meanwhile, by equal factors.

    A policy that is trained with much noise to the end comes to rely on it, and stays put where none shakes it loose.
    A run that goes on from fully annealed weights gets half of `init_noise_std` back, as far as the cap allows.
    """

    def share(self, clock: TrainingClock) -> Tensor:
        return 1 - (1 - self.final_share) * clock.between(*self.steps)
