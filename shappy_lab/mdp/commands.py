"""Velocity commands: forward and leftward speed in m/s, and yaw rate in rad/s."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Cfg, Fraction, NonNegative, Positive, Range, configclass
from shappy_lab.managers import CommandTerm, CommandTermCfg
from shappy_lab.rotations import rotate_xy, wrap_to_pi
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


def lane_yaw_rate(offset: Tensor, heading: Tensor, lookahead: float, gain: float, limit: float) -> Tensor:
    """Steer for the point of the x axis that is `lookahead` ahead, from `offset` to its left."""
    return (gain * wrap_to_pi(-torch.atan(offset / lookahead) - heading)).clamp(-limit, limit)


class VelocityCommand(CommandTerm):
    """A command that stays as the program writes it into `command`."""

    metric_names = ("error_vel_xy", "error_vel_yaw")
    mirror_signs = (1, -1, -1)

    def __init__(self, cfg: "VelocityCommandCfg", env: "ManagerBasedRLEnv") -> None:
        super().__init__(cfg, env)
        self._robot = env.scene[cfg.asset_name].data
        self.command = env.sim.zeros(3)

    def resample(self, mask: Tensor) -> None:
        pass

    def ideal_velocity(self) -> Tensor:
        return self.command

    def drive(self, velocity: Tensor) -> None:
        self.command.copy_(velocity)

    def metrics(self) -> Tensor:
        velocity = rotate_xy(-self._robot.heading_w, self._robot.root_lin_vel_w[:, :2])
        yaw_error = self.command[:, 2] - self._robot.root_ang_vel_b[:, 2]
        return torch.stack([(self.command[:, :2] - velocity).norm(dim=1), yaw_error.abs()], dim=1)


@configclass
class VelocityCommandCfg(CommandTermCfg):
    class_type: type[CommandTerm] = VelocityCommand
    asset_name: str = "robot"


class UniformVelocityCommand(VelocityCommand):
    """Uniform draws. In heading mode the yaw rate instead turns the robot toward a drawn heading."""

    checkpointed: tuple[str, ...] = ("ranges", "configured")
    fields_in_tensors: tuple[str, ...] = ("ranges",)

    def __init__(self, cfg: "UniformVelocityCommandCfg", env: "ManagerBasedRLEnv") -> None:
        super().__init__(cfg, env)
        self.ranges = torch.zeros(len(vars(cfg.ranges)), 2, device=env.device)
        """The rows of `cfg.ranges`, for curricula to write."""
        self.heading_target, self.is_heading_env = env.sim.zeros(), env.sim.zeros(dtype=torch.bool)
        self.configured = torch.zeros_like(self.ranges)
        self.sync()

    def sync(self) -> None:
        """A range that the config has changed replaces what a curriculum made of the old one."""
        now = torch.tensor(list(vars(self.cfg.ranges).values()), dtype=torch.float32, device=self.device)
        put(self.ranges, (now != self.configured).any(dim=1), now)
        self.configured.copy_(now)

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        self.sync()

    def _draw(self) -> Tensor:
        share = torch.rand(self.num_envs, len(self.ranges), device=self.device)
        return torch.lerp(self.ranges[:, 0], self.ranges[:, 1], share)

    def resample(self, mask: Tensor) -> None:
        self._assign(mask, self._draw())

    def _assign(self, mask: Tensor, drawn: Tensor) -> None:
        cfg, dice = self.cfg, torch.rand(self.num_envs, 5, device=self.device)
        moving = dice[:, 3] >= cfg.rel_standing_envs
        command = drawn[:, :3] * (moving[:, None] & (dice[:, :3] >= cfg.zero_axis_probability))
        planar = command[:, :2] * (command[:, :2].norm(dim=1, keepdim=True) > cfg.dead_band)
        put(self.command, mask, torch.cat([planar, command[:, 2:]], dim=1))
        put(self.heading_target, mask, drawn[:, 3])
        put(self.is_heading_env, mask, moving & (dice[:, 4] < cfg.rel_heading_envs * cfg.heading_command))

    def update(self) -> None:
        if self.cfg.heading_command:
            rate = self.cfg.heading_control_stiffness * wrap_to_pi(self.heading_target - self._robot.heading_w)
            put(self.command[:, 2], self.is_heading_env, rate.clamp(self.ranges[2, 0], self.ranges[2, 1]))


@configclass
class UniformVelocityCommandCfg(VelocityCommandCfg):
    @configclass
    class Ranges(Cfg):
        lin_vel_x: Range = (-1.0, 1.0)
        lin_vel_y: Range = (-1.0, 1.0)
        ang_vel_z: Range = (-1.0, 1.0)
        heading: Range = (-math.pi, math.pi)

    class_type: type[CommandTerm] = UniformVelocityCommand
    ranges: Ranges = Ranges()
    rel_standing_envs: Fraction = 0.0
    """Chance that a draw is all zero."""
    zero_axis_probability: Fraction = 0.0
    """Chance, for each axis, that a draw is zero on it. This gives straight walks and turns on the spot."""
    dead_band: NonNegative = 0.0
    """A planar speed up to this becomes 0."""
    heading_command: bool = False
    rel_heading_envs: Fraction = 1.0
    heading_control_stiffness: Positive = 1.0


class LaneVelocityCommand(UniformVelocityCommand):
    """On a tile with a lane: forward, steered back to the centre line. On other tiles: uniform draws."""

    def _assign(self, mask: Tensor, drawn: Tensor) -> None:
        super()._assign(mask, drawn)
        put(self.command, mask & self._env.scene.terrain.has_lane, torch.nn.functional.pad(drawn[:, 4:], (0, 2)))

    def update(self) -> None:
        super().update()
        cfg, robot = self.cfg, self._robot
        rate = lane_yaw_rate(
            robot.root_pos_w[:, 1], robot.heading_w, cfg.lookahead, cfg.lane_gain, cfg.max_lane_yaw_rate
        )
        put(self.command[:, 2], self._env.scene.terrain.has_lane, rate)


@configclass
class LaneVelocityCommandCfg(UniformVelocityCommandCfg):
    @configclass
    class Ranges(UniformVelocityCommandCfg.Ranges):
        lane_speed: Range = (0.5, 1.0)

    class_type: type[CommandTerm] = LaneVelocityCommand
    ranges: Ranges = Ranges()
    lookahead: Positive = 0.5
    """How far ahead, in m, the point on the centre line lies that the robot is steered for."""
    lane_gain: Positive = 2.0
    """Yaw rate per radian of bearing error."""
    max_lane_yaw_rate: Positive = 1.0
