"""Drivers: what the stick does during a batch of trials, and whether each robot did what was asked."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.mdp.commands import lane_yaw_rate
from shappy_lab.rotations import wrap_to_pi
from shappy_lab.scene import Tile
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.route import RouteProgress

_STEERING_GAIN, _STEERING_LIMIT = 2.0, 1.0


Measured = Mapping[str, Any]
"""One trial's measures, by name."""


class Driver:
    """Holds one command: forward and leftward speed in m/s, and yaw rate in rad/s."""

    def __init__(self, held: tuple[float, float, float]) -> None:
        self._held = held

    def start(self, count: int, period: float) -> None:
        """A batch of `count` trials begins. `command` will be called every `period` seconds."""

    def command(self, ids: Ids, position: Floats, heading: Floats) -> Floats:
        """The command, (robots, 3), for the robots `ids`, whose trials are still running and who are at these poses."""
        return np.tile(np.array(self._held, dtype=float), (len(ids), 1))

    def obeyed(self, robot: int, measured: Measured) -> bool:
        """Whether a robot that has got across, or has stayed up, also did all else that was asked."""
        return True

    def stopping_distance(self, robot: int) -> float | None:
        """How far it moved after the stick was released, in m, if it was."""
        return None


class Idle(Driver):
    """Does nothing. The robot must stand: with its joints nearly still, and without straining a motor."""

    def __init__(self, max_joint_speed: float, max_torque: float) -> None:
        super().__init__((0.0, 0.0, 0.0))
        self._max_joint_speed = max_joint_speed
        self._max_torque = max_torque

    def obeyed(self, robot: int, measured: Measured) -> bool:
        is_still = measured["mean_joint_speed"] < self._max_joint_speed
        return is_still and measured["hottest_joint_rms_torque"] <= self._max_torque


class Joystick(Driver):
    """Holds one command, which the robot must follow on average, within these errors in m/s and rad/s."""

    def __init__(self, held: tuple[float, float, float], velocity_error: float, yaw_rate_error: float) -> None:
        super().__init__(held)
        self._within = {"velocity_error": velocity_error, "yaw_rate_error": yaw_rate_error}

    def obeyed(self, robot: int, measured: Measured) -> bool:
        return all(measured[name] <= most for name, most in self._within.items())


class FollowsRoute(Driver):
    """Steers along the tile's route."""

    def __init__(self, tile: Tile, robot: RobotLayout, speed: float, lookahead: float) -> None:
        super().__init__((speed, 0.0, 0.0))
        self._tile = tile
        self._robot = robot
        self._lookahead = lookahead

    def start(self, count: int, period: float) -> None:
        self._progress = RouteProgress(self._tile, self._robot, count)

    def command(self, ids: Ids, position: Floats, heading: Floats) -> Floats:
        self._progress.advance(ids, position)
        return self._progress.command(ids, position, heading, self._held[0], self._lookahead)


class Steered(Driver):
    """Sends the robot forward, and steers for the point `lookahead` ahead on a line from the start at `bearing`."""

    def __init__(self, speed: float, lookahead: float, bearing: float = 0.0) -> None:
        super().__init__((speed, 0.0, 0.0))
        self._lookahead = lookahead
        self._bearing = bearing

    def command(self, ids: Ids, position: Floats, heading: Floats) -> Floats:
        offset = torch.from_numpy(position[:, 1] * math.cos(self._bearing) - position[:, 0] * math.sin(self._bearing))
        yaw = torch.from_numpy(heading - self._bearing)
        command = super().command(ids, position, heading)
        command[:, 2] = lane_yaw_rate(offset, yaw, self._lookahead, _STEERING_GAIN, _STEERING_LIMIT).numpy()
        return command


class Interrupted(Driver):
    """Drives as `onward` does, but once the torso passes x = `at`, holds another command for `seconds`."""

    def __init__(self, onward: Driver, at: float, held: tuple[float, float, float], seconds: float) -> None:
        super().__init__(held)
        self._onward = onward
        self._at = at
        self.seconds = seconds

    def start(self, count: int, period: float) -> None:
        self._ticks_left = np.full(count, round(self.seconds / period))
        self._began = np.zeros(count, dtype=bool)
        self._origin = np.zeros((count, 2))
        self._heading = np.zeros(count)
        self.farthest = np.zeros(count)
        """The torso's largest horizontal distance from where the interruption began."""
        self.retreat = np.zeros(count)
        """The same, backward along the lane."""
        self.turned = np.zeros(count)

    def _is_done(self, ids: Ids) -> NDArray[np.bool_]:
        return self._ticks_left[ids] <= 0

    def command(self, ids: Ids, position: Floats, heading: Floats) -> Floats:
        beginning = ~self._began[ids] & (position[:, 0] >= self._at)
        self._began[ids[beginning]] = True
        self._origin[ids[beginning]] = position[beginning, :2]
        self._heading[ids[beginning]] = heading[beginning]

        holding = self._began[ids] & ~self._is_done(ids)
        held = ids[holding]
        moved = position[holding, :2] - self._origin[held]
        self.farthest[held] = np.maximum(self.farthest[held], np.hypot(*moved.T))
        self.retreat[held] = np.maximum(self.retreat[held], -moved[:, 0])
        self.turned[held] += wrap_to_pi(torch.from_numpy(heading[holding] - self._heading[held])).numpy()
        self._heading[held] = heading[holding]
        self._ticks_left[held] -= 1
        onward = self._onward.command(ids, position, heading)
        return np.where(holding[:, None], super().command(ids, position, heading), onward)


class Release(Interrupted):
    """Lets go of the stick. The robot must stay `within` a distance of where that happened."""

    def __init__(self, onward: Driver, at: float, seconds: float, within: float) -> None:
        super().__init__(onward, at, (0.0, 0.0, 0.0), seconds)
        self._within = within

    def stopping_distance(self, robot: int) -> float | None:
        return float(self.farthest[robot]) if self._began[robot] else None

    def obeyed(self, robot: int, measured: Measured) -> bool:
        return bool(self.farthest[robot] <= self._within)


class BackOff(Interrupted):
    """Pulls the stick back. The robot must retreat at least a quarter as far as it is told to."""

    def __init__(self, onward: Driver, at: float, seconds: float, speed: float) -> None:
        super().__init__(onward, at, (-speed, 0.0, 0.0), seconds)
        self._least = speed * seconds / 4

    def obeyed(self, robot: int, measured: Measured) -> bool:
        return bool(self.retreat[robot] >= self._least)


class TurnRound(Interrupted):
    """Turns the robot on the spot through a full circle, which may take twice as long as it should."""

    def __init__(self, onward: Driver, at: float, rate: float) -> None:
        super().__init__(onward, at, (0.0, 0.0, rate), seconds=2 * math.tau / rate)

    def _is_done(self, ids: Ids) -> NDArray[np.bool_]:
        return super()._is_done(ids) | (self.turned[ids] >= math.tau)

    def obeyed(self, robot: int, measured: Measured) -> bool:
        return bool(self.turned[robot] >= math.tau)
