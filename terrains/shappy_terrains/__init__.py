"""Tile generators, the fields made of them, and the courses that policies are judged on."""

from shappy_lab.scene import FlatTerrainCfg
from shappy_terrains.courses import JoystickCourse, StairCourse
from shappy_terrains.stairs import InvertedPyramidStairsCfg, PyramidStairsCfg, StairFlightCfg

__all__ = [
    "FlatTerrainCfg",
    "InvertedPyramidStairsCfg",
    "JoystickCourse",
    "PyramidStairsCfg",
    "StairCourse",
    "StairFlightCfg",
]
