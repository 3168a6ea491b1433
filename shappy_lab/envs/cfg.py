"""Describing a task."""

from typing import Annotated, Any

from pydantic import Field

from shappy_lab.config import Cfg, Count, Positive, configclass
from shappy_lab.scene import InteractiveSceneCfg
from shappy_lab.sim import SimulationCfg


@configclass
class ManagerBasedRLEnvCfg(Cfg):
    """A task. Each of the fields from `actions` to `curriculum` is a config class, or a dict, of terms."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Seeds the terrain and the environment's own random state. In training it also seeds the learner."""
    sim: SimulationCfg = SimulationCfg()
    decimation: Annotated[int, Field(gt=0, le=1000)] = 5
    """Physics steps in a control step."""
    episode_length_s: Annotated[float, Field(gt=0, le=1e9)] = 20.0
    is_finite_horizon: bool = False
    """The time limit is part of the problem, so the learner counts no reward beyond a time-out."""
    only_positive_rewards: bool = False
    """Floor each step's reward at 0, as legged_gym does. Under the floor all behaviours tie, so its share is logged."""
    action_limit: Positive = 100.0
    """Actions are clipped to ± this before anything else sees them."""
    compute_final_obs: bool = False
    """Also return, as `extras["final_obs"]`, what each environment would have observed had it not been reset."""
    budget_steps: Count = 72_000
    """The budget in control steps, for schedules under another trainer. `train` uses its own budget instead."""
    scene: InteractiveSceneCfg = InteractiveSceneCfg()

    actions: Any = None
    observations: Any = None
    commands: Any = None
    rewards: Any = None
    terminations: Any = None
    constraints: Any = None
    events: Any = None
    curriculum: Any = None
