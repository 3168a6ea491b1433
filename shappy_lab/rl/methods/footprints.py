"""The ground ahead of a robot, as its own feet later find it. Only joint angles, torques and the IMU are read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import torch
from torch import Tensor, nn

from shappy_lab.errors import ConfigError
from shappy_lab.rotations import quat_apply, quat_from_euler_xyz, quat_to_matrix
from shappy_lab.scene.layout import RobotLayout

_GRAVITY = 9.81
_DAMPING = 1e-5
"""In m². It keeps the force of a straight leg finite."""
_LOADS = (0.1, 0.5)
"""Trust that a foot is on the ground grows between these shares of the robot's weight."""
_SLIP = 0.17
"""A foot that moves at this share of √(g · standing height) keeps a quarter of its trust."""
_SMOOTHING = (0.08, 0.08, 0.06, 0.03, 0.02, 0.014)
"""In s, for each pass of the odometry."""


class Senses(NamedTuple):
    """Each is (steps, robots, width), with the joints in the robot's order."""

    joint_pos: Tensor
    joint_effort: Tensor
    projected_gravity: Tensor
    base_ang_vel: Tensor


class Legs(nn.Module):
    """Forward kinematics as a product of rotations about the joints' axes in the default pose."""

    def __init__(self, layout: RobotLayout, model: mujoco.MjModel) -> None:
        super().__init__()
        chains = []
        for foot in layout.feet:
            bodies = [foot.body]
            while bodies[-1]:
                bodies.append(int(model.body_parentid[bodies[-1]]))
            chains.append([n for n, joint in enumerate(layout.joints) if model.jnt_bodyid[joint] in bodies])
        hinged = (model.jnt_type[layout.joints] == mujoco.mjtJoint.mjJNT_HINGE).all()
        if not hinged or layout.looped_joints or {len(chain) for chain in chains} != {3}:
            raise ConfigError("finding footprints needs legs of three hinges each, without a linkage")
        joints = torch.tensor(chains)
        constants = {
            "joints": joints,
            "default": torch.tensor(layout.default_joint_pos).float()[joints],
            "anchors": torch.tensor(layout.joint_anchors).float()[joints],
            "axes": torch.tensor(layout.joint_axes).float()[joints],
            "feet": torch.tensor(layout.default_link_pos[layout.foot_ids]).float(),
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)
        self.weight = layout.mass * _GRAVITY
        self.rest_height = layout.standing_height - layout.foot_radius
        """Of the torso over the feet's centres."""

    def forward(self, joint_pos: Tensor, joint_effort: Tensor) -> tuple[Tensor, Tensor]:
        """Where each foot is, and the force of the ground on it, in the torso frame: (..., feet, 3)."""
        joints, default, anchors, axes, feet = self.buffers()
        half_angles = (joint_pos[..., joints] - default)[..., None] / 2
        turns = torch.cat([half_angles.cos(), half_angles.sin() * axes], dim=-1)
        columns: list[Tensor] = []
        for joint in (2, 1, 0):
            turn = turns[..., joint, :]
            arm = quat_apply(turn, (feet - anchors[:, joint]).expand_as(turn[..., 1:]))
            feet = anchors[:, joint] + arm
            own = torch.linalg.cross(axes[:, joint].expand_as(arm), arm)
            columns = [own, *(quat_apply(turn, column) for column in columns)]
        jacobian = torch.stack(columns, dim=-1)
        gram = jacobian @ jacobian.mT + _DAMPING * torch.eye(3, device=feet.device)
        forces = torch.linalg.solve_ex(gram, -jacobian @ joint_effort[..., joints, None]).result  # Jᵀ f = −τ
        return feet, forces[..., 0]


def _angles(senses: Senses, period: float) -> tuple[Tensor, Tensor, Tensor]:
    """The torso's roll and pitch from gravity, and yaw from the integrated gyro."""
    up = nn.functional.normalize(-senses.projected_gravity, dim=-1)
    roll = torch.atan2(up[..., 1], up[..., 2])
    pitch = -up[..., 0].clamp(-0.99, 0.99).asin()
    rates = senses.base_ang_vel
    yaw = (period * (rates[..., 1] * roll.sin() + rates[..., 2] * roll.cos()) / pitch.cos()).cumsum(dim=0)
    return roll, pitch, yaw


