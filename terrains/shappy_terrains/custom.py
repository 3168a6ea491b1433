"""A user's own tile, from a function, a height array or a mesh. Each is sampled on a grid and rebuilt from boxes."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np

from shappy_lab.config import MISSING, NonNegative, Positive, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.files import read_json
from shappy_lab.scene import SubTerrainCfg, Tile
from shappy_terrains.shapes import Feature, Heights, Length, at, grid_boxes, limited_slope

_MAX_CELLS, _MAX_RELIEF = 250_000, 20.0


@configclass
class SampledTerrainCfg(SubTerrainCfg):
    """The robot spawns at the grid's centre, and has crossed four fifths of the way to its nearest edge."""

    cell_size: Feature = 0.1
    """Spacing of the samples. Risers stay vertical and land on this grid."""
    slope_threshold: NonNegative = 0.75
    """Ground steeper than this, as rise over run, becomes steps."""
    lane_width: Length | None = None
    """If set, the tile is crossed only along x, inside a lane."""

    def sample(self, difficulty: float, rng: np.random.Generator) -> Heights:
        """Heights of the cells, indexed [x, y]."""
        raise NotImplementedError

    def centres(self, size: Any) -> list[Heights]:
        """The x and y of each cell of a grid of that length and width."""
        counts = np.maximum(np.round(np.divide(size, self.cell_size)), 2).astype(int)
        if counts.prod() > _MAX_CELLS:
            raise ConfigError(
                f"cell_size {self.cell_size} makes {counts.prod()} cells of {size} m; lengths are in metres"
            )
        return list(np.meshgrid(*[(np.arange(n) - (n - 1) / 2) * self.cell_size for n in counts], indexing="ij"))

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        heights = np.asarray(self.sample(difficulty, rng), dtype=float)
        if heights.ndim != 2 or min(heights.shape) < 2 or heights.size > _MAX_CELLS or not np.isfinite(heights).all():
            raise ConfigError(
                f"heights must be a finite grid of 2 × 2 to {_MAX_CELLS} cells, not of shape {heights.shape}"
            )
        if np.ptp(heights) > _MAX_RELIEF:
            raise ConfigError(f"heights span {np.ptp(heights):g}, and lengths are in metres")
        slope = limited_slope(heights, self.cell_size, self.slope_threshold)
        # Feet must get past the finish while they are still on the grid.
        finish = 0.8 * self.cell_size * (heights.shape[0] if self.lane_width else min(heights.shape)) / 2
        steps = [np.diff(heights, axis=axis) for axis in (0, 1)]
        rise = max(float(np.abs(step).max()) for step in steps)
        boxes = grid_boxes(heights, self.cell_size, slope)
        return Tile(boxes, heights.min(), finish=finish, lane_width=self.lane_width or np.inf, rise=rise)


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
    """Cell heights indexed [x, y]: an array, nested lists, or the path of a `.npy` file."""
    height_scale_range: tuple[NonNegative, NonNegative] = (1.0, 1.0)
    """Multiplies the heights, at the lowest and at the highest difficulty."""

    def files(self) -> dict[str, list[Path]]:
        """For a run to keep."""
        return {"heights": [Path(self.heights)]} if isinstance(self.heights, str | Path) else {}

    def sample(self, difficulty: float, rng: np.random.Generator) -> Heights:
        try:
            heights = np.load(self.heights) if isinstance(self.heights, str | Path) else self.heights
            return np.asarray(heights, dtype=float) * at(difficulty, self.height_scale_range)
        except (OSError, ValueError, EOFError) as error:
            raise ConfigError(f"cannot read heights as an array of numbers: {error}") from None


@functools.lru_cache(maxsize=8)
def _mesh_heights(path: Path, modified: int, unit: float, up_axis: str, cell_size: float) -> Heights:
    import trimesh

    try:
        mesh = trimesh.load_mesh(path)
    except Exception as error:
        raise ConfigError(f"cannot read the mesh file {path}: {error}") from None
    if not len(mesh.faces):
        raise ConfigError(f"the mesh file {path} has no triangles")
    mesh.vertices = unit * (mesh.vertices[:, [0, 2, 1]] * [1, -1, 1] if up_axis == "y" else mesh.vertices)
    if mesh.extents.max() > 100:
        raise ConfigError(f"the mesh file {path} is {mesh.extents.max():g} m across; set unit, such as 0.001 for mm")
    x, y = SampledTerrainCfg(cell_size=cell_size).centres(mesh.extents[:2])
    centre, (bottom, top) = mesh.bounds.mean(axis=0), mesh.bounds[:, 2]
    origins = np.stack([x.ravel() + centre[0], y.ravel() + centre[1], np.full(x.size, top + 1)], axis=1)
    points, rays, _ = mesh.ray.intersects_location(origins, np.tile([0.0, 0.0, -1.0], (x.size, 1)))
    heights = np.full(x.size, bottom)
    np.maximum.at(heights, rays, points.reshape(-1, 3)[:, 2])
    return heights.reshape(x.shape).round(6)


@configclass
class MeshTerrainCfg(SampledTerrainCfg):
    """The top surface of a mesh, centred on its bounds. Overhangs are filled in."""

    file: str | Path = MISSING
    """Any format that trimesh reads, such as STL, OBJ, PLY or GLB."""
    unit: Positive = 1.0
    """Metres in one unit of the file."""
    up_axis: Literal["z", "y"] = "z"
    height_scale_range: tuple[NonNegative, NonNegative] = (1.0, 1.0)
    """Multiplies the heights, at the lowest and at the highest difficulty."""

    def files(self) -> dict[str, list[Path]]:
        """For a run to keep. A glTF file may have its geometry in others."""
        path = Path(self.file)
        buffers = read_json(path).get("buffers", []) if path.suffix.lower() == ".gltf" else []
        names = [unquote(item["uri"]) for item in buffers if not item.get("uri", "data:").startswith("data:")]
        return {"file": [path, *(path.parent / name for name in names)]}

    def sample(self, difficulty: float, rng: np.random.Generator) -> Heights:
        path = Path(self.file)
        if not path.is_file():
            raise ConfigError(f"the mesh file {path} does not exist")
        heights = _mesh_heights(path.resolve(), path.stat().st_mtime_ns, self.unit, self.up_axis, self.cell_size)
        return heights * at(difficulty, self.height_scale_range)
