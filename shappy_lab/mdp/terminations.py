"""Termination terms. Each returns a boolean (num_envs,)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Annotated

import torch
from pydantic import AfterValidator
from torch import Tensor

from shappy_lab.config import Positive
from shappy_lab.managers import ManagerTermBase, SceneEntityCfg, TerminationTermCfg
from shappy_lab.mdp.observations import ROBOT
from shappy_lab.rotations import rotate_xy
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

_SLOWEST = 0.12
"""In m/s. A slower command need not be followed."""


def _in_radians(angle: float) -> float:
    if not 0 <= angle <= math.pi:
        raise ValueError("a tilt is from 0 to π; it is given in radians")
    return angle


Tilt = Annotated[float, AfterValidator(_in_radians)]


def time_out(env: ManagerBasedRLEnv) -> Tensor:
    """The episode has reached `episode_length_s`."""
    return env.episode_length_buf >= env.max_episode_length


def bad_orientation(env: ManagerBasedRLEnv, limit_angle: Tilt, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The torso tilts by more than `limit_angle`, in rad."""
    return (-env.scene[asset_cfg.name].data.projected_gravity_b[:, 2]).clamp(-1, 1).acos() > limit_angle


def root_height_below_minimum(
    env: ManagerBasedRLEnv, minimum_height: float, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The torso is less than `minimum_height`, in m, above the mean ground under it."""
    return env.scene[asset_cfg.name].data.root_pos_w[:, 2] - env.scene.ground.height < minimum_height


def illegal_contact(env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg) -> Tensor:
    """One of the links bears more than `threshold`, in N."""
    return (env.scene[sensor_cfg.name].data.peak_force[:, sensor_cfg.body_ids] > threshold).any(dim=1)


def tile_crossed(env: ManagerBasedRLEnv) -> Tensor:
    """Every foot is past the tile's finish, inside the lane. Use it with `time_out=True`."""
    return env.scene.terrain.crossed(env.scene.robot.data.foot_pos_w)


def left_lane(env: ManagerBasedRLEnv) -> Tensor:
    """A foot is off the side of the lane. Without this failure, walking around an obstacle would be free."""
    return env.scene.terrain.outside_lane(env.scene.robot.data.foot_pos_w)


def fell_into_hole(env: ManagerBasedRLEnv, depth: Positive) -> Tensor:
    """On a tile with holes, a foot is more than `depth`, in m, below its lowest ground."""
    terrain = env.scene.terrain
    ground = torch.minimum(terrain.lowest_ground, terrain.env_origins[:, 2])
    return (env.scene.robot.data.foot_pos_w[..., 2].amin(dim=1) < ground - depth) & terrain.has_holes


class stuck_in_lane(ManagerTermBase):
    """Sent along its lane, the robot has got less than `distance`, in m, further in `patience` seconds.

    As a failure it makes refusing an obstacle as bad as falling on it, which lets penalties be strong.
    """

    def __init__(self, cfg: TerminationTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._mark, self._waited = env.sim.zeros(), env.sim.zeros()

    def reset(self, mask: Tensor) -> None:
        put(self._mark, mask, 0.0)
        put(self._waited, mask, 0.0)

    def __call__(self, env: ManagerBasedRLEnv, distance: Positive, patience: Positive) -> Tensor:
        along = env.scene.robot.data.root_pos_w[:, 0]
        restart = (along > self._mark + distance) | ~env.command_manager.sent_along_lane()
        self._waited += env.step_dt
        put(self._mark, restart, along)
        put(self._waited, restart, 0.0)
        return self._waited > patience


class ignores_command(ManagerTermBase):
    """Told to back off, turn or walk, the robot has fallen `patience` seconds behind a `share` of the command.

    It does for these commands what `stuck_in_lane` does for going onward. Without it, a robot on a stair learns that
    wedging itself in is safer than obeying. Without a `command_name`, all commands count together.
    """

    def __init__(self, cfg: TerminationTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._behind = env.sim.zeros()
        self._metres = torch.tensor([1.0, 1.0, 1.5 * env.scene.robot.layout.stance_length], device=env.device)
        """What a unit of each axis is worth."""

    def reset(self, mask: Tensor) -> None:
        put(self._behind, mask, 0.0)

    def __call__(
        self, env: ManagerBasedRLEnv, patience: Positive, share: Positive = 0.4, command_name: str | None = None
    ) -> Tensor:
        data = env.scene.robot.data
        term = env.command_manager if command_name is None else env.command_manager.get_term(command_name)
        wanted = term.ideal_velocity() * self._metres
        planar = rotate_xy(-data.heading_w, data.root_lin_vel_w[:, :2])
        actual = torch.cat([planar, data.root_ang_vel_w[:, 2:]], dim=1) * self._metres
        size = wanted.square().sum(dim=1)
        achieved = (actual * wanted).sum(dim=1) / size.clamp(min=_SLOWEST**2)
        behind = self._behind + env.step_dt * (1 - achieved / share).clamp(-2, 2)
        self._behind.copy_(behind.clamp(min=0) * ((size > _SLOWEST**2) & ~term.sent_along_lane()))
        return self._behind > patience
