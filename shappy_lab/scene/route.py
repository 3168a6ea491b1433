"""Robots on a route of straight legs: how far along each is, how to steer it, and whether it has arrived."""

import numpy as np
from numpy.typing import NDArray

from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.tiles import Tile

Floats = NDArray[np.float64]
Ids = NDArray[np.intp]

_STEERING_GAIN = 2.0
_STEERING_LIMIT = 1.0
_WALKS_WITHIN = (0.35, 0.8)
"""Between these bearing errors, in rad, the operator eases off, and then turns the robot on the spot."""
_STANDS_WITHIN = (0.45, 2.0)
"""A torso between these multiples of its standing height above some ground is on that ground."""


class RouteProgress:
    """A robot takes the legs in order, so a route may pass the same place twice."""

    def __init__(self, tile: Tile, robot: RobotLayout, count: int) -> None:
        corners = np.array(tile.route)
        self._starts = corners[:-1, :2]
        legs = np.diff(corners[:, :2], axis=0)
        self._lengths = np.linalg.norm(legs, axis=1)
        self._directions = legs / self._lengths[:, None]
        self._end_level = corners[-1, 2]
        self._half_lane = tile.lane_width / 2
        self._robot = robot
        self.leg = np.zeros(count, dtype=int)

    def _along(self, legs: NDArray[np.int64], position: Floats) -> Floats:
        return ((position[..., :2] - self._starts[legs]) * self._directions[legs]).sum(axis=-1)

    def advance(self, ids: Ids, position: Floats) -> None:
        legs = self.leg[ids]
        at_corner = self._along(legs, position) > self._lengths[legs] - 0.3 * self._robot.stance_length
        self.leg[ids] = np.minimum(legs + at_corner, len(self._lengths) - 1)

    def distance(self, ids: Ids, position: Floats) -> Floats:
        """From the start, along the route."""
        legs = self.leg[ids]
        return (self._lengths.cumsum() - self._lengths)[legs] + self._along(legs, position)

    def command(self, ids: Ids, position: Floats, heading: Floats, speed: float, lookahead: float) -> Floats:
        """Forward, and a yaw rate toward the point `lookahead` ahead on the present leg: (robots, 3)."""
        legs = self.leg[ids]
        ahead = self._starts[legs] + self._directions[legs] * (self._along(legs, position) + lookahead)[:, None]
        error = np.angle(np.exp(-1j * heading) * ((ahead - position[:, :2]) @ [1, 1j]))
        forward = speed * np.where(legs > 0, np.interp(np.abs(error), _WALKS_WITHIN, (1, 0)), 1)
        return np.stack([forward, 0 * error, (_STEERING_GAIN * error).clip(-_STEERING_LIMIT, _STEERING_LIMIT)], axis=1)

    def outside_lane(self, ids: Ids, feet: Floats) -> NDArray[np.bool_]:
        """Whether a foot is too far from the present leg and from the one before."""
        gaps = []
        for legs in (self.leg[ids, None], np.maximum(self.leg[ids, None] - 1, 0)):
            along = self._along(legs, feet).clip(0, self._lengths[legs])
            nearest = self._starts[legs] + self._directions[legs] * along[..., None]
            gaps.append(np.linalg.norm(feet[..., :2] - nearest, axis=-1))
        return np.minimum(*gaps).max(axis=1) > self._half_lane

    def arrived(self, ids: Ids, position: Floats) -> NDArray[np.bool_]:
        """Whether the torso is past the end, and on the ground that the route ends on: not under it."""
        height = (position[:, 2] - self._end_level) / self._robot.standing_height
        is_past = (self.leg[ids] == len(self._lengths) - 1) & (self.distance(ids, position) >= self._lengths.sum())
        return is_past & (height > _STANDS_WITHIN[0]) & (height < _STANDS_WITHIN[1])
