"""Shappy on stairs and on flat ground."""

from pathlib import Path

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnvCfg, register_task
from shappy_lab.managers import CurriculumTermCfg, EventTermCfg, SceneEntityCfg, TerminationTermCfg
from shappy_lab.scene import InteractiveSceneCfg, TerrainGeneratorCfg
from shappy_lab.sensors import ContactSensorCfg, GridPatternCfg, RayCasterCfg, RingPatternCfg
from shappy_lab.sim import SimulationCfg
from shappy_robots import PUPPER_V3_CFG
from shappy_tasks.shappy.agents import FlatPpoCfg, PrivilegedPpoCfg, StairsPpoCfg
from shappy_tasks.shappy.observations import COMMAND, ObservationsCfg
from shappy_tasks.shappy.rewards import RewardsCfg
from shappy_terrains import FlatTerrainCfg, StairFlightCfg

PRETRAINED = Path(__file__).parent.parent / "pretrained"
_TORSO = SceneEntityCfg("robot", body_names="base_link")
_FLIGHT = StairFlightCfg(
    step_height_range=(0.01, 0.11),
    step_width_range=(0.07, 0.10),
    num_steps_range=(4, 6),
    approach_range=(0.25, 0.5),
    landing_range=(0.3, 0.5),
    lane_width=0.9,
)


@configclass
class StairsSceneCfg(InteractiveSceneCfg):
    num_envs = per_device(cpu=384, cuda=4096)
    robot = PUPPER_V3_CFG
    terrain = TerrainGeneratorCfg(
        sub_terrains={
            "stairs": _FLIGHT.replace(proportion=0.42),
            "wide_stairs": _FLIGHT.replace(
                proportion=0.08, step_width_range=(0.1, 0.26), num_steps_range=(3, 5), lane_width=1.1
            ),
            # With room to cross at a slant.
            "open_stairs": _FLIGHT.replace(proportion=0.16, lane_width=3.8),
            # Low, because on higher steps the robot learns that refusing to turn or back off is safer than obeying.
            "manoeuvres": _FLIGHT.replace(
                proportion=0.16, step_height_range=(0.01, 0.065), step_width_range=(0.07, 0.12), lane_width=2.0
            ),
            "flat": FlatTerrainCfg(proportion=0.18),
        },
        num_rows=21,  # a row every 5 mm
        num_cols=100,
        max_init_terrain_level=0,
    )
    contact_forces = ContactSensorCfg()
    height_scanner = RayCasterCfg(pattern_cfg=GridPatternCfg(resolution=0.025, size=(0.6, 0.0)), offset=(0.08, 0.0))
    body_scanner = RayCasterCfg(pattern_cfg=GridPatternCfg(resolution=0.05, size=(0.35, 0.0)), offset=(0.025, 0.0))
    foot_scanner = RayCasterCfg(
        pattern_cfg=RingPatternCfg(radii=[0.035, 0.07], points_per_ring=2), body_names="foot_.*"
    )


@configclass
class ActionsCfg:
    joint_pos = mdp.JointPositionActionCfg(scale=0.75, delay_range_s=(0.0, 0.025))


@configclass
class CommandsCfg:
    base_velocity = mdp.OperatorVelocityCommandCfg(
        resampling_time_range=(0.8, 2.8),
        rel_standing_envs=0.25,
        zero_axis_probability=0.3,
        ranges=mdp.LaneVelocityCommandCfg.Ranges(
            lin_vel_x=(-0.85, 0.85), lin_vel_y=(-0.55, 0.55), ang_vel_z=(-2.1, 2.1), lane_speed=(0.35, 0.78)
        ),
        # A robot that must stop and creep from the start learns to shuffle, and never finds the trot that climbs.
        phase_in=("22%", "38%"),
        rel_creeping=0.1,
        keeps_creeping=0.7,
        rel_slanted_envs=0.6,
        rel_unsteered_envs=0.38,
        manoeuvres={"release": 0.25},
        manoeuvres_by_kind={"manoeuvres": {"release": 0.1, "back_off": 0.3, "turn": 0.35, "wander": 0.05}},
    )


