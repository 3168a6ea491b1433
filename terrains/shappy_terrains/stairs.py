"""Stairs made of boxes, so that risers are truly vertical."""

import itertools
from typing import Annotated

import numpy as np
from pydantic import Field

from shappy_lab.config import Fraction, NonNegativeRange, Positive, PositiveRange, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.scene import Box, SubTerrainCfg, Tile
from shappy_terrains.shapes import DEPTH, Length, frame

MAX_RISE, MAX_TREAD = 1.0, 3.0

# Stairs are wider than their lane, so that a robot fails by leaving the lane and never by an edge that it cannot feel.
_SHOULDER = 0.3
_NOSING_THICKNESS = 0.025

Steps = Annotated[int, Field(gt=0, le=30)]


def _lip(step: Box, nosing: float, rise: float, axes: tuple[bool, bool]) -> Box:
    """A board on top of `step` that overhangs it by `nosing`, along x or y or both."""
    thickness = min(_NOSING_THICKNESS, rise)
    (x, y, z), (length, width, height) = step.center, step.half_size
    half_size = (length + nosing * axes[0], width + nosing * axes[1], thickness / 2)
    return Box((x, y, z + height - thickness / 2), half_size)


def with_nosing(steps: list[Box], nosing: float, rise: float, axes: tuple[bool, bool] = (True, True)) -> list[Box]:
    """`steps`, each with a tread that overhangs its riser. The step itself ends under that board."""
    if not (nosing and rise):
        return steps
    boxes = []
    for step in steps:
        lip = _lip(step, nosing, rise, axes)
        lowered = lip.half_size[2] / 2
        center = (*step.center[:2], step.center[2] - lowered)
        boxes += [Box(center, (*step.half_size[:2], step.half_size[2] - lowered)), lip]
    return boxes


def _board(x: tuple[float, float], y: tuple[float, float], top: float, rise: float) -> Box:
    return Box.spanning(x, y, (top - min(_NOSING_THICKNESS, rise / 2), top))


def _ring_of_boards(inner: float, outer: float, top: float, rise: float) -> list[Box]:
    return frame(inner, outer, (top - min(_NOSING_THICKNESS, rise / 2), top))


def _boards(steps: list[Box], tread: float, nosing: float, rise: float) -> list[Box]:
    """Of a flight's solid steps, only a board for each tread and one for the landing."""
    boards = []
    for number, step in enumerate(steps):
        first, last = step.center[0] - step.half_size[0], step.center[0] + step.half_size[0]
        treads = [(first - nosing, first + tread), (last - tread, last + nosing)]
        for x in treads if step is not steps[-1] else [(first - nosing, last + nosing)]:
            boards.append(_board(x, (-step.half_size[1], step.half_size[1]), (number + 1) * rise, rise))
    return boards


def stair_flight(
    rise: float,
    tread: float,
    steps: int,
    approach: float,
    landing: float,
    lane_width: float,
    run_out: float,
    nosing: float = 0.0,
    open_risers: bool = False,
) -> Tile:
    """After `approach` of flat ground: `steps` risers up, a landing, and as many down."""
    end, side = approach + 2 * (steps - 1) * tread + landing, lane_width / 2 + _SHOULDER
    boxes = [
        Box.spanning((approach + step * tread, end - step * tread), (-side, side), (-DEPTH, (step + 1) * rise))
        for step in range(steps if rise else 0)
    ]
    boxes = _boards(boxes, tread, nosing, rise) if open_risers else with_nosing(boxes, nosing, rise, (True, False))
    return Tile(boxes, start=approach, finish=end + run_out, lane_width=lane_width, rise=rise, tread=tread)


@configclass
class StairsCfg(SubTerrainCfg):
    step_height_range: NonNegativeRange = (0.01, 0.10)
    """The rise, in m, at the lowest and the highest difficulty."""
    step_width_range: PositiveRange = (0.08, 0.08)
    """The tread, in m, drawn for each tile."""
    num_steps_range: tuple[Steps, Steps] = (5, 5)
    open_riser_share: Fraction = 0.0
    """The share of tiles whose treads are boards, up to 25 mm thick, with nothing between them."""

    def check(self) -> None:
        for field, most in (("step_height_range", MAX_RISE), ("step_width_range", MAX_TREAD)):
            if getattr(self, field)[1] > most:
                raise ConfigError(f"{field} {getattr(self, field)} goes over {most} m; lengths are in metres")
        if self.num_steps_range[0] > self.num_steps_range[1]:
            raise ConfigError(f"num_steps_range {self.num_steps_range} must have its lower bound first")

    def draw(self, difficulty: float, rng: np.random.Generator) -> tuple[float, float, int]:
        """A tile's rise, tread and number of steps."""
        rise = float(np.interp(difficulty, (0, 1), self.step_height_range))
        return rise, rng.uniform(*self.step_width_range), int(rng.integers(*self.num_steps_range, endpoint=True))

    def draw_open_risers(self, rng: np.random.Generator) -> bool:
        return self.open_riser_share > 0 and rng.random() < self.open_riser_share

    def draw_nosing(self, bounds: tuple[float, float], rng: np.random.Generator) -> float:
        """Stairs without nosing draw nothing, so that a saved run's seed still gives the field that it trained on."""
        if bounds[1] >= self.step_width_range[0]:
            raise ConfigError(f"nosing_range {bounds} would cover a whole tread; lengths are in metres")
        return rng.uniform(*bounds) if bounds[1] else 0.0


