"""A user's own tile, from a function, a height map or a mesh. Each is sampled on a grid and rebuilt from boxes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np

from shappy_lab.config import MISSING, NonNegative, Positive, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.files import read_json
from shappy_lab.scene import SubTerrainCfg, Tile
from shappy_terrains.height_maps import MAX_CELLS, lowest_firm_ground, read_heights, require_grid, require_metres
from shappy_terrains.meshes import mesh_ground
from shappy_terrains.shapes import Feature, Heights, Length, at, grid_boxes, limited_slope, moved
from shappy_terrains.storeys import spans_at, standing_levels, walk

_MAX_RELIEF = 20.0


@configclass
class SampledTerrainCfg(SubTerrainCfg):
    """The robot spawns at the grid's centre, and has crossed four fifths of the way to its nearest edge."""

    cell_size: Feature = 0.1
    """Spacing of the samples. Risers stay vertical and land on this grid."""
    slope_threshold: NonNegative = 0.75
    """Ground steeper than this, as rise over run, becomes steps."""
    lane_width: Length | None = None
    """If set, the tile is crossed only along x, inside a lane."""
    hole_depth: Positive = 0.5
    """Ground that lies this far below all that the robot can walk down to is a hole."""

    def sample(self, difficulty: float, rng: np.random.Generator) -> Heights:
        """Heights of the cells, indexed [x, y]."""
        raise NotImplementedError

    def centres(self, size: Any) -> list[Heights]:
        """The x and y of each cell of a grid of that length and width."""
        counts = np.maximum(np.round(np.divide(size, self.cell_size)), 2).astype(int)
        if counts.prod() > MAX_CELLS:
            raise ConfigError(
                f"cell_size {self.cell_size} makes {counts.prod()} cells of {size} m; lengths are in metres"
            )
        return list(np.meshgrid(*[(np.arange(n) - (n - 1) / 2) * self.cell_size for n in counts], indexing="ij"))

    def ground(self, heights: Heights, starts: list[tuple[int, int]]) -> Tile:
        """The grid, centred. What is a hole is judged from the cells `starts`."""
        require_grid(heights)
        if np.ptp(heights) > _MAX_RELIEF:
            raise ConfigError(f"heights span {np.ptp(heights):g}, and lengths are in metres")
        boxes = grid_boxes(heights, self.cell_size, limited_slope(heights, self.cell_size, self.slope_threshold))
        firm = lowest_firm_ground(heights, starts, self.hole_depth)
        hole_below = firm - self.hole_depth if heights.min() <= firm - self.hole_depth else -np.inf
        on_ground = np.maximum(heights, firm)
        rise = max(float(np.abs(np.diff(on_ground, axis=axis)).max()) for axis in (0, 1))
        return Tile(boxes, float(heights.min()), rise=rise, hole_below=hole_below + 1e-6, lowest_ground=firm)

    def with_finish(self, tile: Tile, size: Any) -> Tile:
        """Feet must get past the finish while they are still on the grid."""
        finish = 0.8 * float(size[0] if self.lane_width else min(size)) / 2
        return replace(tile, finish=finish, lane_width=self.lane_width or np.inf)

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        heights = np.asarray(self.sample(difficulty, rng), dtype=float)
        require_grid(heights)
        tile = self.ground(heights, [(heights.shape[0] // 2, heights.shape[1] // 2)])
        return self.with_finish(tile, self.cell_size * np.array(heights.shape))


@configclass
class FunctionTerrainCfg(SampledTerrainCfg):
    func: Callable[..., Any] = MISSING
    """`func(x, y, difficulty, rng)` gives the heights at arrays of coordinates, in m."""
    size: tuple[Length, Length] = (8.0, 8.0)

    def sample(self, difficulty: float, rng: np.random.Generator) -> Heights:
        x, y = self.centres(self.size)
        return self.func(x, y, difficulty, rng) + np.zeros_like(x)


@configclass
class HeightArrayCfg(SampledTerrainCfg):
    heights: Any = MISSING
    """Cell heights indexed [x, y]: an array, nested lists, or the path of a `.npy`, CSV or grey PNG file."""
    unit: Positive | None = None
    """Metres in one unit, or in one grey level. `None` is metres, and refuses heights that cannot be."""
    height_scale_range: tuple[NonNegative, NonNegative] = (1.0, 1.0)
    """Multiplies the heights, at the lowest and at the highest difficulty."""

    def files(self) -> dict[str, list[Path]]:
        """For a run to keep."""
        return {"heights": [Path(self.heights)]} if isinstance(self.heights, str | Path) else {}

    def from_format_1(self) -> None:
        self.unit = 1.0

    def in_metres(self) -> Heights:
        try:
            is_file = isinstance(self.heights, str | Path)
            heights = read_heights(Path(self.heights), self.unit) if is_file else np.asarray(self.heights, dtype=float)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"cannot read heights as an array of numbers: {error}") from None
        require_grid(heights)
        if self.unit is None:
            require_metres(heights * max(self.height_scale_range))
        return heights * (self.unit or 1.0)

    def sample(self, difficulty: float, rng: np.random.Generator) -> Heights:
        return self.in_metres() * at(difficulty, self.height_scale_range)


@configclass
class MeshTerrainCfg(SampledTerrainCfg):
    """A mesh with its overhangs, ceilings and holes. Its own square edges are kept exactly."""

    file: str | Path = MISSING
    """Any format that trimesh reads, such as STL, OBJ, PLY or GLB."""
    unit: Positive | None = None
    """Metres in one unit of the file. `None` is metres, and refuses a mesh that would be over 30 m across."""
    up_axis: Literal["z", "y"] | None = None
    """`None` is y for glTF and z for other formats, and refuses a mesh that looks otherwise."""
    spawn: tuple[float, float] | None = None
    """Where the robot starts, in m from the mesh's origin. `None` is the middle."""
    headroom: Positive = 0.5
    """It starts on the lowest surface there that has this much room above it."""
    height_scale_range: tuple[NonNegative, NonNegative] = (1.0, 1.0)
    """Multiplies the heights, at the lowest and at the highest difficulty."""

    def files(self) -> dict[str, list[Path]]:
        """For a run to keep. A glTF file may have its geometry in others."""
        path = Path(self.file)
        buffers = read_json(path).get("buffers", []) if path.suffix.lower() == ".gltf" else []
        names = [unquote(item["uri"]) for item in buffers if not item.get("uri", "data:").startswith("data:")]
        return {"file": [path, *(path.parent / name for name in names)]}

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        scale = max(at(difficulty, self.height_scale_range), 1e-3)
        tile, (low, high) = mesh_ground(
            Path(self.file), self.unit, self.up_axis, self.cell_size, self.slope_threshold, scale
        )
        spawn = (low + high) / 2 if self.spawn is None else np.array(self.spawn)
        tile = replace(tile, boxes=moved(tile.boxes, (-spawn[0], -spawn[1])))
        room = np.minimum(spawn - low, high - spawn)
        if self.lane_width:
            room[0] = high[0] - spawn[0]
        tile = self.with_finish(tile, 2 * room)
        ahead = spans_at(tile, np.linspace((0.0, 0.0), (max(tile.finish, 0.0), 0.0), 200))
        levels = standing_levels(tile, ahead[0], self.headroom)
        if not levels or tile.finish <= 0:
            raise ConfigError(f"{self.file} has no ground at and around ({spawn[0]:g}, {spawn[1]:g}); set spawn")
        rise = float(np.abs(np.diff(walk(tile, ahead, levels[0], self.headroom))).max())
        return replace(tile, spawn_level=levels[0], rise=rise)
