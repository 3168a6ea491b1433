"""How a trial ends."""

import math

import numpy as np
from numpy.typing import NDArray

from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.evaluation.backend import Reading
from shappy_lab.scene import Tile
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.route import RouteProgress

OUTCOMES = ("crossed", "fell", "stalled_before", "stalled_on", "left_lane", "disobeyed")
CROSSED, FELL, STALLED_BEFORE, STALLED_ON, LEFT_LANE, DISOBEYED = range(len(OUTCOMES))
RUNNING = -1

_FALLEN_TILT = 1.2
_LYING_TILT = 0.6


class Judge:
    """Follows a batch of robots, each on its tile."""

    def __init__(self, tiles: list[Tile], robot: RobotLayout, tilt_stop: float) -> None:
        self._front = robot.front_feet
        self._start = np.array([tile.start for tile in tiles])
        self._finish = np.array([tile.finish for tile in tiles])
        self._half_lane = np.array([tile.lane_width / 2 for tile in tiles])
        holes = np.array([tile.hole_below for tile in tiles])
        hanging = np.array([tile.lowest_ground for tile in tiles]) - robot.stance_length
        self._pit = np.where(holes > -math.inf, np.maximum(holes, hanging), holes)
        self._fallen_tilt = min(_FALLEN_TILT, tilt_stop)
        self._route = RouteProgress(tiles[0], robot, len(tiles)) if tiles[0].route else None
        self._past_first = np.zeros(len(tiles), dtype=bool)
        self._lying = np.zeros(len(tiles), dtype=bool)
        self.outcome = np.full(len(tiles), RUNNING)

    def distance(self, ids: Ids, now: Reading) -> Floats:
        """Of each torso along its lane."""
        return now.pose[:, 0] if self._route is None else self._route.distance(ids, now.pose)

    def watch(self, ids: Ids, now: Reading) -> None:
        if self._route is None:
            front = now.feet[:, self._front, 0].min(axis=1)
            left = np.abs(now.feet[..., 1]).max(axis=1) > self._half_lane[ids]
            crossed = now.feet[..., 0].min(axis=1) > self._finish[ids]
        else:
            self._route.advance(ids, now.pose)
            front = self._route.distance(ids, now.pose)
            left = self._route.outside_lane(ids, now.feet)
            crossed = self._route.arrived(ids, now.pose)
        self._past_first[ids] |= front > self._start[ids]
        self._lying[ids] = np.maximum(now.gravity[:, 0], np.abs(now.gravity[:, 1])) > math.sin(_LYING_TILT)
        fell = ~(-now.gravity[:, 2] >= math.cos(self._fallen_tilt)) | (now.pose[:, 2] < self._pit[ids])
        self.outcome[ids] = np.select([fell, left, crossed], [FELL, LEFT_LANE, CROSSED], RUNNING)

    def final_outcomes(self) -> NDArray[np.int64]:
        """With those whose time has run out judged too."""
        upright = np.select([self._finish == math.inf, self._past_first], [CROSSED, STALLED_ON], STALLED_BEFORE)
        return np.where(self.outcome == RUNNING, np.where(self._lying, FELL, upright), self.outcome)
