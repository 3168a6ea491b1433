"""The fixed courses. Their geometry never follows a task's, so that results stay comparable."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch

from shappy_lab.deploy.controllers import Floats
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Case, Course, register_course
from shappy_lab.mdp.commands import lane_yaw_rate
from shappy_lab.scene import Tile
from shappy_terrains.stairs import MAX_RISE, MAX_TREAD, stair_flight

_MAX_SPEED = 10.0


class StairCourse(Course):
    """0.8 m wide: 0.4 m of flat, five risers up, a 0.4 m landing and five down. An operator steers by yaw rate."""

    name = "stairs"
    time_limit = 15.0

    def cases(self, rises: Sequence[float], treads: Sequence[float], speeds: Sequence[float]) -> list[Case]:
        limits = (
            ("rise", rises, MAX_RISE, "m"),
            ("tread", treads, MAX_TREAD, "m"),
            ("speed", speeds, _MAX_SPEED, "m/s"),
        )
        for name, values, most, unit in limits:
            for value in values:
                if not 0 <= value < most:
                    raise ShappyError(f"a {name} of {value:g} is not from 0 to under {most:g}; it is given in {unit}")
        grid = itertools.product(treads or [0.08], speeds or [0.5], rises or [0.02, 0.04, 0.06, 0.08, 0.10])
        return [Case(rise, tread, speed) for tread, speed, rise in grid]

    def tile(self, case: Case) -> Tile:
        return stair_flight(case.rise, case.tread, steps=5, approach=0.4, landing=0.4, lane_width=0.8, run_out=0.15)

    def command(self, case: Case, position: Floats, heading: Floats) -> Floats:
        rate = lane_yaw_rate(
            torch.from_numpy(position[:, 1]), torch.from_numpy(heading), lookahead=0.5, gain=2.0, limit=1.0
        )
        return super().command(case, position, heading) + np.outer(rate.numpy(), [0, 0, 1])


class JoystickCourse(Course):
    """Flat ground and a held command: standing, each axis at half and full stick, diagonals, and curves."""

    name = "joystick"
    time_limit = 5.0
    full_stick = (0.75, 0.5, 2.0)

    def cases(self, rises: Sequence[float], treads: Sequence[float], speeds: Sequence[float]) -> list[Case]:
        if rises or treads or speeds:
            raise ShappyError(
                "the joystick course is flat and has its own commands, so it takes no rise, tread or speed"
            )
        single = [share * axis for axis in np.eye(3) for share in (1, 0.5, -0.5, -1)]
        diagonals = [(0.7 * x, 0.7 * y, 0) for x in (1, -1) for y in (1, -1)]
        curves = [(0.7 * x, 0, 0.7 * yaw) for x in (1, -1) for yaw in (1, -1)]
        commands = np.array([(0, 0, 0), *single, *diagonals, *curves]) * self.full_stick
        return [Case(0.0, 0.0, *command) for command in (commands.round(3) + 0.0).tolist()]

    def tile(self, case: Case) -> Tile:
        return Tile()


register_course(StairCourse())
register_course(JoystickCourse())
