"""A course on a user's own ground: a mesh or a height map, and a route over it."""

import itertools
import math
from dataclasses import replace

import numpy as np

from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Case, GroundFile, Selection, register_course
from shappy_lab.evaluation.drivers import Driver, FollowsRoute
from shappy_lab.scene import Tile
from shappy_lab.scene.layout import RobotLayout
from shappy_terrains import height_maps
from shappy_terrains.courses import LaneCourse
from shappy_terrains.custom import HeightArrayCfg
from shappy_terrains.meshes import mesh_ground
from shappy_terrains.shapes import Heights, moved
from shappy_terrains.storeys import next_level, spans_at, standing_levels, walk

_SPACING = 0.01
_LONGEST_ROUTE = 200.0
_STEEPEST_RAMP = 0.75
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=2)))


def _points(route: list[float]) -> Heights:
    if len(route) < 4 or len(route) % 2 or not np.isfinite(route).all():
        raise ShappyError("--route takes X Y for the start, for each corner and for the finish: two points or more")
    points = np.reshape(route, (-1, 2)).astype(float)
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    if lengths.min() < 0.05 or lengths.sum() > _LONGEST_ROUTE:
        raise ShappyError(
            f"the route's legs are {', '.join(f'{length:g}' for length in lengths)} m long. Give it in metres, with "
            f"legs of at least 0.05 and at most {_LONGEST_ROUTE:g} in all"
        )
    return points


