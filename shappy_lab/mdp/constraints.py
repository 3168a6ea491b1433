"""Constraint terms. Each returns (num_envs, constraints), which is above 0 by as much as a constraint is violated."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from shappy_lab.managers import SceneEntityCfg
from shappy_lab.mdp.observations import ROBOT
from shappy_lab.mdp.rewards import MotorHeat, joint_deviation, told_to_move

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


def joint_torque_limit(env: ManagerBasedRLEnv, limit: float, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Each joint's RMS torque over the control step, in N·m."""
    return env.scene[asset_cfg.name].data.mean_square_torque[:, asset_cfg.joint_ids].sqrt() - limit


class lasting_torque_limit(MotorHeat):
    """Each joint's RMS torque over about the last `time_constant` seconds, in N·m."""

    def __call__(self, env: ManagerBasedRLEnv, limit: float, time_constant: float = 1.0) -> Tensor:
        return self.warm_up(time_constant, env.scene.robot.data.mean_square_torque).sqrt() - limit


def joint_velocity_limit(env: ManagerBasedRLEnv, limit: float, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Each joint's speed, in rad/s."""
    return env.scene[asset_cfg.name].data.joint_vel[:, asset_cfg.joint_ids].abs() - limit


def joint_acceleration_limit(env: ManagerBasedRLEnv, limit: float, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Each joint's acceleration, in rad/s²."""
    return env.scene[asset_cfg.name].data.joint_acc[:, asset_cfg.joint_ids].abs() - limit


def joint_deviation_limit(env: ManagerBasedRLEnv, limit: float, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Each joint's distance from the default pose, in rad."""
    return joint_deviation(env, asset_cfg).abs() - limit


def action_rate_limit(env: ManagerBasedRLEnv, limit: float) -> Tensor:
    """Each action's change per second."""
    return (env.action_manager.action - env.action_manager.prev_action).abs() / env.step_dt - limit


def contact_force_limit(env: ManagerBasedRLEnv, limit: float, sensor_cfg: SceneEntityCfg) -> Tensor:
    """Each link's mean force over the control step, in N."""
    return env.scene[sensor_cfg.name].data.net_forces_w[:, sensor_cfg.body_ids].norm(dim=-1) - limit


def no_contact(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
    """1 if any of the links touches the ground."""
    return env.scene[sensor_cfg.name].data.in_contact[:, sensor_cfg.body_ids].any(dim=1).float()


def orientation_limit(env: ManagerBasedRLEnv, limit: float, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sine of the torso's tilt."""
    return env.scene[asset_cfg.name].data.projected_gravity_b[:, :2].norm(dim=1) - limit


def descent_speed_limit(env: ManagerBasedRLEnv, limit: float, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The torso's downward speed, in m/s."""
    return -env.scene[asset_cfg.name].data.root_lin_vel_w[:, 2] - limit


def min_air_time(env: ManagerBasedRLEnv, limit: float, command_name: str, sensor_cfg: SceneEntityCfg) -> Tensor:
    """At each touchdown under a command to move, how much shorter than `limit` the swing was, in s."""
    data = env.scene[sensor_cfg.name].data
    shortfall = ((limit - data.last_air_time) * data.first_contact)[:, sensor_cfg.body_ids]
    return shortfall * told_to_move(env, command_name)[:, None]


def feet_on_ground(env: ManagerBasedRLEnv, count: int, command_name: str, sensor_cfg: SceneEntityCfg) -> Tensor:
    """Under a command to move, how far the number of feet in contact is from `count`."""
    touching = env.scene[sensor_cfg.name].data.in_contact[:, sensor_cfg.body_ids].float().sum(dim=1)
    return (touching - count).abs() * told_to_move(env, command_name)
