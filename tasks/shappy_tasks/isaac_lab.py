"""The base class of Isaac Lab's velocity tasks, with its names and figures. A robot's subclass of it ports as it is."""

import math

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnvCfg
from shappy_lab.managers import CurriculumTermCfg as CurrTerm
from shappy_lab.managers import EventTermCfg as EventTerm
from shappy_lab.managers import ObservationGroupCfg, SceneEntityCfg, UniformNoiseCfg
from shappy_lab.managers import ObservationTermCfg as ObsTerm
from shappy_lab.managers import RewardTermCfg as RewTerm
from shappy_lab.managers import TerminationTermCfg as DoneTerm
from shappy_lab.rl import RslRlModelCfg, RslRlOnPolicyRunnerCfg
from shappy_lab.scene import InteractiveSceneCfg
from shappy_lab.sensors import ContactSensorCfg, GridPatternCfg, RayCasterCfg
from shappy_lab.sim import SimulationCfg
from shappy_tasks.shappy.observations import COMMAND
from shappy_terrains import ROUGH_TERRAINS_CFG

_BASE = SceneEntityCfg("robot", body_names="base")
_HALF = (-0.5, 0.5)


def _noise(size: float) -> UniformNoiseCfg:
    return UniformNoiseCfg(n_min=-size, n_max=size)


def _touching(names: str) -> SceneEntityCfg:
    return SceneEntityCfg("contact_forces", body_names=names)


@configclass
class SceneCfg(InteractiveSceneCfg):
    num_envs = per_device(cpu=384, cuda=4096)
    terrain = ROUGH_TERRAINS_CFG
    height_scanner = RayCasterCfg(pattern_cfg=GridPatternCfg(resolution=0.1, size=(1.6, 1.0)))
    contact_forces = ContactSensorCfg(history_length=3)


@configclass
class CommandsCfg:
    base_velocity = mdp.UniformVelocityCommandCfg(
        resampling_time_range=(10.0, 10.0), rel_standing_envs=0.02, heading_command=True, heading_control_stiffness=0.5
    )


@configclass
class ActionsCfg:
    joint_pos = mdp.JointPositionActionCfg(scale=0.5)


@configclass
class PolicyCfg(ObservationGroupCfg):
    enable_corruption = True

    base_lin_vel = ObsTerm(func=mdp.base_lin_vel, noise=_noise(0.1))
    base_ang_vel = ObsTerm(func=mdp.base_ang_vel, noise=_noise(0.2))
    projected_gravity = ObsTerm(func=mdp.projected_gravity, noise=_noise(0.05))
    velocity_commands = ObsTerm(func=mdp.generated_commands, params=COMMAND)
    joint_pos = ObsTerm(func=mdp.joint_pos_rel, noise=_noise(0.01))
    joint_vel = ObsTerm(func=mdp.joint_vel_rel, noise=_noise(1.5))
    actions = ObsTerm(func=mdp.last_action)
    height_scan = ObsTerm(
        func=mdp.height_scan, params={"sensor_cfg": SceneEntityCfg("height_scanner")}, noise=_noise(0.1), clip=(-1, 1)
    )


@configclass
class ObservationsCfg:
    policy: PolicyCfg = PolicyCfg()


