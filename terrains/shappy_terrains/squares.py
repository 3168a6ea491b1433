"""Square tiles that the robot leaves in any direction from a central platform. Defaults are legged_gym's, for an A1."""

import itertools
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from shappy_lab.config import PositiveRange, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.scene import Box, SubTerrainCfg, Tile
from shappy_terrains.shapes import (
    DEPTH,
    Feature,
    Heights,
    HeightSpan,
    Length,
    WidthSpan,
    at,
    frame,
    grid_boxes,
    smooth_boxes,
)

_MAX_CELLS = 400
Slope = Annotated[float, Field(ge=0, le=2)]


@configclass
class SquareTerrainCfg(SubTerrainCfg):
    size: Length = 8.0
    """The tile is crossed half of this from its centre. Level ground at height 0 surrounds it."""
    platform_width: Length = 3.0

    def check(self) -> None:
        if self.platform_width >= self.size:
            raise ConfigError(f"platform_width {self.platform_width} does not fit in a tile of size {self.size}")

    def cells(self, wanted: float, field: str = "cell_size") -> tuple[int, float]:
        """How many cells of about the wanted size span the tile, and their exact size."""
        count = round(self.size / wanted)
        if not 2 <= count <= _MAX_CELLS:
            raise ConfigError(
                f"{field} {wanted} makes {count} cells across a size of {self.size}, not 2 to {_MAX_CELLS}"
            )
        return count, self.size / count

    def on_platform(self, coordinates: Heights) -> NDArray[np.bool_]:
        inside = np.abs(coordinates) <= self.platform_width / 2 + 1e-9
        return np.outer(inside, inside)

    def tile(self, boxes: list[Box], floor: float, rise: float = 0.0, holes: bool = False) -> Tile:
        """Surround `boxes`, whose lowest ground is at `floor`, with level ground."""
        half, floor = self.size / 2, min(floor, 0.0) - (0.0 if holes else DEPTH / 4)
        rim = frame(half, 3 * half, (floor - DEPTH, 0.0), ground=True)
        hole_below = floor / 2 if holes else -np.inf
        return Tile([*boxes, *rim], floor, self.platform_width / 2, half, rise=rise, hole_below=hole_below)


@configclass
class SlopeCfg(SquareTerrainCfg):
    """A hill that the robot starts on, or a hollow if inverted, with optional roughness."""

    slope_range: tuple[Slope, Slope] = (0.0, 0.4)
    """Rise over run along the tile's axes, at the lowest and the highest difficulty."""
    inverted: bool = False
    noise_range: HeightSpan = (0.0, 0.0)
    """Each corner of the grid is moved up or down by at most this."""
    cell_size: Feature = 0.4

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        (count, cell), half = self.cells(self.cell_size), self.size / 2
        share, noise = 1 - np.abs(np.linspace(-1, 1, count + 1)), at(difficulty, self.noise_range)
        hill = np.minimum(np.outer(share, share), (1 - self.platform_width / self.size) ** 2)
        corners = hill * half * at(difficulty, self.slope_range) * (-1 if self.inverted else 1)
        corners += rng.uniform(-noise, noise, corners.shape)
        return self.tile(smooth_boxes(corners, cell), corners.min())


@configclass
class RoughCfg(SlopeCfg):
    """Level ground with random bumps."""

    slope_range: tuple[Slope, Slope] = (0.0, 0.0)
    noise_range: HeightSpan = (0.01, 0.05)
    cell_size: Feature = 0.25


@configclass
class RandomUniformCfg(SquareTerrainCfg):
    """Isaac Lab's rough ground, which is the same at every difficulty."""

    noise_range: HeightSpan = (0.02, 0.1)
    """Each corner of the grid has a height between these."""
    noise_step: Feature = 0.02
    """The heights are this far apart."""
    cell_size: Feature = 0.25

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        count, cell = self.cells(self.cell_size)
        low, high = sorted(self.noise_range)
        corners = low + self.noise_step * rng.integers(round((high - low) / self.noise_step) + 1, size=(count + 1,) * 2)
        return self.tile(smooth_boxes(corners, cell), low)


