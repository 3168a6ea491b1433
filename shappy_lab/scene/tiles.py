"""Terrain as a table of tiles: rows of difficulty by columns of kinds."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from shappy_lab.config import Cfg, EntryCfg, NonNegative, Positive, configclass, entries
from shappy_lab.errors import ConfigError, unknown_name

Vector = tuple[float, float, float]
_MOST_TILES = 100_000


class Box(NamedTuple):
    center: Vector
    half_size: Vector
    quat: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    ground: bool = False
    """It stands for the ground and not for an obstacle on it, so it stays solid while obstacles are penetrable."""

    @staticmethod
    def spanning(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float], ground: bool = False) -> "Box":
        """The upright box between these bounds."""
        center = ((x[0] + x[1]) / 2, (y[0] + y[1]) / 2, (z[0] + z[1]) / 2)
        return Box(center, (abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2, abs(z[1] - z[0]) / 2), ground=ground)


class Opening(NamedTuple):
    """A place where the lane is narrowed or roofed."""

    start: float
    end: float
    width: float
    height: float
    """Above the ground there. Both are infinite where nothing limits them."""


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
    hole_below: float = -math.inf
    """A surface below this height is a hole, not ground to stand on."""
    waypoints: list[tuple[float, float]] = field(default_factory=list)
    lowest_ground: float = 0.0
    """On a tile with holes: the height of the lowest surface that is none."""
    spawn_level: float | None = None
    """Set on a tile with ceilings or storeys: the height that the robot starts on. Scans ignore what is overhead."""
    route: list[Vector] = field(default_factory=list)
    """For a course whose lane turns: its corners from start to finish, each at the height of its ground."""
    openings: list[Opening] = field(default_factory=list)
    """In their order along x. On a tile that has any, scans ignore the boxes that lie wholly above the height 0."""

    def scaled(self, factor: float) -> "Tile":
        """The same tile with every length multiplied by `factor`."""
        if factor == 1:
            return self
        f = factor
        boxes = [Box((x * f, y * f, z * f), (a * f, b * f, c * f), *rest) for (x, y, z), (a, b, c), *rest in self.boxes]  # type: ignore[arg-type]
        lengths = {name: value * f for name, value in vars(self).items() if isinstance(value, int | float)}
        waypoints = [(x * f, y * f) for x, y in self.waypoints]
        route = [(x * f, y * f, z * f) for x, y, z in self.route]
        openings = [Opening(*(length * f for length in opening)) for opening in self.openings]
        return Tile(boxes, **lengths, waypoints=waypoints, route=route, openings=openings)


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
class GivenTileCfg(SubTerrainCfg):
    """Tiles that exist already, one for each row, for a course or a viewer. A config with them cannot be saved."""

    tiles: Any = None

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        return self.tiles[round(difficulty * (len(self.tiles) - 1))]


@configclass
class TerrainGeneratorCfg(Cfg):
    """The field. Difficulty rises with the row, and each column is a random variant of one kind."""

    sub_terrains: dict[str, SubTerrainCfg | None] = {"flat": FlatTerrainCfg()}
    only: list[str] = []
    """If any kinds are named, the others are left out, as for training a specialist."""
    num_rows: Annotated[int, Field(gt=0, le=1000)] = 1
    num_cols: Annotated[int, Field(gt=0, le=1000)] = 1
    difficulty: Literal["even", "floor", "jitter"] = "even"
    """Of row i of n: i / (n − 1) if `even`, i / n if `floor` (legged_gym), (i + U) / n if `jitter` (Isaac Lab)."""
    scale: Annotated[float, Field(ge=0.01, le=100)] = 1.0
    """Multiplies every length of every tile, to fit a field to a robot of another size."""
    max_init_terrain_level: Annotated[int, Field(ge=0)] | None = None
    """Robots start in rows up to this one. `None` uses all rows."""
    seed: int | None = None
    """`None` takes the environment's seed."""
    friction: Positive = 1.0
    """The ground's friction and softness decide each contact with it, whatever the robot's geoms say."""
    solref: tuple[Positive, Positive] = (0.02, 1.0)
    solimp: tuple[Positive, Positive, Positive] = (0.9, 0.95, 0.001)

    @property
    def terrain_generator(self) -> "TerrainGeneratorCfg":
        """Itself. Isaac Lab's configs reach the generator through an importer, which there is none of here."""
        return self

    def kinds(self) -> dict[str, SubTerrainCfg]:
        found = entries(self.sub_terrains, SubTerrainCfg, "sub_terrains")
        found = {name: kind for name, kind in found.items() if kind.proportion > 0}
        for name in self.only:
            if name not in found:
                raise ConfigError(f"only: {unknown_name('terrain kind', name, found)}")
        return {name: kind for name, kind in found.items() if name in self.only or not self.only}

    def check(self) -> None:
        if not self.kinds():
            raise ConfigError("sub_terrains needs a kind with a proportion above 0")
        if self.num_rows * self.num_cols > _MOST_TILES:
            raise ConfigError(
                f"num_rows × num_cols makes {self.num_rows * self.num_cols:,} tiles, over {_MOST_TILES:,}"
            )
        if self.num_cols < len(self.kinds()):
            raise ConfigError(f"num_cols is {self.num_cols}, too few for {len(self.kinds())} kinds of sub_terrains")

    def column_kinds(self) -> list[int]:
        """Each column's kind. Every kind gets a column, and the rest go to those furthest below their share."""
        shares = np.array([kind.proportion for kind in self.kinds().values()])
        counts = np.ones(len(shares), dtype=int)
        for _ in range(self.num_cols - len(shares)):
            counts[np.argmax(shares / shares.sum() * self.num_cols - counts)] += 1
        return np.repeat(np.arange(len(shares)), counts).tolist()

    def build_tile(self, kind: SubTerrainCfg, row: int, rng: np.random.Generator) -> Tile:
        jitter = rng.random() if self.difficulty == "jitter" else 0.0
        rows = max(self.num_rows - 1, 1) if self.difficulty == "even" else self.num_rows
        return kind.build((row + jitter) / rows, rng).scaled(self.scale)

    def generate(self, seed: int) -> list[Tile]:
        """All tiles, row by row. Within a kind, columns go from the narrowest tread to the widest."""
        rng = np.random.default_rng(seed if self.seed is None else self.seed)
        counts, tiles = np.bincount(self.column_kinds()), []
        for row in range(self.num_rows):
            for (name, kind), count in zip(self.kinds().items(), counts, strict=True):
                try:
                    tiles += sorted(
                        (self.build_tile(kind, row, rng) for _ in range(count)), key=lambda tile: tile.tread
                    )
                except ConfigError as error:
                    raise ConfigError(f"env.scene.terrain.sub_terrains.{name}: {error}") from None
        return tiles
