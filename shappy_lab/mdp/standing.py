"""Standing still while the stick is released: penalties, and a hand that picks the robot up."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Fraction, Positive
from shappy_lab.managers import EventTermCfg, ManagerTermBase, RewardTermCfg, SceneEntityCfg
from shappy_lab.mdp.rewards import told_to_move
from shappy_lab.rotations import quat_apply
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

_TORSO = 1
_GRIP_FREQUENCY = 8.0
"""In rad/s. The hand's force is held for a control step, so it must be soft."""


def at_rest(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    return ~told_to_move(env, command_name, threshold=0.05)


def steps_at_rest(env: ManagerBasedRLEnv, command_name: str, sensor_cfg: SceneEntityCfg) -> Tensor:
    """How many feet are off the ground, while the command is zero."""
    lifted = ~env.scene[sensor_cfg.name].data.in_contact[:, sensor_cfg.body_ids]
    return lifted.float().sum(dim=1) * at_rest(env, command_name)


def base_speed_at_rest(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """The torso's horizontal speed, while the command is zero."""
    return env.scene.robot.data.root_lin_vel_w[:, :2].norm(dim=1) * at_rest(env, command_name)


class overrun(ManagerTermBase):
    """The torso's horizontal speed, while the command is zero and it is over `allowed` m from where that began."""

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._released_at = env.sim.zeros(2)

    def reset(self, mask: Tensor) -> None:
        put(self._released_at, mask, 0.0)

    def __call__(self, env: ManagerBasedRLEnv, command_name: str, allowed: Positive) -> Tensor:
        position = env.scene.robot.data.root_pos_w[:, :2]
        put(self._released_at, ~at_rest(env, command_name) | (env.episode_length_buf <= 1), position)
        return base_speed_at_rest(env, command_name) * ((position - self._released_at).norm(dim=1) > allowed)


def joint_vel_at_rest_l1(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """Σ |joint speed|, while the command is zero."""
    return env.scene.robot.data.joint_vel.abs().sum(dim=1) * at_rest(env, command_name)


def joint_torques_at_rest_l2(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """Σ torque², while the command is zero."""
    return env.scene.robot.data.mean_square_torque.sum(dim=1) * at_rest(env, command_name)


class pick_up_at_rest(ManagerTermBase):
    """In a `share` of the episodes on open ground, a hand lifts the torso by `height` m while the command is zero.

    Give it `mode="interval"` and an interval no longer than the control step. It sets the torso's external wrench.
    """

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._dice = env.sim.zeros()
        self._held = env.sim.zeros(dtype=torch.bool)
        self._mass = env.scene.robot.layout.mass
        self._inertia = 4 * float(env.sim.model.body_inertia[_TORSO].min())

    def reset(self, mask: Tensor) -> None:
        put(self._dice, mask, torch.rand_like(self._dice))

    def __call__(
        self, env: ManagerBasedRLEnv, mask: Tensor, command_name: str, share: Fraction, height: Positive
    ) -> None:
        data = env.scene.robot.data
        held = mask & (self._dice < share) & at_rest(env, command_name) & ~env.scene.terrain.has_lane
        stiffness, damping = _GRIP_FREQUENCY**2, 2 * _GRIP_FREQUENCY
        gap = env.scene.ground.height + data.default_root_pos[:, 2] + height - data.root_pos_w[:, 2]
        lift = torch.nn.functional.pad((stiffness * gap - env.cfg.sim.gravity[2])[:, None], (2, 0))
        force = self._mass * (lift - damping * data.root_lin_vel_w)
        gravity = data.projected_gravity_b
        tilt = torch.stack([-gravity[:, 1], gravity[:, 0], torch.zeros_like(gap)], dim=1)
        torque = self._inertia * quat_apply(data.root_quat_w, -4 * stiffness * tilt - damping * data.root_ang_vel_b)
        wrench = torch.cat([force, torque], dim=1) * held[:, None]
        put(env.sim.xfrc_applied[:, _TORSO], held | self._held, wrench.to(env.sim.xfrc_applied.dtype))
        self._held.copy_(held)
