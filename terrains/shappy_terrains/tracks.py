"""Parkour tracks: obstacles one after another across a lane, with a waypoint behind each. Sizes suit an A1."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from shappy_lab.config import PositiveRange, configclass
from shappy_lab.scene import Box, SubTerrainCfg, Tile
from shappy_terrains.shapes import DEPTH, Feature, HeightSpan, Length, WidthSpan, at

Obstacle = Literal["gap", "hurdle", "step"]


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
    """Ground after a gap."""
    hurdle_lowest_range: HeightSpan = (0.1, 0.2)
    hurdle_highest_range: HeightSpan = (0.15, 0.4)
    """Each hurdle's height is drawn between the lowest and the highest."""
    hurdle_thickness_range: tuple[Feature, Feature] = (0.1, 0.4)
    hurdle_spacing_range: PositiveRange = (1.2, 2.2)
    step_height_range: HeightSpan = (0.1, 0.45)
    """Steps lead up in the first half of the track and down in the second."""
    step_length_range: PositiveRange = (0.3, 1.5)
    """A step is this long, plus its height."""

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        side, step, floor = (-self.lane_width, self.lane_width), at(difficulty, self.step_height_range), -self.gap_depth
        hurdles = at(difficulty, self.hurdle_lowest_range), at(difficulty, self.hurdle_highest_range)
        x, level, rise, ground_from = self.approach, 0, 0.0, -self.lane_width
        boxes: list[Box] = []
        waypoints = []
        for number in range(self.num_obstacles):
            kind, start = rng.choice(self.obstacles), x
            if kind == "gap":
                boxes.append(Box.spanning((ground_from, x), side, (floor - DEPTH, 0.0), ground=True))
                ground_from = start = x + at(difficulty, self.gap_width_range)
                x = start + rng.uniform(*self.landing_range)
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
            boxes, floor, self.approach, finish, self.lane_width, rise, hole_below=floor / 2, waypoints=waypoints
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
