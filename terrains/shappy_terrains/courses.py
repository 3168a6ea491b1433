"""The fixed courses. Their geometry never follows a task's, so that results stay comparable."""

import itertools
import math
from dataclasses import replace

import numpy as np

from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Case, Course, Selection, register_course
from shappy_lab.evaluation.drivers import Driver, Joystick, Steered
from shappy_lab.scene import TerrainGeneratorCfg, Tile
from shappy_terrains.fields import isaac_lab_mix, legged_gym_grid, mixed_tracks, parkour_tracks
from shappy_terrains.stairs import MAX_RISE, MAX_TREAD, stair_flight

_PUPPER_SCALE = 0.41
_SPEEDS = (0.02, 10.0)


def _require_within(name: str, values: list[float], bounds: tuple[float, float], unit: str) -> list[float]:
    for value in values:
        if not bounds[0] <= value < bounds[1]:
            raise ShappyError(
                f"a {name} of {value:g} is not from {bounds[0]:g} to under {bounds[1]:g}; it is given in {unit}"
            )
    return values


class LaneCourse(Course):
    """The robot is sent along x, and an operator steers it back to the centre line by yaw rate."""

    @property
    def size(self) -> float:
        """Lengths are given for the Pupper, and grow with the robot."""
        return self.robot.scale / _PUPPER_SCALE

    def speeds(self, selection: Selection) -> list[float]:
        return _require_within(
            "speed", list(selection.speeds or [round(0.5 * math.sqrt(self.size), 1)]), _SPEEDS, "m/s"
        )

    @property
    def lookahead(self) -> float:
        return 0.5 * self.size

    def driver(self, case: Case, tile: Tile) -> Driver:
        return Steered(case.speed, self.lookahead)

    def time_limit(self, case: Case, tile: Tile) -> float:
        return 3 + 2.5 * tile.finish / case.speed


@register_course
class StairCourse(LaneCourse):
    """0.8 m wide: 0.4 m of flat, five risers up, a 0.4 m landing and five down."""

    name = "stairs"
    steps, nosing = 5, 0.0
    open_risers = False

    @property
    def run_out(self) -> float:
        return 0.15 * self.size

    def cases(self, selection: Selection) -> list[Case]:
        selection.allow_only(self.name, "rises", "treads", "speeds")
        rises = list(selection.rises or [round(rise * self.size, 2) for rise in (0.02, 0.04, 0.06, 0.08, 0.10)])
        treads = list(selection.treads or [0.08 if self.size < 1.5 else 0.3])
        _require_within("rise", rises, (0, MAX_RISE), "m")
        _require_within("tread", treads, (2 * self.nosing, MAX_TREAD), "m")
        return [
            Case(rise, tread, speed) for tread, speed, rise in itertools.product(treads, self.speeds(selection), rises)
        ]

    def flight(self, case: Case, width: float) -> Tile:
        approach = landing = 0.4 * self.size
        return stair_flight(
            case.rise, case.tread, self.steps, approach, landing, width, self.run_out, self.nosing, self.open_risers
        )

    def tile(self, case: Case, variant: int) -> Tile:
        return self.flight(case, 0.8 * self.size)

    def time_limit(self, case: Case, tile: Tile) -> float:
        return max(15.0 * math.sqrt(self.size), super().time_limit(case, tile))


@register_course
class OpenStairCourse(StairCourse):
    """The same with open risers."""

    name = "open_risers"
    open_risers = True