@configclass
class DiscreteBoxesCfg(SquareTerrainCfg):
    """Scattered rectangles, each raised or sunk by the obstacle height or by half of it."""

    obstacle_height_range: HeightSpan = (0.05, 0.25)
    obstacle_width_range: PositiveRange = (1.0, 2.0)
    num_obstacles: Annotated[int, Field(ge=0, le=1000)] = 20
    cell_size: Feature = 0.1

    def check(self) -> None:
        super().check()
        if self.obstacle_width_range[1] > self.size:
            raise ConfigError(f"obstacle_width_range {self.obstacle_width_range} does not fit in a size of {self.size}")

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        (count, cell), height = self.cells(self.cell_size), at(difficulty, self.obstacle_height_range)
        heights = np.zeros((count, count))
        for _ in range(self.num_obstacles):
            sides = np.maximum(rng.uniform(*self.obstacle_width_range, 2) // cell, 1).astype(int)
            x, y = rng.integers(0, count - sides + 1)
            heights[x : x + sides[0], y : y + sides[1]] = height * rng.choice([-1, -0.5, 0.5, 1])
        heights[self.on_platform((np.arange(count) + 0.5) * cell - self.size / 2)] = 0
        return self.tile(grid_boxes(heights, cell), heights.min(), height)


@configclass
class RandomGridCfg(SquareTerrainCfg):
    """A grid of square columns, each of a random height within ± the grid height."""

    grid_height_range: HeightSpan = (0.05, 0.2)
    cell_size: Feature = 0.45
    platform_width: Length = 2.0

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        (count, cell), height = self.cells(self.cell_size), at(difficulty, self.grid_height_range)
        heights = rng.uniform(-height, height, (count, count))
        heights[self.on_platform((np.arange(count) + 0.5) * cell - self.size / 2)] = height
        return self.tile(grid_boxes(heights, cell), heights.min(), height)


@configclass
class SteppingStonesCfg(SquareTerrainCfg):
    """Square stones over a hole, in rows that are shifted against each other."""

    stone_width_range: tuple[Feature, Feature] = (1.575, 0.225)
    stone_distance_range: WidthSpan = (0.05, 0.1)
    holes_depth: Length = 10.0
    platform_width: Length = 4.0

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        width, half, z = at(difficulty, self.stone_width_range), self.size / 2, (-self.holes_depth, 0.0)
        pitch, platform = width + at(difficulty, self.stone_distance_range), self.platform_width / 2
        self.cells(pitch, "stone_width_range")
        boxes = [Box.spanning((-platform, platform), (-platform, platform), z, True)]
        for x in np.arange(-half, half, pitch).tolist():
            for y in np.arange(-half - rng.uniform(0, width), half, pitch).tolist():
                if max(map(abs, itertools.chain((x, x + width), (y, y + width)))) > platform:
                    boxes.append(Box.spanning((x, x + width), (y, y + width), z, True))
        return self.tile(boxes, z[0], holes=True)


@configclass
class GapCfg(SquareTerrainCfg):
    """A square moat around the platform."""

    gap_width_range: WidthSpan = (0.0, 1.0)
    holes_depth: Length = 5.0

    def check(self) -> None:
        if self.platform_width + 2 * max(self.gap_width_range) >= self.size:
            raise ConfigError(
                f"gap_width_range {self.gap_width_range} and the platform do not fit in a size of {self.size}"
            )

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        platform, z = (-self.platform_width / 2, self.platform_width / 2), (-self.holes_depth, 0.0)
        far_side = frame(platform[1] + at(difficulty, self.gap_width_range), self.size / 2, z, ground=True)
        return self.tile([Box.spanning(platform, platform, z, True), *far_side], z[0], holes=True)


@configclass
class PitCfg(SquareTerrainCfg):
    """The robot starts on a sunken platform and must climb out."""

    pit_depth_range: HeightSpan = (0.0, 1.0)
    platform_width: Length = 4.0

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        depth, edge = at(difficulty, self.pit_depth_range), self.platform_width / 2
        walls = frame(edge, 1.5 * self.size, (-depth - DEPTH, 0.0)) if depth else []
        return Tile(walls, floor=-depth, start=edge, finish=self.size / 2, rise=depth)
