"""Events that set the robot's state. `mask` selects the environments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from shappy_lab.config import Range
from shappy_lab.managers import EventTermCfg, ManagerTermBase, SceneEntityCfg
from shappy_lab.mdp.observations import ROBOT
from shappy_lab.rotations import quat_from_euler_xyz
from shappy_lab.tensors import index_list, put_columns, uniform

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

Axis = Literal["x", "y", "z", "roll", "pitch", "yaw"]
_AXES = ("x", "y", "z", "roll", "pitch", "yaw")


def draw_axes(env: ManagerBasedRLEnv, ranges: Mapping[Axis, Range], *shape: int, axes: int = 6) -> Tensor:
    """Uniform draws, (num_envs, *shape, axes), that are 0 on the axes that `ranges` leaves out."""
    size, bounds = (env.num_envs, *shape), [ranges.get(axis) for axis in _AXES[:axes]]  # type: ignore[call-overload]
    zero = torch.zeros(size, device=env.device)
    return torch.stack([zero if b is None else uniform(b, *size, device=env.device) for b in bounds], dim=-1)


def reset_root_state_uniform(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    pose_range: dict[Axis, Range],
    velocity_range: dict[Axis, Range],
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Draw the torso's pose around the spawn point, and its velocity. The height follows the ground at the new spot."""
    robot, pose = env.scene[asset_cfg.name], draw_axes(env, pose_range)
    position = robot.data.default_root_pos + pose[:, :3]
    position = position + torch.nn.functional.pad(env.scene.terrain.height_at(position[:, None], headroom=0.0), (2, 0))
    robot.write_root_pose_to_sim(torch.cat([position, quat_from_euler_xyz(*pose[:, 3:].unbind(1))], dim=1), mask)
    if velocity_range:
        robot.write_root_velocity_to_sim(draw_axes(env, velocity_range), mask)


def _write_joints(env: ManagerBasedRLEnv, mask: Tensor, angle: Tensor, speed: Range, asset: SceneEntityCfg) -> None:
    robot = env.scene[asset.name]
    angle = angle.clamp(*robot.data.joint_pos_limits.unbind(-1))[:, asset.joint_ids]
    robot.write_joint_state_to_sim(angle, uniform(speed, *angle.shape, device=env.device), mask, asset.joint_ids)


def reset_joints_by_offset(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    position_range: Range,
    velocity_range: Range,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Add a draw to each default angle, within the joint's range, and draw each speed."""
    default = env.scene[asset_cfg.name].data.default_joint_pos
    angle = default + uniform(position_range, *default.shape, device=env.device)
    _write_joints(env, mask, angle, velocity_range, asset_cfg)


def reset_joints_by_scale(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    position_range: Range,
    velocity_range: Range,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Multiply each default angle by a draw, within the joint's range. Speeds are 0, as any multiple of theirs is."""
    default = env.scene[asset_cfg.name].data.default_joint_pos
    angle = default * uniform(position_range, *default.shape, device=env.device)
    _write_joints(env, mask, angle, (0.0, 0.0), asset_cfg)


def push_by_setting_velocity(
    env: ManagerBasedRLEnv, mask: Tensor, velocity_range: dict[Axis, Range], asset_cfg: SceneEntityCfg = ROBOT
) -> None:
    """Add a draw to the torso's velocity in the world frame."""
    robot = env.scene[asset_cfg.name]
    robot.write_root_velocity_to_sim(robot.read_root_velocity_from_sim() + draw_axes(env, velocity_range), mask)


class BodyEvent(ManagerTermBase):
    """An event on the bodies of `asset_cfg`. A foot stands for the body that carries it."""

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        links = env.scene.robot.layout.link_bodies
        chosen = {links[link] for link in index_list(cfg.params["asset_cfg"].body_ids, len(links))}
        self.bodies = torch.tensor(sorted(chosen), device=env.device)


class apply_external_force_torque(BodyEvent):
    """Draw a force and a torque in the world frame, which act on each body until the next draw or reset."""

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        force_range: Range,
        torque_range: Range,
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        parts = [uniform(b, env.num_envs, len(self.bodies), 3, device=env.device) for b in (force_range, torque_range)]
        put_columns(env.sim.xfrc_applied, mask, self.bodies, torch.cat(parts, dim=-1))
