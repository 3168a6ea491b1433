"""Describing a task."""

from typing import Annotated, Any

from pydantic import Field

from shappy_lab.config import Cfg, Positive, configclass
from shappy_lab.scene import InteractiveSceneCfg
from shappy_lab.sim import SimulationCfg


@configclass
class ManagerBasedRLEnvCfg(Cfg):
    """A task. Each of the fields from `actions` to `curriculum` is a config class, or a dict, of terms."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Seeds the terrain and torch's global generator, which every other draw uses."""
    sim: SimulationCfg = SimulationCfg()
    decimation: Annotated[int, Field(gt=0, le=1000)] = 5
    """Physics steps in a control step."""
    episode_length_s: Positive = 20.0
    action_limit: Positive = 100.0
    """Actions are clipped to ± this before anything else sees them."""
    compute_final_obs: bool = False
    """Also return, as `extras["final_obs"]`, what each environment would have observed had it not been reset."""
    scene: InteractiveSceneCfg = InteractiveSceneCfg()

    actions: Any = None
    observations: Any = None
    commands: Any = None
    rewards: Any = None
    terminations: Any = None
    events: Any = None
    curriculum: Any = None
