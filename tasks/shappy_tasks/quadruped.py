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
from shappy_tasks.shappy.agents import StairsPpoCfg
from shappy_terrains import legged_gym_grid

_A1_MASS = 12.453
_COMMAND = {"command_name": "base_velocity"}


class _Fit:
    """A robot's size, and selectors for its parts."""

    def __init__(self, layout: RobotLayout) -> None:
        self.size, self.pace, self.weight = layout.scale, math.sqrt(layout.scale), layout.mass / _A1_MASS
        self.height = layout.default_root_pos[2]
        self.foot_names = "|".join(map(re.escape, layout.foot_names))
        self.torso = SceneEntityCfg("robot", body_names=re.escape(layout.body_names[0]))
        self.feet = SceneEntityCfg("contact_forces", body_names=self.foot_names)
        self.not_feet = SceneEntityCfg("contact_forces", body_names=f"(?!({self.foot_names})$).*")


def proprioception() -> dict[str, Obs]:
    """legged_gym's 45 values, with its noise."""
    return {
        "base_ang_vel": Obs(mdp.base_ang_vel, noise=UniformNoiseCfg(-0.2, 0.2)),
        "projected_gravity": Obs(mdp.projected_gravity, noise=UniformNoiseCfg(-0.05, 0.05)),
        "velocity_commands": Obs(mdp.generated_commands, _COMMAND),
        "joint_pos": Obs(mdp.joint_pos_rel, noise=UniformNoiseCfg(-0.01, 0.01)),
        "joint_vel": Obs(mdp.joint_vel_rel, noise=UniformNoiseCfg(-1.5, 1.5)),
        "actions": Obs(mdp.last_action),
    }


def _observations(fit: _Fit) -> dict[str, ObservationGroupCfg]:
    sensed = proprioception()
    scan = {"sensor_cfg": SceneEntityCfg("height_scanner"), "offset": fit.height}
    hidden = {
        "heights": Obs(mdp.height_scan, scan, clip=(-fit.size, fit.size)),
        "physics": Obs(mdp.physical_parameters),
    }
    rings = {"sensor_cfg": SceneEntityCfg("foot_scanner"), "offset": 0.0}
    estimates = {
        "base_lin_vel": Obs(mdp.base_lin_vel),
        "foot_heights": Obs(mdp.height_scan, rings, clip=(-fit.size, fit.size)),
        "foot_contacts": Obs(mdp.contact_state, {"sensor_cfg": fit.feet}),
    }
    history = ObservationGroupCfg(True, history_length=per_device(cpu=4, cuda=10), history_layout="by_frame")
    return {
        "policy": history.with_terms(**sensed),
        "critic": ObservationGroupCfg().with_terms(**sensed, **hidden),
        "estimates": ObservationGroupCfg().with_terms(**estimates),
    }


def _rewards(fit: _Fit) -> dict[str, Reward]:
    """legged_gym's terms with its A1 weights, but for `progress`, `base_height_l2` and a shorter air time."""
    air_time = {**_COMMAND, "sensor_cfg": fit.feet, "threshold": 0.25 * fit.pace, "max_time": 0.5 * fit.pace}
    return {
        "track_lin_vel_xy_exp": Reward(mdp.track_lin_vel_xy_exp, {**_COMMAND, "std": 0.5 * fit.pace}, 1.0),
        "track_ang_vel_z_exp": Reward(mdp.track_ang_vel_z_exp, {**_COMMAND, "std": 0.5}, 0.5),
        "progress": Reward(mdp.progress, {**_COMMAND, "min_speed": 0.1 * fit.pace}, 1.0),
        "feet_air_time": Reward(mdp.feet_air_time, air_time, 1.0 / fit.pace),
        "lin_vel_z_l2": Reward(mdp.lin_vel_z_l2, {}, -2.0 / fit.size, "style", 0.3),
        "ang_vel_xy_l2": Reward(mdp.ang_vel_xy_l2, {}, -0.05 * fit.size, "style"),
        "base_height_l2": Reward(mdp.base_height_l2, {"target_height": 0.95 * fit.height}, -20 / fit.size**2, "style"),
        "dof_torques_l2": Reward(mdp.joint_torques_l2, {}, -2e-4 / (fit.weight * fit.size) ** 2, "style"),
        "dof_acc_l2": Reward(mdp.joint_acc_l2, {}, -2.5e-7 * fit.size**2, "style"),
        "action_rate_l2": Reward(mdp.action_rate_l2, {}, -0.01, "style"),
        "undesired_contacts": Reward(
            mdp.undesired_contacts, {"sensor_cfg": fit.not_feet, "threshold": 0.1}, -1.0, "style"
        ),
        "dof_pos_limits": Reward(mdp.joint_pos_limits, {}, -10.0, "style"),
    }


