"""The robot and the terrain in each world."""

from shappy_lab.scene.actuators import ActuatorCfg, BatteryCfg
from shappy_lab.scene.articulation import Articulation
from shappy_lab.scene.articulation_cfg import ArticulationCfg
from shappy_lab.scene.entity_cfg import SceneEntityCfg
from shappy_lab.scene.interactive_scene import InteractiveScene, InteractiveSceneCfg
from shappy_lab.scene.terrain import Terrain
from shappy_lab.scene.tiles import Box, FlatTerrainCfg, Opening, SubTerrainCfg, TerrainGeneratorCfg, Tile

__all__ = [
    "ActuatorCfg",
    "Articulation",
    "ArticulationCfg",
    "BatteryCfg",
    "Box",
    "FlatTerrainCfg",
    "InteractiveScene",
    "InteractiveSceneCfg",
    "Opening",
    "SceneEntityCfg",
    "SubTerrainCfg",
    "Terrain",
    "TerrainGeneratorCfg",
    "Tile",
]