def _smoothed(values: Tensor, steps: float, reach: int) -> Tensor:
    """Along the first dimension, by a Gaussian with faint tails, which bridge a flight. It is not normalised."""
    kernel = (-0.5 * (torch.arange(-reach, reach + 1, device=values.device) / steps).square()).exp() + 1e-4
    windows = nn.functional.pad(values.movedim(0, -1), (reach, reach)).unfold(-1, len(kernel), 1)
    return (windows @ kernel).movedim(-1, 0)


def _odometry(feet: Tensor, loads: Tensor, period: float, slip: float) -> tuple[Tensor, Tensor]:
    """The torso's path, and how firmly each foot stood.

    Feet on the ground stay where they are. But a leg that swings or slips can look loaded, so each pass distrusts the
    feet that disagree with the last one's velocity, and then smooths less.
    """
    moves = -feet.diff(dim=0)
    trust = loaded = (loads[:-1, ..., None].clamp(*_LOADS) - _LOADS[0]) / (_LOADS[1] - _LOADS[0])
    reach = math.ceil(2 * _SMOOTHING[0] / period)
    for seconds in _SMOOTHING:
        moved, total = (_smoothed(values.sum(dim=2), seconds / period, reach) for values in (trust * moves, trust))
        torso = moved / total.clamp(min=1e-9)
        speeds = (moves - torso[:, :, None]).norm(dim=-1, keepdim=True) / period
        trust = loaded / (1 + (speeds / slip).square()).square()
    return torch.cat([torch.zeros_like(torso[:1]), torso.cumsum(dim=0)]), torch.cat([trust[:1], trust])[..., 0]


def ground_ahead(
    legs: Legs,
    senses: Senses,
    episodes: Tensor,
    period: float,
    steps: Tensor,
    distances: Sequence[float],
    horizon: int,
    level: bool,
) -> tuple[Tensor, Tensor]:
    """Label some steps of a walk with the footprints that follow them.

    Args:
        legs: The robot's.
        senses: The walk.
        episodes: (steps, robots), a number that changes wherever the walk is broken off.
        period: Seconds between steps.
        steps: Which are labelled.
        distances: Evenly spaced places ahead of the torso, in m.
        horizon: How many later steps are searched for footprints.
        level: Whether the frame turns only with the torso's heading, or tilts with it too.

    Returns:
        The ground's height at each distance, from where flat ground would be under a standing robot, and whether any
        foot has come down there. Both are (len(steps), robots, len(distances)).
    """
    roll, pitch, yaw = _angles(senses, period)
    attitudes = quat_to_matrix(quat_from_euler_xyz(roll, pitch, yaw))
    frames = quat_to_matrix(quat_from_euler_xyz(0 * roll, 0 * pitch, yaw)) if level else attitudes
    feet, forces = (values @ attitudes.mT for values in legs(senses.joint_pos, senses.joint_effort))
    slip = _SLIP * math.sqrt(_GRAVITY * legs.rest_height)
    torso, trust = _odometry(feet, forces[..., 2] / legs.weight, period, slip)

    later = (steps[:, None] + torch.arange(horizon, device=steps.device)).clamp(max=len(torso) - 1)
    prints = (torso[:, :, None] + feet)[later] - torso[steps][:, None, :, None]
    prints = prints @ frames[steps][:, None]
    weights = trust[later] * (episodes[later] == episodes[steps][:, None])[..., None]
    places = prints.new_tensor(distances)
    is_there = (prints[..., :1] - places).abs() < (distances[1] - distances[0]) / 2
    weights = weights[..., None] * is_there
    totals = weights.sum(dim=(1, 3))
    heights = (weights * prints[..., 2:]).sum(dim=(1, 3)) / totals.clamp(min=1e-6)
    return heights + legs.rest_height, totals > 0.25