@configclass
class EventCfg:
    physics_material = EventTerm(
        func=mdp.randomize_rigid_body_material, params={"static_friction_range": (0.8, 0.8)}, mode="startup"
    )
    add_base_mass = EventTerm(
        func=mdp.randomize_rigid_body_mass,
        params={"asset_cfg": _BASE, "mass_distribution_params": (-5.0, 5.0), "operation": "add"},
        mode="startup",
    )
    base_com = EventTerm(
        func=mdp.randomize_rigid_body_com,
        params={"asset_cfg": _BASE, "com_range": {"x": (-0.05, 0.05), "y": (-0.05, 0.05), "z": (-0.01, 0.01)}},
        mode="startup",
    )
    base_external_force_torque = EventTerm(
        func=mdp.apply_external_force_torque,
        params={"asset_cfg": _BASE, "force_range": (0.0, 0.0), "torque_range": (0.0, 0.0)},
        mode="reset",
    )
    reset_base = EventTerm(
        func=mdp.reset_root_state_uniform,
        params={
            "pose_range": {"x": _HALF, "y": _HALF, "yaw": (-math.pi, math.pi)},
            "velocity_range": dict.fromkeys(("x", "y", "z", "roll", "pitch", "yaw"), _HALF),
        },
        mode="reset",
    )
    reset_robot_joints = EventTerm(
        func=mdp.reset_joints_by_scale,
        params={"position_range": (0.5, 1.5), "velocity_range": (0.0, 0.0)},
        mode="reset",
    )
    push_robot = EventTerm(
        func=mdp.push_by_setting_velocity,
        params={"velocity_range": {"x": _HALF, "y": _HALF}},
        mode="interval",
        interval_range_s=(10.0, 15.0),
    )


@configclass
class RewardsCfg:
    track_lin_vel_xy_exp = RewTerm(func=mdp.track_lin_vel_xy_exp, params={**COMMAND, "std": 0.5}, weight=1.0)
    track_ang_vel_z_exp = RewTerm(func=mdp.track_ang_vel_z_exp, params={**COMMAND, "std": 0.5}, weight=0.5)
    lin_vel_z_l2 = RewTerm(func=mdp.lin_vel_z_l2, weight=-2.0)
    ang_vel_xy_l2 = RewTerm(func=mdp.ang_vel_xy_l2, weight=-0.05)
    dof_torques_l2 = RewTerm(func=mdp.joint_torques_l2, weight=-1e-5)
    dof_acc_l2 = RewTerm(func=mdp.joint_acc_l2, weight=-2.5e-7)
    action_rate_l2 = RewTerm(func=mdp.action_rate_l2, weight=-0.01)
    feet_air_time = RewTerm(
        func=mdp.feet_air_time, params={**COMMAND, "sensor_cfg": _touching(".*FOOT"), "threshold": 0.5}, weight=0.125
    )
    undesired_contacts = RewTerm(
        func=mdp.undesired_contacts, params={"sensor_cfg": _touching(".*THIGH"), "threshold": 1.0}, weight=-1.0
    )
    flat_orientation_l2 = RewTerm(func=mdp.flat_orientation_l2, weight=0.0)
    dof_pos_limits = RewTerm(func=mdp.joint_pos_limits, weight=0.0)


@configclass
class TerminationsCfg:
    time_out = DoneTerm(func=mdp.time_out, time_out=True)
    base_contact = DoneTerm(func=mdp.illegal_contact, params={"sensor_cfg": _touching("base"), "threshold": 1.0})


@configclass
class CurriculumCfg:
    terrain_levels = CurrTerm(func=mdp.terrain_levels_vel)


@configclass
class LocomotionVelocityRoughEnvCfg(ManagerBasedRLEnvCfg):
    """Give it `scene.robot`, and the names of the robot's feet and base."""

    sim = SimulationCfg(dt=0.005, nconmax=128, njmax=256)
    decimation = 4
    scene: SceneCfg = SceneCfg()
    observations: ObservationsCfg = ObservationsCfg()
    actions: ActionsCfg = ActionsCfg()
    commands: CommandsCfg = CommandsCfg()
    rewards: RewardsCfg = RewardsCfg()
    terminations: TerminationsCfg = TerminationsCfg()
    events: EventCfg = EventCfg()
    curriculum: CurriculumCfg = CurriculumCfg()


@configclass
class VelocityPpoCfg(RslRlOnPolicyRunnerCfg):
    """Isaac Lab's agent for rough terrain. Its algorithm's settings are our defaults."""

    experiment_name = "velocity"
    obs_groups = {"actor": ["policy"], "critic": ["policy"]}
    actor = RslRlModelCfg(hidden_dims=[512, 256, 128], obs_normalization=False)
    critic = RslRlModelCfg(hidden_dims=[512, 256, 128], obs_normalization=False)
