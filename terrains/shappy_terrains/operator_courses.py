"""Courses under a person's stick: the manoeuvres on narrow stairs, and a whole storey of a house."""

import math
from dataclasses import replace

from shappy_lab.evaluation.course import Case, Selection, register_course
from shappy_lab.evaluation.drivers import BackOff, Driver, Idle, Interrupted, Release, Steered, TurnRound
from shappy_lab.scene import Box, Tile
from shappy_terrains.courses import StairCourse

_RELEASE_SECONDS, _STOPS_WITHIN = 3.0, 0.12
_SLANT = math.radians(30)
_IDLE_SECONDS, _IDLE_JOINT_SPEED, _IDLE_SHARE_OF_RATING = 5.0, 0.2, 0.7
_AT_REST = ("idle", "held_up")


@register_course
class OperatorCourse(StairCourse):
    """The stair course, and what people do on it. Only the rows that go straight across have kicks."""

    name = "operator"
    protocol = "strict"
    manoeuvres: dict[str, tuple[float, ...]] = {
        "release_up": (0.04, 0.08),
        "release_down": (0.04, 0.08),
        "unsteered": (0.08,),
        "slanted": (0.08,),
        "back_off": (0.06,),
        "turn_round": (0.04,),
        "creep": (0.06,),
        "straight": (0.04, 0.08, 0.10),
    }
    """The rises, in m, at which each is tried unless others are asked for."""
    rests: tuple[str, ...] = _AT_REST

    def default_rises(self, manoeuvre: str) -> list[float]:
        return [round(rise * self.size, 2) for rise in self.manoeuvres[manoeuvre]]

    def cases(self, selection: Selection) -> list[Case]:
        rows = []
        for manoeuvre in self.manoeuvres:
            chosen = replace(selection, rises=selection.rises or self.default_rises(manoeuvre))
            if manoeuvre == "creep":
                chosen = replace(chosen, speeds=[round(0.15 * math.sqrt(self.size), 2)])
            rows += [replace(case, manoeuvre=manoeuvre) for case in super().cases(chosen)]
        return rows + [Case(manoeuvre=manoeuvre) for manoeuvre in self.rests]

    def has_kicks(self, case: Case) -> bool:
        return case.manoeuvre == "straight"

    def starts_centred(self, case: Case) -> bool:
        return case.manoeuvre == "held_up"

    def _stand(self) -> Tile:
        """A block under the torso, which leaves the legs hanging."""
        half_length, half_width = 0.1 * self.size, 0.035 * self.size
        block = Box.spanning((-half_length, 1.3 * half_length), (-half_width, half_width), (-0.4 * self.size, 0.0))
        return Tile([block], floor=-0.4 * self.size, hole_below=-0.1 * self.size)

    def tile(self, case: Case, variant: int) -> Tile:
        if case.manoeuvre in _AT_REST:
            return Tile() if case.manoeuvre == "idle" else self._stand()
        tile = super().tile(case, variant)
        if case.manoeuvre in ("slanted", "turn_round"):  # neither is meant to keep to the lane
            return self.flight(case, tile.lane_width + 2 * math.tan(_SLANT) * tile.finish)
        return tile

    def driver(self, case: Case, tile: Tile) -> Driver:
        onward = super().driver(case, tile)
        half_flight = (self.steps - 1) * case.tread / 2
        halfway_up = tile.start + half_flight
        halfway_down = tile.finish - self.run_out - half_flight
        match case.manoeuvre:
            case "release_up" | "release_down":
                place = halfway_up if case.manoeuvre == "release_up" else halfway_down
                return Release(onward, place, _RELEASE_SECONDS, within=_STOPS_WITHIN * self.size)
            case "unsteered":
                return Driver((case.speed, 0.0, 0.0))
            case "slanted":
                return Steered(case.speed, self.lookahead, bearing=_SLANT)
            case "back_off":
                return BackOff(onward, halfway_up, seconds=2.0, speed=0.3 * math.sqrt(self.size))
            case "turn_round":
                return TurnRound(onward, halfway_up, rate=1.0)
            case "idle" | "held_up":
                return Idle(_IDLE_JOINT_SPEED, _IDLE_SHARE_OF_RATING * (self.robot.rated_effort or math.inf))
        return onward

    def time_limit(self, case: Case, tile: Tile) -> float:
        if case.manoeuvre in _AT_REST:
            return _IDLE_SECONDS
        driver = self.driver(case, tile)
        return super().time_limit(case, tile) + (driver.seconds if isinstance(driver, Interrupted) else 0.0)


@register_course
class HouseCourse(OperatorCourse):
    """A storey: 14 steps up and 14 down, on 28 cm treads with 25 mm of nosing, whatever the robot's size."""

    name = "house"
    steps, nosing = 14, 0.025
    manoeuvres = {"straight": (0.17, 0.20), "release_up": (0.17,), "release_down": (0.17,)}
    rests = ()

    def default_rises(self, manoeuvre: str) -> list[float]:
        return list(self.manoeuvres[manoeuvre])

    def cases(self, selection: Selection) -> list[Case]:
        return super().cases(replace(selection, treads=selection.treads or [0.28]))