@configclass
class EventsCfg:
    mass = EventTermCfg(
        func=mdp.randomize_rigid_body_mass,
        params={"mass_distribution_params": (0.9, 1.2), "operation": "scale"},
        mode="startup",
    )
    centre_of_mass = EventTermCfg(
        func=mdp.randomize_rigid_body_com,
        params={"asset_cfg": _TORSO, "com_range": {"x": (-0.02, 0.03), "y": (-0.005, 0.005), "z": (-0.005, 0.005)}},
        mode="startup",
    )
    friction = EventTermCfg(
        func=mdp.randomize_rigid_body_material, params={"static_friction_range": (0.55, 1.4)}, mode="reset"
    )
    contact_stiffness = EventTermCfg(
        func=mdp.randomize_contact_stiffness,
        params={"hard": (0.01, 0.9, 0.95, 0.001), "soft": (0.02, 0.4575, 0.975, 0.016)},
        mode="reset",
    )
    gains = EventTermCfg(
        func=mdp.randomize_actuator_gains,
        params={
            "stiffness_distribution_params": (0.65, 1.15),
            "damping_distribution_params": (0.53, 1.2),
            "per_joint": False,
        },
        mode="reset",
    )
    joints = EventTermCfg(
        func=mdp.randomize_joint_parameters,
        params={
            "friction_distribution_params": (0.055, 0.15),
            "armature_distribution_params": (0.0008, 0.0026),
            "per_joint": False,
        },
        mode="startup",
    )
    torque_limit = EventTermCfg(func=mdp.randomize_effort_limit, params={"scale_range": (0.85, 1.1)}, mode="reset")
    encoders = EventTermCfg(func=mdp.randomize_encoder_offset, params={"offset_range": (-0.02, 0.02)}, mode="startup")
    reset_base = EventTermCfg(
        func=mdp.reset_root_state_uniform,
        params={"pose_range": {"y": (-0.1, 0.1), "z": (0.0, 0.01), "yaw": (-0.17, 0.17)}, "velocity_range": {}},
        mode="reset",
    )
    reset_joints = EventTermCfg(
        func=mdp.reset_joints_by_offset,
        params={"position_range": (-0.1, 0.1), "velocity_range": (0.0, 0.0)},
        mode="reset",
    )
    push = EventTermCfg(
        func=mdp.push_by_setting_velocity,
        params={"velocity_range": {"x": (-0.3, 0.3), "y": (-0.3, 0.3)}},
        mode="interval",
        interval_range_s=(0.7, 3.5),
    )
    pick_up = EventTermCfg(
        func=mdp.pick_up_at_rest,
        params={**COMMAND, "share": 0.2, "height": 0.08},
        mode="interval",
        interval_range_s=(0.001, 0.001),
    )


@configclass
class TerminationsCfg:
    time_out = TerminationTermCfg(func=mdp.time_out, time_out=True)
    crossed = TerminationTermCfg(func=mdp.tile_crossed, time_out=True)
    fell = TerminationTermCfg(func=mdp.bad_orientation, params={"limit_angle": 1.2})
    left_lane = TerminationTermCfg(func=mdp.left_lane)
    stuck = TerminationTermCfg(func=mdp.stuck_in_lane, params={"distance": 0.05, "patience": 3.5})
    disobeyed = TerminationTermCfg(func=mdp.ignores_command, params={"patience": 5.0})


def _later(target: str, end: float | tuple[float, float], after: str = "8%", steps: str = "15%") -> CurriculumTermCfg:
    """A later stage. Once the robot can climb, refusing becomes a failure, and then it is asked to climb gently."""
    return CurriculumTermCfg(func=mdp.schedule, params={"target": target, "end": end, "after": after, "steps": steps})


@configclass
class CurriculumCfg:
    terrain_levels = CurriculumTermCfg(
        func=mdp.terrain_levels_by_pass_rate,
        params={"open_above": 0.15, "floor": 0.06, "focus_from_level": 8, "focus_after": "40%"},
    )
    # Full penalties from the start would teach the robot to stand still before it has found out how to climb.
    penalties = CurriculumTermCfg(func=mdp.ramp_reward_group, params={"group": "style", "start": 0.3, "steps": "35%"})
    motor_penalties = CurriculumTermCfg(
        func=mdp.ramp_reward_group, params={"group": "motor", "start": 0.25, "after": "15%", "steps": "30%"}
    )
    standing_penalties = CurriculumTermCfg(
        func=mdp.ramp_reward_group, params={"group": "standing", "start": 0.0, "after": "20%", "steps": "25%"}
    )
    trot = _later("rewards.trot.weight", 2.2, after="3%", steps="5%")
    patience = _later("terminations.stuck.params.patience", 2.2)
    obedience = _later("terminations.disobeyed.params.patience", 1.0)
    failure = _later("rewards.failure.weight", -150.0)
    tracking = _later("rewards.track_lin_vel_xy_exp.weight", 2.6)
    turning = _later("rewards.track_ang_vel_z_exp.weight", 2.0)
    exact_turning = _later("rewards.track_ang_vel_z_exp.params.std", 0.45, after="55%", steps="25%")
    overheating = _later("rewards.overheating.weight", -0.7, after="65%", steps="20%")
    true_heat = _later("rewards.overheating.params.smoothed_share", 0.0, after="70%", steps="20%")
    weak_motors = _later("events.torque_limit.params.scale_range", (0.58, 1.1), after="50%", steps="15%")
    descent = _later("rewards.descent_speed.weight", -200.0, after="55%", steps="30%")
    foot_placement = _later("rewards.foot_placement.weight", -60.0, after="20%", steps="25%")
    velocity_error = _later("rewards.velocity_error.weight", -30.0, after="45%", steps="20%")