@configclass
class StairFlightCfg(StairsCfg):
    """A straight flight up and down again, in a lane."""

    approach_range: PositiveRange = (0.4, 0.4)
    """From the spawn point to the first riser, in m."""
    landing_range: PositiveRange = (0.4, 0.4)
    lane_width: Positive = 0.8
    run_out: Positive = 0.15
    """How far past the last riser every foot must get."""
    nosing_range: NonNegativeRange = (0.0, 0.0)
    """How far each tread overhangs its riser, in m, drawn for each tile. The overhang is 25 mm thick."""

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        approach, landing = rng.uniform(*self.approach_range), rng.uniform(*self.landing_range)
        rise, tread, steps = self.draw(difficulty, rng)
        return stair_flight(
            rise,
            tread,
            steps,
            approach,
            landing,
            self.lane_width,
            self.run_out,
            self.draw_nosing(self.nosing_range, rng),
            self.draw_open_risers(rng),
        )


@configclass
class PyramidStairsCfg(StairsCfg):
    """The robot starts on the top platform, and every direction leads down."""

    platform_width: Length = 0.8
    run_out: Length = 0.15
    size: Length | None = None
    """If set, the tile is crossed half of this from its centre, and not `run_out` past the last riser."""
    nosing_range: NonNegativeRange = (0.0, 0.0)
    """How far each tread overhangs its riser, in m, drawn for each tile. The overhang is 25 mm thick."""

    def check(self) -> None:
        super().check()
        width = self.platform_width + 2 * (self.num_steps_range[1] - 1) * self.step_width_range[1]
        if self.size is not None and width > self.size:
            raise ConfigError(
                f"num_steps_range {self.num_steps_range} of step_width_range {self.step_width_range} and the platform "
                f"need {width:g} m, which does not fit in a size of {self.size}"
            )

    def build(self, difficulty: float, rng: np.random.Generator) -> Tile:
        rise, tread, steps = self.draw(difficulty, rng)
        edges = [self.platform_width / 2 + step * tread for step in range(steps)]
        finish = edges[-1] + self.run_out if self.size is None else self.size / 2
        nosing = self.draw_nosing(self.nosing_range, rng)
        if self.draw_open_risers(rng) and rise:
            boxes = self.boards(edges, rise, nosing)
        else:
            boxes = with_nosing(self.boxes(edges, rise), nosing, rise)
        return Tile(boxes, start=edges[0], finish=finish, rise=rise, tread=tread)

    def boxes(self, edges: list[float], rise: float) -> list[Box]:
        """The steps, given each riser's distance from the centre."""
        return [Box.spanning((-e, e), (-e, e), (-DEPTH, (len(edges) - step) * rise)) for step, e in enumerate(edges)]

    def boards(self, edges: list[float], rise: float, nosing: float) -> list[Box]:
        """The same with open risers."""
        platform = (-edges[0] - nosing, edges[0] + nosing)
        boards = [_board(platform, platform, len(edges) * rise, rise)]
        for step, (inner, outer) in enumerate(itertools.pairwise(edges), start=1):
            boards += _ring_of_boards(inner, outer + nosing, (len(edges) - step) * rise, rise)
        return boards


@configclass
class InvertedPyramidStairsCfg(PyramidStairsCfg):
    """The robot starts at the bottom, and every direction leads up."""

    border_width: Positive = 2.0
    """Width of the level rim around the top step."""

    def boxes(self, edges: list[float], rise: float) -> list[Box]:
        outer = max(edges[-1] + self.run_out, (self.size or 0) / 2) + self.border_width
        return [box for step, edge in enumerate(edges) for box in frame(edge, outer, (-DEPTH, (step + 1) * rise))]

    def boards(self, edges: list[float], rise: float, nosing: float) -> list[Box]:
        rim = max(edges[-1] + self.run_out, (self.size or 0) / 2) + self.border_width
        rings = enumerate(itertools.pairwise([*edges, rim]), start=1)
        return [box for step, (a, b) in rings for box in _ring_of_boards(a - nosing, b, step * rise, rise)]
