"""Parkour tracks: obstacles one after another across a lane, with a waypoint behind each. Sizes suit an A1."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from shappy_lab.config import PositiveRange, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.scene import Box, Opening, SubTerrainCfg, Tile
from shappy_terrains.shapes import DEPTH, Feature, HeightSpan, Length, WidthSpan, at

Obstacle = Literal["gap", "hurdle", "step", "stones", "bar", "slit"]


@configclass
class ParkourTrackCfg(SubTerrainCfg):
    """Each obstacle is drawn from `obstacles`. Spans give the size at the lowest and at the highest difficulty."""

    obstacles: Annotated[list[Obstacle], Field(min_length=1)] = ["gap", "hurdle", "step"]
    num_obstacles: Annotated[int, Field(gt=0, le=100)] = 6
    lane_width: Length = 4.0
    approach: Length = 1.5
    """From the spawn point to the first obstacle."""
    run_out: Length = 0.5

    gap_width_range: WidthSpan = (0.1, 0.8)
    gap_depth: Feature = 1.0
    landing_range: PositiveRange = (0.8, 1.5)
    """Ground after a gap, stones, a bar or a slit."""
    hurdle_lowest_range: HeightSpan = (0.1, 0.2)
    hurdle_highest_range: HeightSpan = (0.15, 0.4)
    """Each hurdle's height is drawn between the lowest and the highest."""
    hurdle_thickness_range: tuple[Feature, Feature] = (0.1, 0.4)
    hurdle_spacing_range: PositiveRange = (1.2, 2.2)
    step_height_range: HeightSpan = (0.1, 0.45)
    """Steps lead up in the first half of the track and down in the second."""
    step_length_range: PositiveRange = (0.3, 1.5)
    """A step is this long, plus its height."""
    num_stones: Annotated[int, Field(gt=0, le=20)] = 3
    stone_length_range: tuple[Feature, Feature] = (0.5, 0.2)
    stone_gap_range: WidthSpan = (0.05, 0.35)
    """The left and the right feet each have a row of stones over a gap, and the two rows are out of step."""
    bar_height_range: tuple[Feature, Feature] = (0.42, 0.22)
    """The room under a bar."""
    slit_width_range: tuple[Feature, Feature] = (0.45, 0.27)
    opening_length: Feature = 0.3
    """Of a bar or a slit, along the lane."""
    wall_height: Feature = 0.8
    """How high both reach."""

    def _stones(self, start: float, top: float, difficulty: float, rng: np.random.Generator) -> tuple[list[Box], float]:
        """Both rows, and where the ground begins again."""
        length, gap = at(difficulty, self.stone_length_range), at(difficulty, self.stone_gap_range)
        end = start + self.num_stones * (length + gap) + gap
        boxes = []
        for side in (-self.lane_width, self.lane_width):
            first = start + gap - rng.uniform(0, length + gap)
            for near in first + (length + gap) * np.arange(self.num_stones + 1):
                span = max(near, start), min(near + length, end)
                if span[1] - span[0] > 1e-3:
                    boxes.append(Box.spanning(span, (0.0, side), (-self.gap_depth - DEPTH, top), ground=True))
        return boxes, end

    def _opening(self, kind: str, start: float, ground: float, difficulty: float) -> tuple[list[Box], Opening]:
        along = start, start + self.opening_length
        top = ground + self.wall_height
        if kind == "bar":
            height = at(difficulty, self.bar_height_range)
            bar = Box.spanning(along, (-self.lane_width, self.lane_width), (ground + height, top))
            return [bar], Opening(*along, math.inf, height)
        width = at(difficulty, self.slit_width_range)
        walls = [Box.spanning(along, (sign * width / 2, sign * self.lane_width), (-DEPTH, top)) for sign in (-1, 1)]
        return walls, Opening(*along, width, math.inf)

    def check(self) -> None:
        if "bar" in self.obstacles and max(self.bar_height_range) >= self.wall_height:
            raise ConfigError(f"bar_height_range {self.bar_height_range} must stay under wall_height")

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        side, step, floor = (-self.lane_width, self.lane_width), at(difficulty, self.step_height_range), -self.gap_depth
        hurdles = at(difficulty, self.hurdle_lowest_range), at(difficulty, self.hurdle_highest_range)
        x, level, rise, ground_from = self.approach, 0, 0.0, -self.lane_width
        boxes: list[Box] = []
        openings: list[Opening] = []
        waypoints = []
        for number in range(self.num_obstacles):
            kind, start = rng.choice(self.obstacles), x
            if kind in ("gap", "stones"):
                boxes.append(Box.spanning((ground_from, x), side, (floor - DEPTH, 0.0), ground=True))
                start = x + at(difficulty, self.gap_width_range)
                if kind == "stones":
                    stones, start = self._stones(x, level * step, difficulty, rng)
                    boxes += stones
                ground_from = start
                x = start + rng.uniform(*self.landing_range)
            elif kind in ("bar", "slit"):
                frame, opening = self._opening(kind, x, level * step, difficulty)
                boxes += frame
                openings.append(opening)
                x = opening.end + rng.uniform(*self.landing_range)
            elif kind == "hurdle":
                height, thickness = rng.uniform(min(hurdles), max(hurdles)), at(difficulty, self.hurdle_thickness_range)
                boxes.append(Box.spanning((x, x + thickness), side, (-DEPTH, level * step + height)))
                x, rise = x + thickness + rng.uniform(*self.hurdle_spacing_range), max(rise, height)
            else:
                level += 1 if 2 * number < self.num_obstacles or not level else -1
                x, rise = x + rng.uniform(*self.step_length_range) + step, max(rise, step)
            if level and step:
                boxes.append(Box.spanning((start, x), side, (-DEPTH, level * step)))
            waypoints.append(((start + x) / 2, 0.0))
        finish = x + self.run_out
        boxes.append(Box.spanning((ground_from, finish + self.lane_width), side, (floor - DEPTH, 0.0), ground=True))
        waypoints.append((finish + self.lane_width / 2, 0.0))  # a robot that stops here has its back feet across
        return Tile(
            boxes,
            floor,
            rise=rise,
            hole_below=floor / 2,
            waypoints=waypoints,
            openings=openings,
            start=self.approach,
            finish=finish,
            lane_width=self.lane_width,
        )


