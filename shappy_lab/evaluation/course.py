"""Courses, and the random draws of each trial. Terrain packages register the courses.

A course gives the ground and the driver of each of its cases. Every course gets all the measures.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shappy_lab.deploy.controllers import Floats
from shappy_lab.errors import ShappyError, unknown_name
from shappy_lab.evaluation.drivers import Driver
from shappy_lab.scene import TerrainGeneratorCfg, Tile
from shappy_lab.scene.layout import RobotLayout


@dataclass(frozen=True)
class Case:
    """One row of a course's results: its ground, in m, and its command, in m/s and rad/s."""

    rise: float = 0.0
    tread: float = 0.0
    speed: float = 0.0
    lateral_speed: float = 0.0
    yaw_rate: float = 0.0
    kind: str = ""
    """On a course with several kinds of terrain: which, and at what level."""
    level: int = 0
    manoeuvre: str = ""
    """On a course under a person's stick: what the operator does."""
    ground: str = ""
    """On a user's own ground: the name of its file."""

    @property
    def label(self) -> str:
        if self.ground:
            return f"{self.ground} at {self.speed:g} m/s"
        if self.kind:
            return f"{self.kind} level {self.level}"
        if self.manoeuvre:
            return f"{self.manoeuvre} {100 * self.rise:g} cm" if self.tread else self.manoeuvre
        if not self.tread:
            return f"forward {self.speed:g} left {self.lateral_speed:g} yaw {self.yaw_rate:g}"
        return f"{100 * self.rise:g} cm"


@dataclass(frozen=True)
class GroundFile:
    """A mesh or a height map, and a route over it."""

    path: Path
    route: Sequence[float]
    """x and y of each point in turn: in m, from the file's origin, with z up."""
    unit: float | None = None
    up_axis: str | None = None
    cell_size: float | None = None


@dataclass(frozen=True)
class Selection:
    """Which rows of a course are wanted. What is left empty takes the course's default."""

    rises: Sequence[float] = ()
    treads: Sequence[float] = ()
    speeds: Sequence[float] = ()
    levels: Sequence[int] = ()
    ground: GroundFile | None = None

    def allow_only(self, course: str, *fields: str) -> None:
        for name, values in vars(self).items():
            if values and name not in fields:
                raise ShappyError(f"the {course} course takes no {name}")


class Course(ABC):
    name: str
    protocol = "standard"
    """The one that is used unless another is asked for."""
    variants = 1
    """How many different tiles a case has. Trial k runs on variant k modulo this."""

    def __init__(self, robot: RobotLayout, field: TerrainGeneratorCfg | None = None) -> None:
        """Fit the course to a robot. `field` is what its policy trained on, if that is known."""
        self.robot = robot
        self.field = field
        self.friction: float | None = None
        """If set, every trial has this friction. Otherwise each draws one within ±40% of the usual."""

    def usual_friction(self) -> float:
        return 1.0

    def describe(self) -> str:
        """After `cases`: what it has inferred about its ground, if anything."""
        return ""

    @abstractmethod
    def cases(self, selection: Selection) -> list[Case]: ...

    @abstractmethod
    def tile(self, case: Case, variant: int) -> Tile: ...

    @abstractmethod
    def time_limit(self, case: Case, tile: Tile) -> float:
        """Seconds from the command. On a tile with no finish, a robot that is still up by then has crossed."""

    def driver(self, case: Case, tile: Tile) -> Driver:
        return Driver((case.speed, case.lateral_speed, case.yaw_rate))

    def starts_centred(self, case: Case) -> bool:
        """Whether the robot is put down exactly, without a random offset and yaw."""
        return False

    def has_kicks(self, case: Case) -> bool:
        """Whether the protocol's kicks, if it has any, are given."""
        return True


COURSES: dict[str, type[Course]] = {}


def register_course[C: type[Course]](course: C) -> C:
    COURSES[course.name] = course
    return course


def get_course(name: str) -> type[Course]:
    if name not in COURSES:
        raise ShappyError(unknown_name("course", name, COURSES))
    return COURSES[name]


_KICK_INTERVAL = (0.5, 1.5)


@dataclass(frozen=True)
class Draws:
    """What differs between trials. Trial k's values depend on the seed and k alone."""

    offset: Floats
    yaw: Floats
    friction: Floats
    kick_times: Floats
    kicks: Floats
    """(trials, kicks, 2), within ±1."""

    @staticmethod
    def of(seed: int, trials: range, time_limit: float) -> "Draws":
        count = max(1, int(time_limit / _KICK_INTERVAL[0]))
        shares = np.stack([np.random.default_rng([seed, trial]).random((1 + count, 3)) for trial in trials])
        offset, yaw, friction = (2 * shares[:, 0] - 1).T
        times = np.interp(shares[:, 1:, 0], (0, 1), _KICK_INTERVAL).cumsum(axis=1)
        return Draws(0.05 * offset, 0.1 * yaw, 1.0 + 0.4 * friction, times, 2 * shares[:, 1:, 1:] - 1)

    def start_poses(self, height: Floats | float) -> Floats:
        """Position and quaternion of each torso: (trials, 7)."""
        zero = np.zeros_like(self.yaw)
        return np.stack([zero, self.offset, zero + height, np.cos(self.yaw / 2), zero, zero, np.sin(self.yaw / 2)], 1)
