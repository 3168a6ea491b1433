"""legged_gym's rough-terrain task for any quadruped. Give it a robot, and it fits the terms and the field to it.

    @register_task("Go2-Rough-Blind-v0", agent=QuadrupedPpoCfg)
    @configclass
    class Go2Cfg(RoughQuadrupedCfg):
        scene = InteractiveSceneCfg(
            robot=ArticulationCfg("go2.xml", actuators={"legs": ActuatorCfg(stiffness=20, damping=0.5)})
        )

Its figures are an A1's. Lengths grow with the robot's size, speeds and times with the root of that, and torques with
its weight times its size.
"""

import math
import re

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnvCfg, register_task
from shappy_lab.managers import CurriculumTermCfg, ObservationGroupCfg, SceneEntityCfg, UniformNoiseCfg
from shappy_lab.managers import EventTermCfg as Event
from shappy_lab.managers import ObservationTermCfg as Obs
from shappy_lab.managers import RewardTermCfg as Reward
from shappy_lab.managers import TerminationTermCfg as Done
from shappy_lab.rl import CourseEvaluationCfg
from shappy_lab.scene import InteractiveSceneCfg
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.sensors import ContactSensorCfg, GridPatternCfg, RayCasterCfg, RingPatternCfg
from shappy_lab.sim import SimulationCfg
from shappy_robots import A1_CFG
from shappy_tasks.shappy.agents import LongRolloutPpoCfg
from shappy_terrains import legged_gym_grid

_A1_MASS = 12.453
_COMMAND = {"command_name": "base_velocity"}


class _Fit:
    """A robot's size, and selectors for its parts."""

    def __init__(self, layout: RobotLayout) -> None:
        self.size = layout.scale
        self.pace = math.sqrt(layout.scale)
        self.weight = layout.mass / _A1_MASS
        self.height = layout.default_root_pos[2]
        self.foot_names = "|".join(map(re.escape, layout.foot_names))
        self.torso = SceneEntityCfg("robot", body_names=re.escape(layout.body_names[0]))
        self.feet = SceneEntityCfg("contact_forces", body_names=self.foot_names)
        self.not_feet = SceneEntityCfg("contact_forces", body_names=f"(?!({self.foot_names})$).*")


def proprioception() -> dict[str, Obs]:
    """legged_gym's 45 values, with its noise."""
    return {
        "base_ang_vel": Obs(func=mdp.base_ang_vel, noise=UniformNoiseCfg(n_min=-0.2, n_max=0.2)),
        "projected_gravity": Obs(func=mdp.projected_gravity, noise=UniformNoiseCfg(n_min=-0.05, n_max=0.05)),
        "velocity_commands": Obs(func=mdp.generated_commands, params=_COMMAND),
        "joint_pos": Obs(func=mdp.joint_pos_rel, noise=UniformNoiseCfg(n_min=-0.01, n_max=0.01)),
        "joint_vel": Obs(func=mdp.joint_vel_rel, noise=UniformNoiseCfg(n_min=-1.5, n_max=1.5)),
        "actions": Obs(func=mdp.last_action),
    }


def _observations(fit: _Fit) -> dict[str, ObservationGroupCfg]:
    sensed = proprioception()
    scan = {"sensor_cfg": SceneEntityCfg("height_scanner"), "offset": fit.height}
    hidden = {
        "heights": Obs(func=mdp.height_scan, params=scan, clip=(-fit.size, fit.size)),
        "physics": Obs(func=mdp.physical_parameters),
    }
    rings = {"sensor_cfg": SceneEntityCfg("foot_scanner"), "offset": 0.0}
    estimates = {
        "base_lin_vel": Obs(func=mdp.base_lin_vel),
        "foot_heights": Obs(func=mdp.height_scan, params=rings, clip=(-fit.size, fit.size)),
        "foot_contacts": Obs(func=mdp.contact_state, params={"sensor_cfg": fit.feet}),
    }
    history = ObservationGroupCfg(enable_corruption=True, history_length=4, history_layout="by_frame")
    return {
        "policy": history.with_terms(**sensed),
        "critic": ObservationGroupCfg().with_terms(**sensed, **hidden),
        "estimates": ObservationGroupCfg().with_terms(**estimates),
    }


def _rewards(fit: _Fit) -> dict[str, Reward]:
    """legged_gym's terms with its A1 weights, but for `progress`, `base_height_l2` and a shorter air time."""
    air_time = {**_COMMAND, "sensor_cfg": fit.feet, "threshold": 0.25 * fit.pace, "max_time": 0.5 * fit.pace}
    return {
        "track_lin_vel_xy_exp": Reward(
            func=mdp.track_lin_vel_xy_exp, params={**_COMMAND, "std": 0.5 * fit.pace}, weight=1.0
        ),
        "track_ang_vel_z_exp": Reward(func=mdp.track_ang_vel_z_exp, params={**_COMMAND, "std": 0.5}, weight=0.5),
        "progress": Reward(func=mdp.progress, params={**_COMMAND, "min_speed": 0.1 * fit.pace}, weight=1.0),
        "feet_air_time": Reward(func=mdp.feet_air_time, params=air_time, weight=1.0 / fit.pace),
        "lin_vel_z_l2": Reward(func=mdp.lin_vel_z_l2, weight=-2.0 / fit.size, group="style", uneven_scale=0.3),
        "ang_vel_xy_l2": Reward(func=mdp.ang_vel_xy_l2, weight=-0.05 * fit.size, group="style"),
        "base_height_l2": Reward(
            func=mdp.base_height_l2,
            params={"target_height": 0.95 * fit.height},
            weight=-20 / fit.size**2,
            group="style",
        ),
        "dof_torques_l2": Reward(func=mdp.joint_torques_l2, weight=-2e-4 / (fit.weight * fit.size) ** 2, group="style"),
        "dof_acc_l2": Reward(func=mdp.joint_acc_l2, weight=-2.5e-7 * fit.size**2, group="style"),
        "action_rate_l2": Reward(func=mdp.action_rate_l2, weight=-0.01, group="style"),
        "undesired_contacts": Reward(
            func=mdp.undesired_contacts,
            params={"sensor_cfg": fit.not_feet, "threshold": 0.1},
            weight=-1.0,
            group="style",
        ),
        "dof_pos_limits": Reward(func=mdp.joint_pos_limits, weight=-10.0, group="style"),
    }