@register_course
class FieldCourse(LaneCourse):
    """Straight across the tiles of the field that the run trained on: flat ground, then each kind at each level."""

    name = "field"
    variants = 4

    def terrain(self) -> TerrainGeneratorCfg:
        if self.field is None:
            raise ShappyError("the field course is a run's own terrain, so it needs --checkpoint and not --policy")
        return self.field

    def usual_friction(self) -> float:
        return self.terrain().friction

    def cases(self, selection: Selection) -> list[Case]:
        selection.allow_only(self.name, "levels", "speeds")
        field = self.terrain()
        levels = selection.levels or sorted(
            {*range(0, field.num_rows, max(1, field.num_rows // 5)), field.num_rows - 1}
        )
        _require_within("level", list(levels), (0, field.num_rows), "rows from 0")
        rows = [Case(kind="flat")]
        for kind, level in itertools.product(field.kinds(), levels):
            tiles = [self._build(Case(kind=kind, level=level), variant) for variant in range(self.variants)]
            if math.isfinite(tiles[0].finish):
                rise, tread = np.mean([(tile.rise, tile.tread) for tile in tiles], axis=0).round(4).tolist()
                rows.append(Case(rise, tread, kind=kind, level=level))
        return [replace(case, speed=speed) for speed in self.speeds(selection) for case in rows]

    def _build(self, case: Case, variant: int) -> Tile:
        field, rng = self.terrain(), np.random.default_rng([variant, case.level])
        return field.build_tile(field.kinds()[case.kind], case.level, rng) if case.kind in field.kinds() else Tile()

    def tile(self, case: Case, variant: int) -> Tile:
        tile = self._build(case, variant)
        width = min(tile.lane_width, 0.8 * self.size)
        beside = [box for box in tile.boxes if abs(box.center[1]) - math.hypot(*box.half_size) < 0.7 * width]
        boxes = [box for box in beside if box.center[0] + math.hypot(*box.half_size) > -width]
        finish = tile.finish if math.isfinite(tile.finish) else 1.6 * self.size
        return replace(tile, boxes=boxes, finish=finish, lane_width=width)


@register_course
class MixCourse(FieldCourse):
    name = "mix"

    def terrain(self) -> TerrainGeneratorCfg:
        return isaac_lab_mix(self.robot.scale)


@register_course
class LeggedGymCourse(FieldCourse):
    name = "legged_gym"

    def terrain(self) -> TerrainGeneratorCfg:
        return legged_gym_grid(self.robot.scale)


@register_course
class ParkourCourse(FieldCourse):
    """The parkour tracks, with stepping stones and pits."""

    name = "parkour"

    def terrain(self) -> TerrainGeneratorCfg:
        field, others = parkour_tracks(self.robot.scale), legged_gym_grid().sub_terrains
        field.sub_terrains |= {
            name: kind.replace(proportion=1.0) for name in ("stones", "pit") if (kind := others[name])
        }
        return field


@register_course
class MixedTrackCourse(FieldCourse):
    """Gaps, steps and bars in a random order."""

    name = "mixed_tracks"
    variants = 10

    def terrain(self) -> TerrainGeneratorCfg:
        return mixed_tracks(round(self.size, 1))


@register_course
class JoystickCourse(Course):
    """Flat ground and a held command: standing, each axis at half and full stick, diagonals, and curves."""

    name = "joystick"
    full_stick = (0.75, 0.5, 2.0)
    followed_within = (0.1, 0.2)
    """In m/s and rad/s."""

    def cases(self, selection: Selection) -> list[Case]:
        selection.allow_only(self.name)
        single = [share * axis for axis in np.eye(3) for share in (1, 0.5, -0.5, -1)]
        diagonals = [(0.7 * x, 0.7 * y, 0) for x in (1, -1) for y in (1, -1)]
        curves = [(0.7 * x, 0, 0.7 * yaw) for x in (1, -1) for yaw in (1, -1)]
        commands = np.array([(0, 0, 0), *single, *diagonals, *curves]) * self.full_stick
        return [Case(0.0, 0.0, *command) for command in (commands.round(3) + 0.0).tolist()]

    def tile(self, case: Case, variant: int) -> Tile:
        return Tile()

    def driver(self, case: Case, tile: Tile) -> Driver:
        return Joystick((case.speed, case.lateral_speed, case.yaw_rate), *self.followed_within)

    def time_limit(self, case: Case, tile: Tile) -> float:
        return 5.0
