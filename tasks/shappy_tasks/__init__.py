"""The built-in tasks. Importing this package registers them, with gymnasium too."""

from shappy_tasks.pie import A1ParkourCfg, PiePpoCfg
from shappy_tasks.quadruped import A1RoughCfg, QuadrupedPpoCfg, RoughQuadrupedCfg
from shappy_tasks.shappy.agents import FlatPpoCfg, PrivilegedPpoCfg, StairsPpoCfg
from shappy_tasks.shappy.house import HouseStairsCfg
from shappy_tasks.shappy.parkour import BlindParkourCfg, DepthParkourCfg, PieParkourCfg, PrivilegedParkourCfg
from shappy_tasks.shappy.students import DepthStairsCfg, ScanStairsCfg, StudentCfg, StudentStairsCfg
from shappy_tasks.shappy.tasks import BlindStairsCfg, FlatCfg, PrivilegedStairsCfg
from shappy_tasks.shappy.variants import CatStairsCfg, GoalStairsCfg, RoughCfg

__all__ = [
    "A1ParkourCfg",
    "A1RoughCfg",
    "BlindParkourCfg",
    "BlindStairsCfg",
    "CatStairsCfg",
    "DepthParkourCfg",
    "DepthStairsCfg",
    "FlatCfg",
    "FlatPpoCfg",
    "GoalStairsCfg",
    "HouseStairsCfg",
    "PieParkourCfg",
    "PiePpoCfg",
    "PrivilegedParkourCfg",
    "PrivilegedPpoCfg",
    "PrivilegedStairsCfg",
    "QuadrupedPpoCfg",
    "RoughCfg",
    "RoughQuadrupedCfg",
    "ScanStairsCfg",
    "StairsPpoCfg",
    "StudentCfg",
    "StudentStairsCfg",
]
