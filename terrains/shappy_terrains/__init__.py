"""Tile generators, the fields made of them, and the courses that policies are judged on."""

from shappy_lab.scene import FlatTerrainCfg
from shappy_terrains import courses, operator_courses
from shappy_terrains.custom import FunctionTerrainCfg, HeightArrayCfg, MeshTerrainCfg, SampledTerrainCfg
from shappy_terrains.fields import isaac_lab_mix, legged_gym_grid, parkour_tracks
from shappy_terrains.squares import (
    DiscreteBoxesCfg,
    GapCfg,
    PitCfg,
    RandomGridCfg,
    RoughCfg,
    SlopeCfg,
    SquareTerrainCfg,
    SteppingStonesCfg,
)
from shappy_terrains.stairs import InvertedPyramidStairsCfg, PyramidStairsCfg, StairFlightCfg
from shappy_terrains.tracks import GapTrackCfg, HighStepTrackCfg, HurdleTrackCfg, ParkourTrackCfg

__all__ = [
    "DiscreteBoxesCfg",
    "FlatTerrainCfg",
    "FunctionTerrainCfg",
    "GapCfg",
    "GapTrackCfg",
    "HeightArrayCfg",
    "HighStepTrackCfg",
    "HurdleTrackCfg",
    "InvertedPyramidStairsCfg",
    "MeshTerrainCfg",
    "ParkourTrackCfg",
    "PitCfg",
    "PyramidStairsCfg",
    "RandomGridCfg",
    "RoughCfg",
    "SampledTerrainCfg",
    "SlopeCfg",
    "SquareTerrainCfg",
    "StairFlightCfg",
    "SteppingStonesCfg",
    "courses",
    "isaac_lab_mix",
    "legged_gym_grid",
    "operator_courses",
    "parkour_tracks",
]