def _height_map(ground: GroundFile, points: Heights) -> Tile:
    """Its first cell has its corner at the origin."""
    if ground.up_axis:
        raise ShappyError("a height map has no up_axis")
    cfg = HeightArrayCfg(heights=ground.path, unit=ground.unit, cell_size=ground.cell_size or 0.1)
    heights = cfg.in_metres()
    size = cfg.cell_size * np.array(heights.shape)
    if (points < 0).any() or (points > size).any():
        raise ShappyError(
            f"the route leaves {ground.path}, which with a cell_size of {cfg.cell_size:g} m reaches from (0, 0) to "
            f"({size[0]:g}, {size[1]:g}): rows run along x, and columns along y"
        )
    cells = np.minimum(points // cfg.cell_size, np.array(heights.shape) - 1).astype(int)
    tile = cfg.ground(heights, [(row, column) for row, column in cells.tolist()])
    return replace(tile, boxes=moved(tile.boxes, (size[0] / 2, size[1] / 2)))


def _mesh(ground: GroundFile, points: Heights, margin: float, cell: float) -> Tile:
    region = tuple(map(tuple, (points[:, None] + margin * _CORNERS).reshape(-1, 2).tolist()))
    tile, bounds = mesh_ground(
        ground.path, ground.unit, ground.up_axis, ground.cell_size or cell, _STEEPEST_RAMP, 1.0, region
    )
    gaps = np.maximum(bounds[0] - points, points - bounds[1]).max(axis=1)
    line = _line(points)[0]
    if gaps.max() > 2 * margin or not ((line >= bounds[0]) & (line <= bounds[1])).all(axis=1).any():
        (x0, y0), (x1, y1) = bounds.round(3).tolist()
        raise ShappyError(f"the route is off {ground.path}, which reaches from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}) m")
    return tile


def _line(points: Heights) -> tuple[Heights, list[int]]:
    """Points close together along the route, and which of them are its corners."""
    legs = [np.linspace(a, b, math.ceil(math.dist(a, b) / _SPACING) + 1)[:-1] for a, b in itertools.pairwise(points)]
    return np.concatenate([*legs, points[-1:]]), [0, *itertools.accumulate(map(len, legs))]


def _walked_levels(tile: Tile, line: Heights, headroom: float) -> Heights:
    """The ground's height along the line. Of the storeys at its start, it takes that with the least up and down.

    A level top above another storey is a roof, and is never taken.
    """
    spans = spans_at(tile, line)
    for name, own in (("start", spans[0]), ("finish", spans[-1])):
        if not standing_levels(tile, own, headroom):
            raise ShappyError(f"the route's {name} is over a hole")
    walks = [walk(tile, spans, level, headroom) for level in standing_levels(tile, spans[0], headroom)]
    if len(walks) > 1 and np.ptp(walks[-1]) < headroom / 10:
        walks.pop()
    return min(walks, key=lambda levels: round(np.abs(np.diff(levels)).sum() - abs(levels[-1] - levels[0]), 2))


def _spawn_level(tile: Tile, robot: RobotLayout, level: float, headroom: float) -> float:
    """The highest ground under the robot, at the origin, if it can stand there."""
    corners = robot.default_link_pos[robot.foot_ids, :2]
    under = [next_level(own, level, headroom) for own in spans_at(tile, np.concatenate([1.2 * corners, 0.6 * corners]))]
    if np.ptp([level, *under]) > robot.standing_height / 3:
        raise ShappyError(
            f"the robot cannot stand at the route's start: the ground under it is from {min(under):.2f} to "
            f"{max(under):.2f} m high. Start it further from steps, walls and edges"
        )
    return max(level, *under)


@register_course
class RouteCourse(LaneCourse):
    """From the route's first point, facing along it, to its last. At a corner the operator turns the robot."""

    name = "route"

    def cases(self, selection: Selection) -> list[Case]:
        selection.allow_only(self.name, "speeds", "ground")
        if selection.ground is None:
            raise ShappyError("the route course needs --ground FILE and --route X Y X Y")
        self._tile = self._along(selection.ground)
        return [
            Case(self._tile.rise, speed=speed, ground=selection.ground.path.name) for speed in self.speeds(selection)
        ]

    def _along(self, ground: GroundFile) -> Tile:
        """The ground, moved so that the route starts at the origin and along x."""
        points = _points(list(ground.route))
        lane_width = 0.8 * self.size
        if ground.path.suffix.lower() in height_maps.SUFFIXES:
            tile = _height_map(ground, points)
        else:
            tile = _mesh(ground, points, margin=1.5 * lane_width, cell=0.04 * self.size)
        flat = (points - points[0]) @ [1, 1j]
        yaw = -float(np.angle(flat[1]))
        flat = flat * np.exp(1j * yaw)
        line, corners = _line(np.stack([flat.real, flat.imag], axis=1))
        boxes = moved(tile.boxes, (-points[0, 0], -points[0, 1]), yaw)
        near = [
            box
            for box in boxes
            if np.linalg.norm(line[::10] - box.center[:2], axis=1).min() < lane_width + math.hypot(*box.half_size)
        ]
        tile = replace(tile, boxes=near)
        headroom = 1.2 * self.robot.standing_height
        levels = _walked_levels(tile, line, headroom)
        rough = np.abs(levels - levels[0]) > 0.03 * self.robot.standing_height
        return replace(
            tile,
            start=_SPACING * int(rough.argmax()),
            finish=float(np.abs(np.diff(flat)).sum()),
            lane_width=lane_width,
            rise=round(float(np.abs(np.diff(levels)).max()), 3),
            spawn_level=_spawn_level(tile, self.robot, levels[0], headroom),
            route=[(line[at, 0], line[at, 1], levels[at]) for at in corners],
            waypoints=[(line[at, 0], line[at, 1]) for at in corners[1:]],
        )

    def describe(self) -> str:
        tile = self._tile
        return (
            f"The route is {tile.finish:.2f} m long. It starts on the ground at a height of {tile.route[0][2]:.2f} m, "
            f"ends on that at {tile.route[-1][2]:.2f} m, and its highest step is {100 * tile.rise:.1f} cm."
        )

    def tile(self, case: Case, variant: int) -> Tile:
        return self._tile

    def driver(self, case: Case, tile: Tile) -> Driver:
        return FollowsRoute(tile, self.robot, case.speed, self.lookahead)

    def time_limit(self, case: Case, tile: Tile) -> float:
        """With time for half a turn at each corner."""
        return 3 + 3.5 * tile.finish / case.speed + 5 * (len(tile.route) - 2)
