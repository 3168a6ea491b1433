"""Terrain as a table of tiles: rows of difficulty by columns of kinds."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field

from shappy_lab.config import Cfg, EntryCfg, NonNegative, Positive, configclass, entries
from shappy_lab.errors import ConfigError

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Box:
    center: Vector
    half_size: Vector
    quat: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)

    @staticmethod
    def spanning(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float]) -> "Box":
        """The upright box between these bounds."""
        center, half = np.mean([x, y, z], axis=1).tolist(), (np.ptp([x, y, z], axis=1) / 2).tolist()
        return Box(tuple(center), tuple(half))


@dataclass(frozen=True)
class Tile:
    """One world's ground. The robot spawns on the surface at x = y = 0, facing along x."""

    boxes: list[Box] = field(default_factory=list)
    floor: float = 0.0
    """Height of the endless plane under the boxes."""
    start: float = 0.0
    """How far out the first obstacle begins."""
    finish: float = math.inf
    """The tile is crossed once every foot is this far out: along x if it has a lane, and else along x or y."""
    lane_width: float = math.inf
    """A foot further than half of this from the x axis has left the lane."""
    rise: float = 0.0
    """Height of one step or obstacle, in m. Difficulty is logged as this."""
    tread: float = 0.0


@configclass
class SubTerrainCfg(EntryCfg):
    """A kind of tile. Subclass it and implement `build`."""

    proportion: NonNegative = 1.0
    """This kind's weight among the columns, and so among the environments."""

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        """Make one tile, for a difficulty from 0 to 1."""
        raise ConfigError(f"{type(self).__name__} does not implement build(difficulty, rng)")


@configclass
class FlatTerrainCfg(SubTerrainCfg):
    """Endless level ground, with no finish."""

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        return Tile()


@configclass
class TerrainGeneratorCfg(Cfg):
    """The field. Row i has difficulty i / (num_rows − 1), and each column is a random variant of one kind."""

    sub_terrains: dict[str, SubTerrainCfg | None] = {"flat": FlatTerrainCfg()}
    num_rows: Annotated[int, Field(gt=0, le=1000)] = 1
    num_cols: Annotated[int, Field(gt=0, le=1000)] = 1
    max_init_terrain_level: Annotated[int, Field(ge=0)] | None = None
    """Robots start in rows up to this one. `None` uses all rows."""
    seed: int | None = None
    """`None` takes the environment's seed."""
    friction: Positive = 1.0
    """The ground's friction and softness decide each contact with it, whatever the robot's geoms say."""
    solref: tuple[Positive, Positive] = (0.02, 1.0)
    solimp: tuple[Positive, Positive, Positive] = (0.9, 0.95, 0.001)

    def kinds(self) -> dict[str, SubTerrainCfg]:
        found = entries(self.sub_terrains, SubTerrainCfg, "sub_terrains")
        return {name: kind for name, kind in found.items() if kind.proportion > 0}

    def check(self) -> None:
        if not self.kinds():
            raise ConfigError("sub_terrains needs a kind with a proportion above 0")
        if self.num_cols < len(self.kinds()):
            raise ConfigError(f"num_cols is {self.num_cols}, too few for {len(self.kinds())} kinds of sub_terrains")

    def column_kinds(self) -> list[int]:
        """Each column's kind. Every kind gets a column, and the rest go to those furthest below their share."""
        shares = np.array([kind.proportion for kind in self.kinds().values()])
        counts = np.ones(len(shares), dtype=int)
        for _ in range(self.num_cols - len(shares)):
            counts[np.argmax(shares / shares.sum() * self.num_cols - counts)] += 1
        return np.repeat(np.arange(len(shares)), counts).tolist()

    def generate(self, seed: int) -> list[Tile]:
        """All tiles, row by row."""
        rng = np.random.default_rng(seed if self.seed is None else self.seed)
        kinds, columns = list(self.kinds().values()), self.column_kinds()
        return [
            kinds[kind].build(level, rng) for level in np.linspace(0, 1, self.num_rows).tolist() for kind in columns
        ]