def _events(fit: _Fit) -> dict[str, Event]:
    spread, push = (-0.5 * fit.size, 0.5 * fit.size), (-0.5 * fit.pace, 0.5 * fit.pace)
    start = {"pose_range": {"x": spread, "y": spread, "z": (0.0, 0.05 * fit.size), "yaw": (-math.pi, math.pi)}}
    payload = {"asset_cfg": fit.torso, "mass_distribution_params": (0.8, 1.2), "operation": "scale"}
    return {
        "mass": Event(mdp.randomize_rigid_body_mass, payload, "startup"),
        "friction": Event(mdp.randomize_rigid_body_material, {"static_friction_range": (0.5, 1.25)}, "reset"),
        "reset_base": Event(mdp.reset_root_state_uniform, {**start, "velocity_range": {}}, "reset"),
        "reset_joints": Event(
            mdp.reset_joints_by_offset, {"position_range": (-0.1, 0.1), "velocity_range": (0, 0)}, "reset"
        ),
        "push": Event(
            mdp.push_by_setting_velocity, {"velocity_range": {"x": push, "y": push}}, "interval", (5.0, 15.0)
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
        fit, scene = _Fit(RobotLayout.of(self.scene.robot)), self.scene
        scene.num_envs = per_device(cpu=384, cuda=4096)
        scene.terrain = legged_gym_grid(fit.size).replace(max_init_terrain_level=0)
        scene.contact_forces = ContactSensorCfg()
        scene.height_scanner = RayCasterCfg(GridPatternCfg(0.15 * fit.size, (1.2 * fit.size, 0.9 * fit.size)))
        scene.foot_scanner = RayCasterCfg(RingPatternCfg([0.1 * fit.size], 4), fit.foot_names)
        self.episode_length_s = round(20 * fit.pace)
        speeds = (-fit.pace, fit.pace)
        command = mdp.UniformVelocityCommandCfg(
            resampling_time_range=(self.episode_length_s,) * 2,
            ranges=mdp.UniformVelocityCommandCfg.Ranges(lin_vel_x=speeds, lin_vel_y=speeds),
            dead_band=0.3 * fit.pace,
            heading_command=True,
            heading_control_stiffness=0.5,
        )
        self.commands, self.actions = {"base_velocity": command}, {"joint_pos": mdp.JointPositionActionCfg(scale=0.25)}
        self.observations, self.rewards, self.events = _observations(fit), _rewards(fit), _events(fit)
        self.terminations = {
            "time_out": Done(mdp.time_out, time_out=True),
            "crossed": Done(mdp.tile_crossed, time_out=True),
            "fell": Done(mdp.bad_orientation, {"limit_angle": 1.2}),
            "sank": Done(mdp.root_height_below_minimum, {"minimum_height": 0.3 * fit.height}),
        }
        ramp = {"group": "style", "start": 0.2, "steps": per_device(cpu=15e6, cuda=80e6)}
        self.curriculum = {
            "terrain_levels": CurriculumTermCfg(mdp.terrain_levels_by_pass_rate),
            "penalties": CurriculumTermCfg(mdp.ramp_reward_group, ramp),
        }


@configclass
class QuadrupedPpoCfg(StairsPpoCfg):
    experiment_name = "quadruped_rough"
    init_noise_std = 1.0
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg("legged_gym", 1000, levels=[2, 6], trials=16)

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