def only[T](terms: T, *names: str) -> T:
    """`terms`, with all but the named ones dropped."""
    for name in vars(terms).keys() - set(names):
        setattr(terms, name, None)
    return terms


@register_task("Shappy-Stairs-Blind-v0", agent=StairsPpoCfg, pretrained=PRETRAINED / "Shappy-Stairs-Blind-v0")
@configclass
class BlindStairsCfg(ManagerBasedRLEnvCfg):
    """Shappy climbs stairs, and walks in any direction, with only the real robot's senses."""

    sim = SimulationCfg(dt=0.005)
    decimation = 4
    episode_length_s = 14.0
    action_limit = 6.0
    scene: StairsSceneCfg = StairsSceneCfg()
    actions: ActionsCfg = ActionsCfg()
    observations: ObservationsCfg = ObservationsCfg()
    commands: CommandsCfg = CommandsCfg()
    rewards: RewardsCfg = RewardsCfg()
    terminations: TerminationsCfg = TerminationsCfg()
    events: EventsCfg = EventsCfg()
    curriculum: CurriculumCfg = CurriculumCfg()


def without_operator(cfg: BlindStairsCfg) -> None:
    """For a task about something else: a computer steers the robot along its lane, and never stops it there."""
    cfg.episode_length_s = 10.0
    cfg.commands.base_velocity = mdp.LaneVelocityCommandCfg(  # type: ignore[assignment]
        resampling_time_range=(2.0, 5.0),
        rel_standing_envs=0.1,
        zero_axis_probability=0.25,
        ranges=cfg.commands.base_velocity.ranges,
    )
    cfg.scene.terrain.sub_terrains |= {"open_stairs": None, "manoeuvres": None}
    only(cfg.rewards, *(name for name, term in vars(cfg.rewards).items() if term.group != "standing"))
    only(cfg.terminations, *(vars(cfg.terminations).keys() - {"disobeyed"}))
    only(cfg.events, *(vars(cfg.events).keys() - {"pick_up"}))
    only(
        cfg.curriculum,
        *(vars(cfg.curriculum).keys() - {"standing_penalties", "trot", "true_heat", "obedience", "exact_turning"}),
    )
    cfg.rewards.heading.weight = -2.0
    cfg.curriculum.overheating.params |= {"end": -0.85, "after": "45%"}
    cfg.curriculum.descent.params |= {"end": -250.0, "after": "45%"}
    cfg.rewards.trot.weight = 1.5
    cfg.rewards.trot.params["height"] = 0.02
    cfg.rewards.progress.weight = 1.8
    cfg.curriculum.terrain_levels.params |= {"open_above": 0.35, "focus_from_level": 0}
    cfg.rewards.overheating.params["smoothed_share"] = 0.0
    cfg.curriculum.motor_penalties.params |= {"start": 0.1, "after": "0%"}


@register_task("Shappy-Stairs-Privileged-v0", agent=PrivilegedPpoCfg)
@configclass
class PrivilegedStairsCfg(BlindStairsCfg):
    """The same stairs, for an actor that also sees heights and the true state: the ceiling that sensing could reach."""


@register_task("Shappy-Flat-v0", agent=FlatPpoCfg)
@configclass
class FlatCfg(BlindStairsCfg):
    """Shappy follows joystick commands on flat ground."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scene.terrain = TerrainGeneratorCfg()
        only(self.curriculum, "penalties", "motor_penalties", "standing_penalties", "trot", "true_heat", "obedience")
