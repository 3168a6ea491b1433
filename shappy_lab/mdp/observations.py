"""Observation terms. Each returns (num_envs, width)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Positive
from shappy_lab.managers import ManagerTermBase, ObservationTermCfg, SceneEntityCfg
from shappy_lab.mdp import mirror
from shappy_lab.mdp.mirror import mirrored
from shappy_lab.rotations import rotate_xy

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

ROBOT = SceneEntityCfg("robot")


@mirrored(mirror.VECTOR)
def base_lin_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The torso's velocity in its own frame, in m/s."""
    return env.scene[asset_cfg.name].data.root_lin_vel_b


@mirrored(mirror.ANGULAR)
def base_ang_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The torso's angular velocity in its own frame, in rad/s."""
    return env.scene[asset_cfg.name].data.root_ang_vel_b


@mirrored(mirror.VECTOR)
def projected_gravity(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The direction of gravity in the torso frame: (0, 0, −1) when level."""
    return env.scene[asset_cfg.name].data.projected_gravity_b


@mirrored(mirror.VECTOR)
def level_up_axis(env: ManagerBasedRLEnv) -> Tensor:
    """The constant (0, 0, 1): the wanted up-axis of a controller that can be asked to lean."""
    return torch.nn.functional.pad(torch.ones(env.num_envs, 1, device=env.device), (2, 0))


@mirrored(lambda env, params, width: env.command_manager.get_term(params["command_name"]).mirror())
def generated_commands(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """The named command."""
    return env.command_manager.get_command(command_name)


@mirrored(mirror.VECTOR)
def root_pos_w(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The torso's position from the tile's spawn point, in m."""
    return env.scene[asset_cfg.name].data.root_pos_w - env.scene.env_origins


@mirrored(mirror.UNCHANGED)
def base_pos_z(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The torso's height in the world frame, in m."""
    return env.scene[asset_cfg.name].data.root_pos_w[:, 2:]


@mirrored(mirror.joint_angles)
def joint_pos(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT, from_ref: bool = True) -> Tensor:
    """Joint angles as the encoders read them, in rad. With `from_ref`, less each joint's `ref` in the robot's file."""
    data = env.scene[asset_cfg.name].data
    return (data.joint_pos + data.encoder_offset - data.joint_ref * from_ref)[:, asset_cfg.joint_ids]


@mirrored(mirror.joints)
def joint_pos_rel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The encoders' angles less the default pose, in rad."""
    data = env.scene[asset_cfg.name].data
    return (data.joint_pos + data.encoder_offset - data.default_joint_pos)[:, asset_cfg.joint_ids]


@mirrored(mirror.joints)
def joint_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Joint speeds in rad/s."""
    return env.scene[asset_cfg.name].data.joint_vel[:, asset_cfg.joint_ids]


@mirrored(mirror.joints)
def joint_vel_rel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The same, because the default speeds are 0."""
    return joint_vel(env, asset_cfg)


@mirrored(mirror.joints)
def joint_effort(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Motor torques in N·m."""
    return env.scene[asset_cfg.name].data.applied_torque[:, asset_cfg.joint_ids]


@mirrored(mirror.actions)
def last_action(env: ManagerBasedRLEnv) -> Tensor:
    """The policy's previous output, before scaling and delay."""
    return env.action_manager.action


@mirrored(mirror.rays)
def height_scan(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg, offset: float = 0.5) -> Tensor:
    """Height of the scanner's link above the ground at each ray, less `offset`, in m."""
    return env.scene[sensor_cfg.name].data.clearance - offset


@mirrored(mirror.feet)
def foot_clearance(env: ManagerBasedRLEnv) -> Tensor:
    """The gap between each foot's sole and the ground straight below it, in m: (num_envs, feet)."""
    feet = env.scene.robot.data.foot_pos_w
    return feet[..., 2] - env.scene.robot.layout.foot_radius - env.scene.terrain.height_at(feet)


@mirrored(mirror.contacts)
def contact_state(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
    """1 for each link that touches the ground, else 0."""
    return env.scene[sensor_cfg.name].data.in_contact[:, sensor_cfg.body_ids].float()


@mirrored(mirror.contacts)
def contact_force(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
    """The ground's force on each link in N: forward, left and up from the robot's heading."""
    force = env.scene[sensor_cfg.name].data.net_forces_w[:, sensor_cfg.body_ids]
    planar = rotate_xy(-env.scene.robot.data.heading_w[:, None], force[..., :2])
    return torch.cat([planar, force[..., 2:]], dim=-1).flatten(1)


@mirrored(mirror.contacts)
def air_time(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
    """Seconds since each link last touched the ground."""
    return env.scene[sensor_cfg.name].data.current_air_time[:, sensor_cfg.body_ids]


@mirrored(mirror.UNCHANGED)
def tile_parameters(env: ManagerBasedRLEnv) -> Tensor:
    """The tile's rise and tread, in m."""
    return torch.stack([env.scene.terrain.rise, env.scene.terrain.tread], dim=1)


@mirrored(mirror.UNCHANGED)
def next_opening(env: ManagerBasedRLEnv, reach: Positive) -> Tensor:
    """How far ahead the next bar or slit begins and ends, its width and its height, each up to `reach`, in m.

    A scan from above shows neither. One that begins further off than `reach` gives `reach` four times.
    """
    x = env.scene.robot.data.root_pos_w[:, 0]
    opening = env.scene.terrain.next_opening(x - env.scene.robot.layout.stance_length)
    values = torch.cat([opening[:, :2] - x[:, None], opening[:, 2:]], dim=1).clamp(max=reach)
    return torch.where(values[:, :1] < reach, values, reach)


@mirrored(mirror.signs(-1, -1, 1))
def lane_pose(env: ManagerBasedRLEnv) -> Tensor:
    """Leftward offset from the lane's centre in m, the sine of the heading, and 1. All 0 on a tile with no lane."""
    data = env.scene.robot.data
    pose = torch.stack([data.root_pos_w[:, 1], data.heading_w.sin(), torch.ones_like(data.heading_w)], dim=1)
    return pose * env.scene.terrain.has_lane[:, None]


@mirrored(mirror.UNCHANGED)
def action_delay(env: ManagerBasedRLEnv, action_name: str) -> Tensor:
    """This episode's delay of the named joint position action, in control steps."""
    return env.action_manager.get_term(action_name).lag[:, None] / env.cfg.decimation  # type: ignore[attr-defined]


@mirrored(mirror.signs(1, 1, 1, 1, -1, 1, 1, 1))
class physical_parameters(ManagerTermBase):
    """Eight values that randomisation draws.

    They are the ground's friction and contact time constant (in 20 ms), the robot's mass, the shift of the torso's
    centre of mass (in 10 cm), and the mean stiffness and damping. Mass and gains are relative to their nominal values.
    """

    def __init__(self, cfg: ObservationTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._friction, self._solref, self._mass, self._centre = map(
            env.sim.field, ("geom_friction", "geom_solref", "body_mass", "body_ipos")
        )
        layout = env.scene.robot.layout
        self._nominal_centre = env.sim.nominal("body_ipos")[1]
        self._totals = [max(float(x.sum()), 1e-9) for x in (env.sim.model.body_mass, layout.stiffness, layout.damping)]

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        robot, floor = env.scene.robot, env.scene.terrain.geoms.start
        mass, stiffness, damping = (
            values.sum(dim=1, keepdim=True) / total
            for values, total in zip((self._mass, robot.stiffness, robot.damping), self._totals, strict=True)
        )
        ground = [self._friction[:, floor, :1], self._solref[:, floor, :1] / 0.02]
        parts = [*ground, mass, 10 * (self._centre[:, 1] - self._nominal_centre), stiffness, damping]
        return torch.cat([part.float() for part in parts], dim=1)
