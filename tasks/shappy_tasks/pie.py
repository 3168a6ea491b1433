"""PIE's parkour task (Luo et al. 2024) on a Unitree A1. `docs/perception.md` lists what the paper leaves open."""

from typing import Any

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnvCfg, register_task
from shappy_lab.managers import CurriculumTermCfg, ImageGroupCfg, ObservationGroupCfg, SceneEntityCfg
from shappy_lab.managers import EventTermCfg as Event
from shappy_lab.managers import ObservationTermCfg as Obs
from shappy_lab.managers import RewardTermCfg as Reward
from shappy_lab.managers import TerminationTermCfg as Done
from shappy_lab.rl import CourseEvaluationCfg, PieCfg
from shappy_lab.scene import InteractiveSceneCfg, TerrainGeneratorCfg
from shappy_lab.sensors import ContactSensorCfg, DepthCameraCfg, GridPatternCfg, RayCasterCfg
from shappy_lab.sim import SimulationCfg
from shappy_robots import A1_CFG
from shappy_tasks.quadruped import proprioception
from shappy_tasks.shappy.agents import LongRolloutPpoCfg
from shappy_terrains import FlatTerrainCfg, ParkourTrackCfg, StairFlightCfg

PIE_IMAGE: dict[str, Any] = {
    "width": per_device(cpu=32, cuda=80),
    "height": per_device(cpu=32, cuda=60),
    "num_frames": 2,
}

_COMMAND = {"command_name": "base_velocity"}
_TRUNK = SceneEntityCfg("robot", body_names="trunk")
_TRACK = ParkourTrackCfg(
    num_obstacles=2,
    lane_width=2.0,
    run_out=0.2,
    gap_width_range=(0.1, 1.0),
    hurdle_lowest_range=(0.075, 0.75),
    hurdle_highest_range=(0.075, 0.75),
    step_height_range=(0.075, 0.75),
    step_length_range=(0.8, 1.5),
)


def pie_encoder() -> PieCfg:
    """The usual widths on a GPU, and small ones on a CPU."""
    small: dict[str, Any] = {
        "proprioception_dims": [128],
        "convolutions": [(16, 4, 4), (32, 3, 1)],
        "token_grid": (3, 1),
        "token_dim": 32,
        "num_heads": 1,
        "rnn_hidden_dim": 96,
        "map_dim": 16,
        "decoder_dims": [96],
    }
    return PieCfg(**{key: per_device(cpu=cpu, cuda=getattr(PieCfg, key)) for key, cpu in small.items()})


