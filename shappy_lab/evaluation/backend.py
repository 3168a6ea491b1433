"""What a course needs from whatever simulates the robot and runs its policy."""

import functools
import typing
from dataclasses import dataclass

import numpy as np
import torch

from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.evaluation.course import Draws
from shappy_lab.evaluation.protocol import Protocol
from shappy_lab.rotations import quat_to_matrix
from shappy_lab.scene import Tile
from shappy_lab.scene.layout import RobotLayout


@dataclass(frozen=True)
class Reading:
    """Some robots after one control step. The second dimension of the last six is the physics step."""

    pose: Floats
    """Position and quaternion: (robots, 7)."""
    feet: Floats
    velocity: Floats
    """The torso's linear velocity in the world frame, then its angular velocity in its own."""
    torque: Floats
    foot_force: Floats
    joint_speed: Floats
    torso_force: Floats
    foot_support: Floats
    """The size of the vertical part of `foot_force`."""

    @functools.cached_property
    def _attitude(self) -> tuple[Floats, Floats]:
        return attitude(self.pose)

    @property
    def heading(self) -> Floats:
        return self._attitude[0]

    @property
    def gravity(self) -> Floats:
        """Its direction in the torso frame."""
        return self._attitude[1]


def attitude(pose: Floats) -> tuple[Floats, Floats]:
    """The heading, and the direction of gravity in the torso frame."""
    axes = quat_to_matrix(torch.from_numpy(pose[:, 3:7])).numpy()
    return np.arctan2(axes[:, 1, 0], axes[:, 0, 0]), -axes[:, 2]


class EvaluationBackend(typing.Protocol):
    simulator: str
    """For the report: which simulation judged the policy."""
    batch_size: int
    mixes_tiles: bool
    """Whether the robots of one batch can be on different tiles."""
    protocol: Protocol
    layout: RobotLayout
    period: float
    fade_seconds: float

    def start(self, tiles: list[Tile], variants: Ids, draws: Draws) -> None:
        """Stand one robot for each trial on its variant of `tiles`, with its policy ready for the first tick."""

    def step(self, ids: Ids, command: Floats, fade: float, kick: Floats) -> Reading:
        """Add `kick` to the planar velocity of the robots `ids`, and run them for one control step."""
