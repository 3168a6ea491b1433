"""The built-in tasks. Importing this package registers them, with gymnasium too."""

from shappy_tasks.quadruped import A1RoughCfg, QuadrupedPpoCfg, RoughQuadrupedCfg
from shappy_tasks.shappy.agents import FlatPpoCfg, PrivilegedPpoCfg, StairsPpoCfg
from shappy_tasks.shappy.tasks import BlindStairsCfg, FlatCfg, PrivilegedStairsCfg
from shappy_tasks.shappy.variants import CatStairsCfg, GoalStairsCfg, RoughCfg

__all__ = [
    "A1RoughCfg",
    "BlindStairsCfg",
    "CatStairsCfg",
    "FlatCfg",
    "FlatPpoCfg",
    "GoalStairsCfg",
    "PrivilegedPpoCfg",
    "PrivilegedStairsCfg",
    "QuadrupedPpoCfg",
    "RoughCfg",
    "RoughQuadrupedCfg",
    "StairsPpoCfg",
]
