"""Reward terms. Each returns (num_envs,), as a rate per second. Penalties are positive and take a negative weight."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Fraction, Positive, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.managers import ManagerTermBase, RewardTermCfg, SceneEntityCfg
from shappy_lab.mdp.observations import ROBOT
from shappy_lab.rotations import rotate_xy
from shappy_lab.tensors import as_index, index_list, put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


def _level_velocity(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> Tensor:
    data = env.scene[asset_cfg.name].data
    return rotate_xy(-data.heading_w, data.root_lin_vel_w[:, :2])


def joint_deviation(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> Tensor:
    """The true angles less the default pose, whatever the encoders say: (num_envs, joints)."""
    data = env.scene[asset_cfg.name].data
    return (data.joint_pos - data.default_joint_pos)[:, asset_cfg.joint_ids]


def told_to_move(env: ManagerBasedRLEnv, command_name: str, threshold: float = 0.1) -> Tensor:
    """Whether following the named command means moving or turning."""
    return env.command_manager.get_term(command_name).ideal_velocity().norm(dim=1) > threshold


def is_alive(env: ManagerBasedRLEnv) -> Tensor:
    """1 unless the episode has just failed."""
    return (~env.termination_manager.terminated).float()


def is_terminated(env: ManagerBasedRLEnv) -> Tensor:
    """1 in the step in which the episode fails. Like every term it is multiplied by the step's duration."""
    return env.termination_manager.terminated.float()


class is_terminated_term(ManagerTermBase):
    """How many of the terminations that match `term_keys` have just ended the episode as a failure."""

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        names = list(env.termination_manager.terms)
        self._names = [names[index] for index in match_names(cfg.params["term_keys"], names, "termination")]

    def __call__(self, env: ManagerBasedRLEnv, term_keys: str | list[str] = ".*") -> Tensor:
        ended = env.termination_manager
        return torch.stack([ended.get_term(name) for name in self._names]).sum(dim=0).float() * ended.terminated


