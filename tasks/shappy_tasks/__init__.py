"""The built-in tasks. Importing this package registers them, with gymnasium too."""

from shappy_tasks.a1_parkour import A1PieParkourCfg, A1PrivilegedParkourCfg
from shappy_tasks.any_robot.task import AnyQuadrupedCfg, AnyQuadrupedPpoCfg
from shappy_tasks.go2 import Go2PpoCfg, Go2StairsCfg
from shappy_tasks.pie import A1ParkourCfg, PiePpoCfg
from shappy_tasks.quadruped import A1RoughCfg, QuadrupedPpoCfg, RoughQuadrupedCfg
from shappy_tasks.shappy.agents import FlatPpoCfg, PrivilegedPpoCfg, StairsPpoCfg
from shappy_tasks.shappy.fisheye import FisheyeStairsCfg
from shappy_tasks.shappy.house import HouseStairsCfg
from shappy_tasks.shappy.parkour import (
    BlindParkourCfg,
    DepthParkourCfg,
    PieParkourCfg,
    PrivilegedParkourCfg,
    SelectorParkourCfg,
    SoloParkourCfg,
)
from shappy_tasks.shappy.students import DepthStairsCfg, ScanStairsCfg, StudentCfg, StudentStairsCfg
from shappy_tasks.shappy.tasks import BlindStairsCfg, FlatCfg, PrivilegedStairsCfg
from shappy_tasks.shappy.variants import CatStairsCfg, GoalStairsCfg, RoughCfg

__all__ = [
    "A1ParkourCfg",
    "A1PieParkourCfg",
    "A1PrivilegedParkourCfg",
    "A1RoughCfg",
    "AnyQuadrupedCfg",
    "AnyQuadrupedPpoCfg",
    "BlindParkourCfg",
    "BlindStairsCfg",
    "CatStairsCfg",
    "DepthParkourCfg",
    "DepthStairsCfg",
    "FisheyeStairsCfg",
    "FlatCfg",
    "FlatPpoCfg",
    "Go2PpoCfg",
    "Go2StairsCfg",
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
    "SelectorParkourCfg",
    "SoloParkourCfg",
    "StairsPpoCfg",
    "StudentCfg",
    "StudentStairsCfg",
]
