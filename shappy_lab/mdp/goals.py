"""Commands that name places in the world, with their rewards. A robot needs a position estimate to follow them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from shappy_lab.config import NonNegative, NonNegativeRange, Positive, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.managers import CommandTerm, CommandTermCfg, ManagerTermBase, RewardTermCfg
from shappy_lab.rotations import rotate_xy, wrap_to_pi
from shappy_lab.tensors import put, uniform

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


class _PlaceCommand(CommandTerm):
    def __init__(self, cfg: CommandTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._robot, self._terrain = env.scene.robot.data, env.scene.terrain
        self.command, self.target = env.sim.zeros(3), env.sim.zeros(2)
        """`target` is where the robot should go now, in the world frame."""

    @property
    def offset(self) -> Tensor:
        """From the robot to its target, in the world frame."""
        return self.target - self._robot.root_pos_w[:, :2]

    def _outward(self, distance: Tensor) -> Tensor:
        """Points at this distance from the spawn point: down the lane, or in a random direction if there is none."""
        angle = uniform((-math.pi, math.pi), self.num_envs, device=self.device) * ~self._terrain.has_lane
        direction = torch.stack([angle.cos(), angle.sin()], dim=1)
        square = torch.where(
            self._terrain.finish.isfinite(), direction.abs().amax(dim=1), 1.0
        )  # such a tile is a square
        return direction * (distance / square)[:, None]

    def _velocity_toward(self, speed: Tensor) -> Tensor:
        offset = self.offset
        pace = torch.minimum(speed, offset.norm(dim=1) / self._env.step_dt)[:, None]
        planar = rotate_xy(-self._robot.heading_w, pace * torch.nn.functional.normalize(offset, dim=1))
        return torch.nn.functional.pad(planar, (0, 1))


class WaypointCommand(_PlaceCommand):
    """The command is a speed, and the bearing errors to this waypoint and to the next.

    A tile without waypoints gets one, beyond its finish.
    """

    mirror_signs = (1, -1, -1)

    def __init__(self, cfg: WaypointCommandCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        routes = [tile.waypoints for tile in self._terrain.tiles]
        most = max(1, *map(len, routes))
        padded = [[*route, *[route[-1] if route else (math.nan, math.nan)] * (most - len(route))] for route in routes]
        self._routes, self._route = torch.tensor(padded, device=env.device), env.sim.zeros(most, 2)
        self.index, self._dwell = env.sim.zeros(dtype=torch.long), env.sim.zeros()

    def reset(self, mask: Tensor) -> None:
        own, beyond = self._routes[self._terrain.tile_ids], self._outward((1.5 * self._terrain.finish).clamp(max=100))
        put(self._route, mask, torch.where(own.isnan(), beyond[:, None], own))
        put(self.index, mask, 0)
        put(self._dwell, mask, 0.0)

    def resample(self, mask: Tensor) -> None:
        put(self.command[:, 0], mask, uniform(self.cfg.speed_range, self.num_envs, device=self.device))

    def record_step(self) -> None:
        near = (self.offset.norm(dim=1) < self.cfg.radius) | (self._dwell > 0)
        self._dwell += near * self._env.step_dt
        reached = self._dwell > self.cfg.dwell_time - 1e-6
        self.index += reached & near
        put(self._dwell, reached, 0.0)

    def update(self) -> None:
        numbers = torch.stack([self.index, self.index + 1], dim=1).clamp(max=self._route.shape[1] - 1)
        points = self._route.gather(1, numbers[..., None].expand(-1, -1, 2))
        offsets = points - self._robot.root_pos_w[:, None, :2]
        self.target.copy_(points[:, 0])
        self.command[:, 1:] = wrap_to_pi(torch.atan2(offsets[..., 1], offsets[..., 0]) - self._robot.heading_w[:, None])

    def ideal_velocity(self) -> Tensor:
        return self._velocity_toward(self.command[:, 0])

    def drive(self, velocity: Tensor) -> None:
        self.command[:, 0] = velocity[:, 0]
        self.update()


@configclass
class WaypointCommandCfg(CommandTermCfg):
    class_type: type[CommandTerm] = WaypointCommand
    speed_range: NonNegativeRange = (0.3, 0.8)
    radius: Positive = 0.2
    dwell_time: NonNegative = 0.1
    """The next waypoint takes over this long after the robot has come within `radius` of this one."""


class GoalCommand(_PlaceCommand):
    """Rudin et al. 2022. The command is the goal, forward and left of the robot in m, and the seconds that remain."""

    mirror_signs = (1, -1, 1)
    metric_names = ("distance",)

    def resample(self, mask: Tensor) -> None:
        finish, cfg = self._terrain.finish, self.cfg
        past_finish = finish + uniform(cfg.beyond_finish_range, self.num_envs, device=self.device)
        distance = torch.where(
            finish.isfinite(), past_finish, uniform(cfg.distance_range, self.num_envs, device=self.device)
        )
        put(self.target, mask & (self._env.episode_length_buf == 0), self._outward(distance))

    def update(self) -> None:
        self.command[:, :2] = rotate_xy(-self._robot.heading_w, self.offset)
        self.command[:, 2] = self._env.max_episode_length_s - self._env.episode_length_buf * self._env.step_dt

    def metrics(self) -> Tensor:
        return self.offset.norm(dim=1, keepdim=True)

    def ideal_velocity(self) -> Tensor:
        return self._velocity_toward(torch.full_like(self.target[:, 0], self.cfg.nominal_speed))

    def drive(self, velocity: Tensor) -> None:
        """The goal lies beyond the finish, and the time is what the course's speed needs to get there."""
        speed, position = velocity[:, 0], self._robot.root_pos_w[:, :2]
        far = (self._terrain.finish + self.cfg.beyond_finish_range[1]).clamp(
            max=position[:, 0] + self.cfg.distance_range[1]
        )
        self.target.copy_(torch.where(speed[:, None] > 0, torch.nn.functional.pad(far[:, None], (0, 1)), position))
        self.command[:, :2] = rotate_xy(-self._robot.heading_w, self.offset)
        self.command[:, 2] = (1 + self.offset.norm(dim=1) / speed.clamp(min=1e-3)).clamp(
            max=self._env.max_episode_length_s
        )