def track_lin_vel_xy_exp(
    env: ManagerBasedRLEnv, std: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """exp(−|error|² / std²) of the planar velocity in the torso frame."""
    error = env.command_manager.get_command(command_name)[:, :2] - env.scene[asset_cfg.name].data.root_lin_vel_b[:, :2]
    return torch.exp(-error.square().sum(dim=1) / std**2)


def track_lin_vel_xy_yaw_frame_exp(
    env: ManagerBasedRLEnv, std: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """exp(−|error|² / std²) of the horizontal velocity, so that pitching on a stair costs nothing."""
    error = env.command_manager.get_command(command_name)[:, :2] - _level_velocity(env, asset_cfg)
    return torch.exp(-error.square().sum(dim=1) / std**2)


def lin_vel_xy_error_l2(env: ManagerBasedRLEnv, command_name: str, cap: Positive = 0.4) -> Tensor:
    """|error|² of the horizontal velocity. The error counts up to `cap`, in m/s, so that a push costs little."""
    error = env.command_manager.get_command(command_name)[:, :2] - _level_velocity(env, ROBOT)
    return error.square().sum(dim=1).clamp(max=cap**2)


def track_ang_vel_z_exp(
    env: ManagerBasedRLEnv, std: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """exp(−error² / std²) of the yaw rate in the torso frame."""
    error = env.command_manager.get_command(command_name)[:, 2] - env.scene[asset_cfg.name].data.root_ang_vel_b[:, 2]
    return torch.exp(-error.square() / std**2)


def progress(
    env: ManagerBasedRLEnv,
    command_name: str,
    enough: Positive = 1.0,
    min_speed: Positive = 0.2,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> Tensor:
    """Speed along the lane, or else along the command, over `enough` times the commanded speed, within ±1.

    Unlike a tracking kernel it still has a slope when the robot is stuck. A command under `min_speed` gives 1.
    """
    term = env.command_manager.get_term(command_name)
    command = term.command[:, :2]
    speed = command.norm(dim=1).clamp(min=min_speed)
    along_command = (_level_velocity(env, asset_cfg) * command).sum(dim=1) / speed
    along_lane = rotate_xy(-term.lane_heading(), env.scene[asset_cfg.name].data.root_lin_vel_w[:, :2])[:, 0]
    along = torch.where(term.sent_along_lane(), along_lane, along_command)
    return torch.where(speed > min_speed, (along / (enough * speed)).clamp(-1, 1), 1.0)


def turning_progress(
    env: ManagerBasedRLEnv, command_name: str, min_rate: Positive = 0.4, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """Yaw rate as a share of the commanded one, within ±1. A command under `min_rate`, or along a lane, gives 1."""
    term = env.command_manager.get_term(command_name)
    command = term.command[:, 2]
    share = env.scene[asset_cfg.name].data.root_ang_vel_b[:, 2] * command / command.square().clamp(min=min_rate**2)
    return torch.where((command.abs() > min_rate) & ~term.sent_along_lane(), share.clamp(-1, 1), 1.0)


def lin_vel_z_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The torso's squared velocity along its own z axis."""
    return env.scene[asset_cfg.name].data.root_lin_vel_b[:, 2].square()


def descent_speed_l2(env: ManagerBasedRLEnv, limit: float, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The square of how much faster than `limit`, in m/s, the torso drops. The excess counts up to 2 m/s."""
    return (-env.scene[asset_cfg.name].data.root_lin_vel_w[:, 2] - limit).clamp(0, 2).square()


def ang_vel_xy_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Squared roll and pitch rates."""
    return env.scene[asset_cfg.name].data.root_ang_vel_b[:, :2].square().sum(dim=1)


def flat_orientation_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The squared sine of the torso's tilt."""
    return env.scene[asset_cfg.name].data.projected_gravity_b[:, :2].square().sum(dim=1)


def base_height_l2(
    env: ManagerBasedRLEnv,
    target_height: float,
    asset_cfg: SceneEntityCfg = ROBOT,
    sensor_cfg: SceneEntityCfg | None = None,
) -> Tensor:
    """Squared error of the torso's height above the mean ground, without holes, under it or under a scanner."""
    ground = env.scene.ground.height
    if sensor_cfg is not None:
        ground = env.scene.terrain.mean_ground(env.scene[sensor_cfg.name].data.ray_hits_w[..., 2], ground)
    return (env.scene[asset_cfg.name].data.root_pos_w[:, 2] - ground - target_height).square()


def joint_torques_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of squared torques, averaged over the physics steps of the control step."""
    return env.scene[asset_cfg.name].data.mean_square_torque[:, asset_cfg.joint_ids].sum(dim=1)


class MotorHeat(ManagerTermBase):
    """A term on each joint's running mean of squared torque."""

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self.heat = torch.zeros_like(env.scene.robot.data.mean_square_torque)

    def reset(self, mask: Tensor) -> None:
        put(self.heat, mask, 0.0)

    def warm_up(self, time_constant: float, squares: Tensor) -> Tensor:
        """Take in the last step's squared torques, and return the means."""
        return self.heat.lerp_(squares, min(1.0, self._env.step_dt / time_constant))


class motor_overheating(MotorHeat):
    """The sum over joints of e², with e how far the running mean of (torque / `rated_torque`)² exceeds `onset`.

    A winding heats with that mean, not with a single peak. So short pushes are free, and lasting load is not. The
    square makes the joints share that load. Past e = 1 it goes on as a line, so that a hard climb stays worth trying.

    Exploration noise alone can heat every motor past its rating, which hides the few joints that the gait overloads.
    So a `smoothed_share` of the heat can be taken from the torque averaged over about two control steps.
    """

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._smoothed = torch.zeros_like(self.heat)

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        put(self._smoothed, mask, 0.0)

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        rated_torque: Positive,
        time_constant: Positive = 1.0,
        onset: float = 0.5,
        smoothed_share: Fraction = 0.0,
    ) -> Tensor:
        data = env.scene.robot.data
        self._smoothed.lerp_(data.substep_torque.mean(dim=1), 0.5)
        squares = torch.lerp(data.mean_square_torque, self._smoothed.square(), smoothed_share)
        excess = (self.warm_up(time_constant, squares) / rated_torque**2 - onset).clamp(min=0)
        return torch.where(excess < 1, excess.square(), 2 * excess - 1).sum(dim=1)


def joint_power(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Σ |torque × speed|, in W."""
    data = env.scene[asset_cfg.name].data
    return (data.applied_torque * data.joint_vel)[:, asset_cfg.joint_ids].abs().sum(dim=1)


def joint_vel_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of squared joint speeds."""
    return env.scene[asset_cfg.name].data.joint_vel[:, asset_cfg.joint_ids].square().sum(dim=1)


def joint_vel_limits(env: ManagerBasedRLEnv, limit: Positive, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of how much faster than `limit` the joints are, each counted up to 1 rad/s."""
    return (env.scene[asset_cfg.name].data.joint_vel[:, asset_cfg.joint_ids].abs() - limit).clamp(0, 1).sum(dim=1)


def joint_torque_limits(env: ManagerBasedRLEnv, limit: Positive, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of the joints' torques above `limit`, in N·m."""
    return (env.scene[asset_cfg.name].data.applied_torque[:, asset_cfg.joint_ids].abs() - limit).clamp(min=0).sum(dim=1)


class applied_torque_limits(ManagerTermBase):
    """The sum of how much more torque the gains ask for than the motors' limits allow, in N·m."""

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        robot = env.scene.robot
        joints = index_list(cfg.params["asset_cfg"].joint_ids, robot.num_joints)
        self._motors = as_index([m for m, joint in enumerate(robot.layout.driven) if joint in joints], env.device)

    def __call__(self, env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
        robot = env.scene[asset_cfg.name]
        return (robot.demanded_torque().abs() - robot.effort_limits)[:, self._motors].clamp(min=0).sum(dim=1)


def joint_acc_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of squared joint accelerations, differenced over the control step."""
    return env.scene[asset_cfg.name].data.joint_acc[:, asset_cfg.joint_ids].square().sum(dim=1)


def joint_deviation_l1(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Σ |angle − default|."""
    return joint_deviation(env, asset_cfg).abs().sum(dim=1)


def joint_deviation_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Σ (angle − default)²."""
    return joint_deviation(env, asset_cfg).square().sum(dim=1)


def joint_pos_limits(
    env: ManagerBasedRLEnv, soft_ratio: Positive | None = None, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The sum of how far joints are outside the middle `soft_ratio` of their ranges, by default the robot's own."""
    robot = env.scene[asset_cfg.name]
    low, high = robot.data.joint_pos_limits.unbind(-1)
    ratio = robot.cfg.soft_joint_pos_limit_factor if soft_ratio is None else soft_ratio
    excess = (robot.data.joint_pos - (low + high) / 2).abs() - ratio * (high - low) / 2
    return excess[:, asset_cfg.joint_ids].clamp(min=0).sum(dim=1)


def stand_still_joint_deviation_l1(
    env: ManagerBasedRLEnv, command_name: str, command_threshold: float = 0.06, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """Σ |angle − default| while the command is near zero."""
    return joint_deviation_l1(env, asset_cfg) * ~told_to_move(env, command_name, command_threshold)


def action_l2(env: ManagerBasedRLEnv) -> Tensor:
    """The sum of squared actions."""
    return env.action_manager.action.square().sum(dim=1)


def action_rate_l2(env: ManagerBasedRLEnv) -> Tensor:
    """The sum of squared changes of the action."""
    return (env.action_manager.action - env.action_manager.prev_action).square().sum(dim=1)


class action_smoothness_l2(ManagerTermBase):
    """The sum of squared second differences of the action."""

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._last_change = torch.zeros_like(env.action_manager.action)

    def reset(self, mask: Tensor) -> None:
        put(self._last_change, mask, 0.0)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        change = env.action_manager.action - env.action_manager.prev_action
        value = (change - self._last_change).square().sum(dim=1)
        self._last_change.copy_(change)
        return value


def undesired_contacts(env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg) -> Tensor:
    """How many of the links bear more than `threshold`, in N."""
    return (env.scene[sensor_cfg.name].data.peak_force[:, sensor_cfg.body_ids] > threshold).float().sum(dim=1)


def contact_forces(env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg) -> Tensor:
    """The sum of the links' forces above `threshold`, in N."""
    return (env.scene[sensor_cfg.name].data.peak_force[:, sensor_cfg.body_ids] - threshold).clamp(min=0).sum(dim=1)


def feet_air_time(
    env: ManagerBasedRLEnv,
    command_name: str,
    sensor_cfg: SceneEntityCfg,
    threshold: float,
    max_time: Positive = 10.0,
) -> Tensor:
    """At each touchdown, the swing's duration (up to `max_time`) less `threshold`. 0 for a command near zero."""
    data = env.scene[sensor_cfg.name].data
    bonus = (data.last_air_time.clamp(max=max_time) - threshold) * data.first_contact
    return bonus[:, sensor_cfg.body_ids].sum(dim=1) * told_to_move(env, command_name)


def _feet_by_diagonal(env: ManagerBasedRLEnv) -> Tensor:
    diagonals = env.scene.robot.layout.foot_diagonals
    if sorted(diagonals) != [0, 0, 1, 1]:
        raise ConfigError("a trot needs four feet, two on each diagonal")
    return torch.tensor(diagonals, device=env.device).argsort()


class trot(ManagerTermBase):
    """While one diagonal pair of feet stands, how far the other is lifted above it, as a share of `height`, up to 1.

    Only a gait with two feet down at all times earns it fully, and that spreads the load over the stride. It is 0 for a
    command near zero, and once a foot has been in the air for `max_time`. `sensor_cfg` names the feet.
    """

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._by_diagonal = _feet_by_diagonal(env)

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        command_name: str,
        sensor_cfg: SceneEntityCfg,
        height: Positive,
        max_time: Positive,
    ) -> Tensor:
        air_time = env.scene[sensor_cfg.name].data.current_air_time[:, sensor_cfg.body_ids][:, self._by_diagonal]
        standing = (air_time == 0).float().unflatten(1, (2, 2)).mean(dim=2)
        lowest = env.scene.robot.data.foot_pos_w[:, self._by_diagonal, 2].unflatten(1, (2, 2)).amin(dim=2)
        lift = ((lowest - lowest.flip(1)) / height).clamp(0, 1)
        allowed = (air_time.amax(dim=1) < max_time) & told_to_move(env, command_name)
        return (lift * (1 - standing) * standing.flip(1).square()).sum(dim=1) * allowed


class off_trot(ManagerTermBase):
    """How many diagonal pairs have one foot down and one up, plus 1 while no foot is down: 0 in a trot and at rest.

    `sensor_cfg` names the feet.
    """

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._by_diagonal = _feet_by_diagonal(env)

    def __call__(self, env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
        down = env.scene[sensor_cfg.name].data.in_contact[:, sensor_cfg.body_ids][:, self._by_diagonal]
        return (down[:, 0::2] != down[:, 1::2]).sum(dim=1) + (~down.any(dim=1)).float()


def feet_slide(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg, asset_cfg: SceneEntityCfg) -> Tensor:
    """The sum of the horizontal speeds of the feet that touch the ground. Both selections name the same feet."""
    speed = env.scene[asset_cfg.name].data.body_lin_vel_w[:, asset_cfg.body_ids, :2].norm(dim=-1)
    return (speed * env.scene[sensor_cfg.name].data.in_contact[:, sensor_cfg.body_ids]).sum(dim=1)


def feet_stumble(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg, ratio: Positive = 5.0) -> Tensor:
    """1 if a foot's horizontal force is over `ratio` times its vertical force."""
    force = env.scene[sensor_cfg.name].data.net_forces_w[:, sensor_cfg.body_ids]
    return (force[..., :2].norm(dim=-1) > ratio * force[..., 2].abs()).any(dim=1).float()