@configclass
class PiePpoCfg(LongRolloutPpoCfg):
    experiment_name = "a1_parkour_pie"
    max_iterations = per_device(cpu=3000, cuda=10_000)
    obs_groups = {"actor": ["policy", "depth"], "critic": ["critic", "estimates"]}
    init_noise_std = 0.25
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(
        course="field", interval=1000, levels=[0, 2], trials=16
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.estimator = self.algorithm.symmetry = None
        self.actor.encoder = pie_encoder()


@configclass
class PieSceneCfg(InteractiveSceneCfg):
    num_envs = per_device(cpu=384, cuda=4096)
    robot = A1_CFG
    terrain = TerrainGeneratorCfg(
        sub_terrains={
            "gaps": _TRACK.replace(obstacles=["gap"]),
            "step": _TRACK.replace(obstacles=["step"]),
            "hurdles": _TRACK.replace(obstacles=["hurdle"]),
            "stairs": StairFlightCfg(
                proportion=1.0,
                step_height_range=(0.025, 0.25),
                step_width_range=(0.3, 0.3),
                num_steps_range=(5, 5),
                approach_range=(1.0, 1.5),
                landing_range=(1.0, 1.5),
                lane_width=2.0,
                run_out=0.2,
            ),
            "flat": FlatTerrainCfg(proportion=0.5),
        },
        num_rows=10,
        num_cols=45,
        max_init_terrain_level=0,
    )
    contact_forces = ContactSensorCfg()
    height_scanner = RayCasterCfg(pattern_cfg=GridPatternCfg(resolution=0.1, size=(1.6, 1.0)), offset=(0.4, 0.0))
    camera = DepthCameraCfg(
        pos=(0.28, 0.0, 0.04),
        pitch=0.55,
        horizontal_fov_range=(86.0, 88.0),
        pos_error=0.01,
        pitch_error=0.0175,
        latency_range=(0.04, 0.1),
        clipping_range=(0.1, 2.0),
        **PIE_IMAGE,
    )


@configclass
class PieRewardsCfg:
    """Table I."""

    track_lin_vel_xy_exp = Reward(func=mdp.track_lin_vel_xy_exp, params={**_COMMAND, "std": 0.5}, weight=1.5)
    track_ang_vel_z_exp = Reward(func=mdp.track_ang_vel_z_exp, params={**_COMMAND, "std": 0.5}, weight=0.5)
    lin_vel_z_l2 = Reward(func=mdp.lin_vel_z_l2, weight=-1.0)
    ang_vel_xy_l2 = Reward(func=mdp.ang_vel_xy_l2, weight=-0.05)
    flat_orientation_l2 = Reward(func=mdp.flat_orientation_l2, weight=-1.0)
    dof_acc_l2 = Reward(func=mdp.joint_acc_l2, weight=-2.5e-7)
    joint_power = Reward(func=mdp.joint_power, weight=-2e-5)
    collision = Reward(
        func=mdp.undesired_contacts,
        params={"sensor_cfg": SceneEntityCfg("contact_forces", body_names="trunk|.*_(thigh|calf)"), "threshold": 0.1},
        weight=-10.0,
    )
    action_rate_l2 = Reward(func=mdp.action_rate_l2, weight=-0.01)
    smoothness = Reward(func=mdp.action_smoothness_l2, weight=-0.01)


@configclass
class PieEventsCfg:
    """Table II. The delay is the action's, and the camera's ranges are its own."""

    payload = Event(
        func=mdp.randomize_rigid_body_mass,
        params={"asset_cfg": _TRUNK, "mass_distribution_params": (-1.0, 2.0), "operation": "add"},
        mode="startup",
    )
    centre_of_mass = Event(
        func=mdp.randomize_rigid_body_com,
        params={"asset_cfg": _TRUNK, "com_range": dict.fromkeys("xyz", (-0.05, 0.05))},
        mode="startup",
    )
    gains = Event(
        func=mdp.randomize_actuator_gains,
        params=dict.fromkeys(
            ("stiffness_distribution_params", "damping_distribution_params", "strength_range"), (0.9, 1.1)
        ),
        mode="reset",
    )
    friction = Event(func=mdp.randomize_rigid_body_material, params={"static_friction_range": (0.2, 1.2)}, mode="reset")
    reset_base = Event(
        func=mdp.reset_root_state_uniform,
        params={
            "pose_range": {"x": (-0.3, 0.3), "y": (-0.2, 0.2), "z": (0.08, 0.1), "yaw": (-0.2, 0.2)},
            "velocity_range": {},
        },
        mode="reset",
    )
    reset_joints = Event(
        func=mdp.reset_joints_by_scale, params={"position_range": (0.5, 1.5), "velocity_range": (0, 0)}, mode="reset"
    )


def _observations() -> dict[str, ObservationGroupCfg | ImageGroupCfg]:
    frame = proprioception()
    frame["joint_pos"].func = mdp.joint_pos
    heights = Obs(
        func=mdp.height_scan, params={"sensor_cfg": SceneEntityCfg("height_scanner"), "offset": 0.3}, clip=(-1.0, 1.0)
    )
    return {
        "policy": ObservationGroupCfg(enable_corruption=True, history_length=10, history_layout="by_frame").with_terms(
            **frame
        ),
        "depth": ImageGroupCfg(),
        "critic": ObservationGroupCfg().with_terms(**frame, base_lin_vel=Obs(func=mdp.base_lin_vel), heights=heights),
        "estimates": ObservationGroupCfg().with_terms(foot_clearance=Obs(func=mdp.foot_clearance, clip=(0.0, 0.5))),
    }


@configclass
class A1PieCfg(PiePpoCfg):
    obs_groups = {"actor": ["policy", "depth"], "critic": ["critic"]}


@register_task("A1-Parkour-PIE-Paper-v0", agent=A1PieCfg)
@configclass
class A1ParkourCfg(ManagerBasedRLEnvCfg):
    """PIE as published: an A1 learns gaps to 1 m, steps and hurdles to 75 cm and stairs to 25 cm from depth."""

    sim = SimulationCfg(dt=0.005, nconmax=96, njmax=200)
    decimation = 4
    only_positive_rewards = True
    scene: PieSceneCfg = PieSceneCfg()
    actions = {"joint_pos": mdp.JointPositionActionCfg(scale=1.0, delay_range_s=(0.0, 0.015))}
    observations = _observations()
    # Only flat ground gets the paper's random yaw rates. On a track they would make circles that earn no promotion.
    commands = {
        "base_velocity": mdp.LaneVelocityCommandCfg(
            resampling_time_range=(10.0, 10.0),
            ranges=mdp.LaneVelocityCommandCfg.Ranges(
                lin_vel_x=(0.0, 1.5), lin_vel_y=(0.0, 0.0), ang_vel_z=(-1.2, 1.2), lane_speed=(0.5, 1.5)
            ),
            lookahead=1.2,
            max_lane_yaw_rate=1.2,
        )
    }
    rewards: PieRewardsCfg = PieRewardsCfg()
    events: PieEventsCfg = PieEventsCfg()
    terminations = {
        "time_out": Done(func=mdp.time_out, time_out=True),
        "crossed": Done(func=mdp.tile_crossed, time_out=True),
        "fell": Done(func=mdp.bad_orientation, params={"limit_angle": 1.4}),
        "hole": Done(func=mdp.fell_into_hole, params={"depth": 0.3}),
        "left_lane": Done(func=mdp.left_lane),
        "stuck": Done(func=mdp.stuck_in_lane, params={"distance": 0.1, "patience": 3.0}),
    }
    curriculum = {"terrain_levels": CurriculumTermCfg(func=mdp.terrain_levels_by_pass_rate)}