@configclass
class GoalCommandCfg(CommandTermCfg):
    """One goal for each episode. Set `is_finite_horizon` in the task, because its time limit is part of the problem."""

    class_type: type[CommandTerm] = GoalCommand
    distance_range: NonNegativeRange = (1.0, 5.0)
    """On a tile with no finish."""
    beyond_finish_range: NonNegativeRange = (0.5, 1.0)
    """On a tile with one."""
    nominal_speed: Positive = 1.0
    """The speed that the promotion check credits the robot with."""


def _place(env: ManagerBasedRLEnv, command_name: str) -> Any:
    term = env.command_manager.get_term(command_name)
    if not isinstance(term, _PlaceCommand):
        raise ConfigError(f"the command '{command_name}' must be a waypoint or a goal command")
    return term


def _speed_toward(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    direction = torch.nn.functional.normalize(_place(env, command_name).offset, dim=1)
    return (env.scene.robot.data.root_lin_vel_w[:, :2] * direction).sum(dim=1)


def track_waypoint_velocity(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """min(speed toward the waypoint, commanded speed) / commanded speed. 0 for a commanded speed of 0."""
    wanted = env.command_manager.get_command(command_name)[:, 0]
    return torch.where(wanted > 1e-3, torch.minimum(_speed_toward(env, command_name), wanted) / wanted, 0.0)


def track_waypoint_heading(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """exp(−|bearing error to the waypoint or goal|)."""
    offset = _place(env, command_name).offset
    return torch.exp(-wrap_to_pi(torch.atan2(offset[:, 1], offset[:, 0]) - env.scene.robot.data.heading_w).abs())


def _closeness(env: ManagerBasedRLEnv, command_name: str, std: float) -> Tensor:
    return 1 / (1 + _place(env, command_name).offset.square().sum(dim=1) / std**2)


def final_position(env: ManagerBasedRLEnv, command_name: str, duration: Positive = 1.0, std: Positive = 1.0) -> Tensor:
    """(1 / `duration`) / (1 + distance² / std²) in the episode's last `duration` seconds, and 0 before."""
    late = env.episode_length_buf * env.step_dt > env.max_episode_length_s - duration + 1e-6
    return late * _closeness(env, command_name, std) / duration


class goal_direction(ManagerTermBase):
    """The cosine between the velocity and the way to the goal, which guides early training and is then dropped.

    It stops for good once the mean of 1 / (1 + distance² / std²) at the end of recent episodes exceeds `until`. Speeds
    under `min_speed` count in proportion, so that creeping does not earn it.
    """

    checkpointed = ("score", "active")

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self.score, self.active = torch.zeros((), device=env.device), torch.ones((), device=env.device)

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        command_name: str,
        until: Positive = 0.5,
        std: Positive = 1.0,
        min_speed: Positive = 0.01,
        memory: Positive = 500.0,
    ) -> Tensor:
        ended, closeness = env.reset_buf & ~env.health.diverged, _closeness(env, command_name, std)
        final = torch.where(ended & ~env.termination_manager.terminated, closeness, 0.0).sum() / ended.sum().clamp(
            min=1
        )
        self.score.lerp_(final, 1 - torch.exp(-ended.sum() / memory))
        self.active *= self.score < until
        speed = env.scene.robot.data.root_lin_vel_w[:, :2].norm(dim=1)
        return self.active * _speed_toward(env, command_name) / speed.clamp(min=min_speed)


def stalling(env: ManagerBasedRLEnv, command_name: str, min_speed: Positive = 0.1, distance: Positive = 0.5) -> Tensor:
    """1 while the robot is slower than `min_speed` and further than `distance` from its goal."""
    slow = env.scene.robot.data.root_lin_vel_w[:, :2].norm(dim=1) < min_speed
    return (slow & (_place(env, command_name).offset.norm(dim=1) > distance)).float()
