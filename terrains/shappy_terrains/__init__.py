"""Tile generators, the fields made of them, and the courses that policies are judged on."""

from shappy_lab.scene import FlatTerrainCfg
from shappy_terrains import courses, operator_courses, routes
from shappy_terrains.custom import FunctionTerrainCfg, HeightArrayCfg, MeshTerrainCfg, SampledTerrainCfg
from shappy_terrains.fields import ROUGH_TERRAINS_CFG, isaac_lab_mix, legged_gym_grid, mixed_tracks, parkour_tracks
from shappy_terrains.squares import (
    DiscreteBoxesCfg,
    GapCfg,
    PitCfg,
    RandomGridCfg,
    RandomUniformCfg,
    RoughCfg,
    SlopeCfg,
    SquareTerrainCfg,
    SteppingStonesCfg,
)
from shappy_terrains.stairs import InvertedPyramidStairsCfg, PyramidStairsCfg, StairFlightCfg
from shappy_terrains.tracks import (
    PUPPER_TRACK,
    GapTrackCfg,
    HighStepTrackCfg,
    HurdleTrackCfg,
    ParkourTrackCfg,
    RubbleCfg,
)

__all__ = [
    "PUPPER_TRACK",
    "ROUGH_TERRAINS_CFG",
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
    "RandomUniformCfg",
    "RoughCfg",
    "RubbleCfg",
    "SampledTerrainCfg",
    "SlopeCfg",
    "SquareTerrainCfg",
    "StairFlightCfg",
    "SteppingStonesCfg",
    "courses",
    "isaac_lab_mix",
    "legged_gym_grid",
    "mixed_tracks",
    "operator_courses",
    "parkour_tracks",
    "routes",
]