def _events(fit: _Fit) -> dict[str, Event]:
    spread = (-0.5 * fit.size, 0.5 * fit.size)
    push = (-0.5 * fit.pace, 0.5 * fit.pace)
    start = {"pose_range": {"x": spread, "y": spread, "z": (0.0, 0.05 * fit.size), "yaw": (-math.pi, math.pi)}}
    payload = {"asset_cfg": fit.torso, "mass_distribution_params": (0.8, 1.2), "operation": "scale"}
    return {
        "mass": Event(func=mdp.randomize_rigid_body_mass, params=payload, mode="startup"),
        "friction": Event(
            func=mdp.randomize_rigid_body_material, params={"static_friction_range": (0.5, 1.25)}, mode="reset"
        ),
        "reset_base": Event(func=mdp.reset_root_state_uniform, params={**start, "velocity_range": {}}, mode="reset"),
        "reset_joints": Event(
            func=mdp.reset_joints_by_offset,
            params={"position_range": (-0.1, 0.1), "velocity_range": (0, 0)},
            mode="reset",
        ),
        "push": Event(
            func=mdp.push_by_setting_velocity,
            params={"velocity_range": {"x": push, "y": push}},
            mode="interval",
            interval_range_s=(5.0, 15.0),
        ),
    }


@configclass
class RoughQuadrupedCfg(ManagerBasedRLEnvCfg):
    """A blind quadruped on legged_gym's grid of slopes, stairs and obstacles."""

    sim = SimulationCfg(dt=0.005, nconmax=128, njmax=256)
    decimation = 4
    only_positive_rewards = True

    def __post_init__(self) -> None:
        super().__post_init__()
        fit = _Fit(RobotLayout.of(self.scene.robot))
        scene = self.scene
        scene.num_envs = per_device(cpu=384, cuda=4096)
        scene.terrain = legged_gym_grid(fit.size).replace(max_init_terrain_level=0)
        scene.contact_forces = ContactSensorCfg()
        scene.height_scanner = RayCasterCfg(
            pattern_cfg=GridPatternCfg(resolution=0.15 * fit.size, size=(1.2 * fit.size, 0.9 * fit.size))
        )
        scene.foot_scanner = RayCasterCfg(
            pattern_cfg=RingPatternCfg(radii=[0.1 * fit.size], points_per_ring=4), body_names=fit.foot_names
        )
        self.episode_length_s = round(20 * fit.pace)
        speeds = (-fit.pace, fit.pace)
        command = mdp.UniformVelocityCommandCfg(
            resampling_time_range=(self.episode_length_s,) * 2,
            ranges=mdp.UniformVelocityCommandCfg.Ranges(lin_vel_x=speeds, lin_vel_y=speeds),
            dead_band=0.3 * fit.pace,
            heading_command=True,
            heading_control_stiffness=0.5,
        )
        self.commands = {"base_velocity": command}
        self.actions = {"joint_pos": mdp.JointPositionActionCfg(scale=0.25)}
        self.observations = _observations(fit)
        self.rewards = _rewards(fit)
        self.events = _events(fit)
        self.terminations = {
            "time_out": Done(func=mdp.time_out, time_out=True),
            "crossed": Done(func=mdp.tile_crossed, time_out=True),
            "fell": Done(func=mdp.bad_orientation, params={"limit_angle": 1.2}),
            "sank": Done(func=mdp.root_height_below_minimum, params={"minimum_height": 0.3 * fit.height}),
        }
        ramp = {"group": "style", "start": 0.2, "steps": "35%"}
        self.curriculum = {
            "terrain_levels": CurriculumTermCfg(func=mdp.terrain_levels_by_pass_rate),
            "penalties": CurriculumTermCfg(func=mdp.ramp_reward_group, params=ramp),
        }


@configclass
class QuadrupedPpoCfg(LongRolloutPpoCfg):
    experiment_name = "quadruped_rough"
    init_noise_std = 1.0
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(
        course="legged_gym", interval=1000, levels=[2, 6], trials=16
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.symmetry = None  # a robot of a user's may not be symmetric


@configclass
class A1PpoCfg(QuadrupedPpoCfg):
    experiment_name = "a1_rough"

    def __post_init__(self) -> None:
        symmetry = self.algorithm.symmetry
        super().__post_init__()
        self.algorithm.symmetry = symmetry and symmetry.replace(mirror_loss_coeff=0.3)


@register_task("A1-Rough-Blind-v0", agent=A1PpoCfg)
@configclass
class A1RoughCfg(RoughQuadrupedCfg):
    """A blind Unitree A1 on legged_gym's grid of slopes, stairs and obstacles."""

    scene = InteractiveSceneCfg(robot=A1_CFG)