@configclass
class GapTrackCfg(ParkourTrackCfg):
    obstacles: Annotated[list[Obstacle], Field(min_length=1)] = ["gap"]


@configclass
class HurdleTrackCfg(ParkourTrackCfg):
    obstacles: Annotated[list[Obstacle], Field(min_length=1)] = ["hurdle"]


@configclass
class HighStepTrackCfg(ParkourTrackCfg):
    obstacles: Annotated[list[Obstacle], Field(min_length=1)] = ["step"]


PUPPER_TRACK = ParkourTrackCfg(
    num_obstacles=2,
    lane_width=0.8,
    approach=0.5,
    run_out=0.05,
    gap_width_range=(0.02, 0.25),
    gap_depth=0.4,
    landing_range=(0.35, 0.6),
    hurdle_lowest_range=(0.01, 0.1),
    hurdle_highest_range=(0.015, 0.12),
    hurdle_thickness_range=(0.04, 0.08),
    hurdle_spacing_range=(0.4, 0.6),
    step_height_range=(0.015, 0.15),
    step_length_range=(0.3, 0.5),
    stone_length_range=(0.2, 0.11),
    stone_gap_range=(0.02, 0.155),
    bar_height_range=(0.29, 0.182),
    slit_width_range=(0.38, 0.2),
    opening_length=0.1,
    wall_height=0.4,
)
"""The same obstacles for a Pupper, which stands 27 cm tall and 24 cm wide."""


@configclass
class RubbleCfg(SubTerrainCfg):
    """A lane of slabs that lie askew, each with its own height and tilt. Defaults are for an A1."""

    height_range: HeightSpan = (0.01, 0.18)
    """Of the highest slabs."""
    num_slabs: Annotated[int, Field(gt=0, le=100)] = 5
    spacing: Length = 0.55
    lane_width: Length = 2.0

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        height = at(difficulty, self.height_range)
        start = 1.2 * self.spacing
        slabs = []
        for number in range(self.num_slabs):
            roll, pitch = rng.uniform(-0.5, 0.5, 2) * height / (0.4 * self.lane_width, self.spacing)
            turn = Rotation.from_euler("xyz", [roll, pitch, rng.uniform(-0.5, 0.5)]).as_quat()[[3, 0, 1, 2]]
            half_size = (rng.uniform(0.25, 0.55) * self.spacing, rng.uniform(0.2, 0.5) * self.lane_width, DEPTH)
            x = start + (number + 1) * self.spacing
            y = rng.uniform(-0.3, 0.3) * self.lane_width
            slabs.append(Box((x, y, rng.uniform(0.3, 1.0) * height - DEPTH), half_size, tuple(turn.tolist())))
        finish = start + (self.num_slabs + 1) * self.spacing
        return Tile(slabs, start=start, finish=finish, lane_width=self.lane_width, rise=height)
