"""Shappy on stairs and on flat ground."""

from pathlib import Path
from typing import TypeVar

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnvCfg, register_task
from shappy_lab.managers import CurriculumTermCfg, EventTermCfg, SceneEntityCfg, TerminationTermCfg
from shappy_lab.scene import InteractiveSceneCfg, TerrainGeneratorCfg
from shappy_lab.sensors import ContactSensorCfg, GridPatternCfg, RayCasterCfg, RingPatternCfg
from shappy_lab.sim import SimulationCfg
from shappy_robots import PUPPER_V3_CFG
from shappy_tasks.shappy.agents import FlatPpoCfg, PrivilegedPpoCfg, StairsPpoCfg
from shappy_tasks.shappy.observations import ObservationsCfg
from shappy_tasks.shappy.rewards import RewardsCfg
from shappy_terrains import FlatTerrainCfg, StairFlightCfg

T = TypeVar("T")

PRETRAINED = Path(__file__).parent.parent / "pretrained"
_TORSO = SceneEntityCfg("robot", body_names="base_link")
_FLIGHT = StairFlightCfg(
    step_height_range=(0.01, 0.11), num_steps_range=(4, 6), approach_range=(0.25, 0.55), landing_range=(0.3, 0.5)
)


@configclass
class StairsSceneCfg(InteractiveSceneCfg):
    num_envs = per_device(cpu=384, cuda=8192)
    robot = PUPPER_V3_CFG
    terrain = TerrainGeneratorCfg(
        sub_terrains={
            "stairs": _FLIGHT.replace(proportion=0.55, step_width_range=(0.065, 0.11)),
            "wide_stairs": _FLIGHT.replace(proportion=0.15, step_width_range=(0.11, 0.26)),
            "flat": FlatTerrainCfg(proportion=0.3),
        },
        num_rows=21,  # a row every 5 mm
        num_cols=100,
        max_init_terrain_level=0,
    )
    contact_forces = ContactSensorCfg()
    height_scanner = RayCasterCfg(GridPatternCfg(resolution=0.025, size=(0.6, 0.0)), offset=(0.08, 0.0))
    body_scanner = RayCasterCfg(GridPatternCfg(resolution=0.05, size=(0.35, 0.0)), offset=(0.025, 0.0))
    foot_scanner = RayCasterCfg(RingPatternCfg(radii=[0.035, 0.07], points_per_ring=2), body_names="foot_.*")


@configclass
class ActionsCfg:
    joint_pos = mdp.JointPositionActionCfg(scale=0.75, delay_range_s=(0.0, 0.02))


@configclass
class CommandsCfg:
    base_velocity = mdp.LaneVelocityCommandCfg(
        resampling_time_range=(2.0, 5.0),
        rel_standing_envs=0.1,
        zero_axis_probability=0.25,
        ranges=mdp.LaneVelocityCommandCfg.Ranges(
            lin_vel_x=(-0.8, 0.8), lin_vel_y=(-0.55, 0.55), ang_vel_z=(-2.1, 2.1), lane_speed=(0.28, 0.78)
        ),
    )


@configclass
class EventsCfg:
    mass = EventTermCfg(
        mdp.randomize_rigid_body_mass, {"mass_distribution_params": (0.9, 1.2), "operation": "scale"}, "startup"
    )
    centre_of_mass = EventTermCfg(
        mdp.randomize_rigid_body_com,
        {"asset_cfg": _TORSO, "com_range": {"x": (-0.02, 0.03), "y": (-0.005, 0.005), "z": (-0.005, 0.005)}},
        "startup",
    )
    friction = EventTermCfg(mdp.randomize_rigid_body_material, {"static_friction_range": (0.55, 1.4)}, "reset")
    contact_stiffness = EventTermCfg(
        mdp.randomize_contact_stiffness,
        {"hard": (0.01, 0.9, 0.95, 0.001), "soft": (0.02, 0.4575, 0.975, 0.016)},
        "reset",
    )
    gains = EventTermCfg(
        mdp.randomize_actuator_gains,
        {"stiffness_distribution_params": (0.7, 1.15), "damping_distribution_params": (0.8, 1.4), "per_joint": False},
        "reset",
    )
    reset_base = EventTermCfg(
        mdp.reset_root_state_uniform,
        {"pose_range": {"y": (-0.1, 0.1), "z": (0.0, 0.01), "yaw": (-0.25, 0.25)}, "velocity_range": {}},
        "reset",
    )
    reset_joints = EventTermCfg(
        mdp.reset_joints_by_offset, {"position_range": (-0.1, 0.1), "velocity_range": (0.0, 0.0)}, "reset"
    )
    push = EventTermCfg(
        mdp.push_by_setting_velocity, {"velocity_range": {"x": (-0.3, 0.3), "y": (-0.3, 0.3)}}, "interval", (0.5, 2.0)
    )


@configclass
class TerminationsCfg:
    time_out = TerminationTermCfg(mdp.time_out, time_out=True)
    crossed = TerminationTermCfg(mdp.tile_crossed, time_out=True)
    fell = TerminationTermCfg(mdp.bad_orientation, {"limit_angle": 1.2})
    left_lane = TerminationTermCfg(mdp.left_lane)
    stuck = TerminationTermCfg(mdp.stuck_in_lane, {"distance": 0.05, "patience": 12.0})


def _later(target: str, end: float, steps: float = 5e6, after: float = 12.5e6) -> CurriculumTermCfg:
    """A later stage. Once the robot can climb, refusing becomes a failure, and then it is asked to climb gently."""
    timing = {"after": per_device(cpu=after, cuda=10 * after), "steps": per_device(cpu=steps, cuda=10 * steps)}
    return CurriculumTermCfg(mdp.schedule, {"target": target, "end": end, **timing})


@configclass
class CurriculumCfg:
    terrain_levels = CurriculumTermCfg(mdp.terrain_levels_by_pass_rate)
    # Full penalties from the start would teach the robot to stand still before it has found out how to climb.
    penalties = CurriculumTermCfg(
        mdp.ramp_reward_group, {"group": "style", "start": 0.3, "steps": per_device(cpu=10e6, cuda=60e6)}
    )
    motor_penalties = CurriculumTermCfg(
        mdp.ramp_reward_group, {"group": "motor", "start": 0.1, "steps": per_device(cpu=12e6, cuda=120e6)}
    )
    patience = _later("terminations.stuck.params.patience", 2.2, steps=2e5)
    failure = _later("rewards.failure.weight", -100.0)
    tracking = _later("rewards.track_lin_vel_xy_exp.weight", 2.6)
    turning = _later("rewards.track_ang_vel_z_exp.weight", 2.0)
    overheating = _later("rewards.overheating.weight", -0.85, steps=8e6)
    descent = _later("rewards.descent_speed.weight", -130.0)
    foot_placement = _later("rewards.foot_placement.weight", -60.0)
    lane_offset = _later("rewards.lane_offset.weight", -60.0, steps=1e6, after=21e6)
    velocity_error = _later("rewards.velocity_error.weight", -12.0, steps=2e6, after=21e6)


def only(terms: T, *names: str) -> T:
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
    episode_length_s = 10.0
    action_limit = 6.0
    scene: StairsSceneCfg = StairsSceneCfg()
    actions: ActionsCfg = ActionsCfg()
    observations: ObservationsCfg = ObservationsCfg()
    commands: CommandsCfg = CommandsCfg()
    rewards: RewardsCfg = RewardsCfg()
    terminations: TerminationsCfg = TerminationsCfg()
    events: EventsCfg = EventsCfg()
    curriculum: CurriculumCfg = CurriculumCfg()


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
        self.curriculum = only(self.curriculum, "penalties", "motor_penalties")
        for ramp in (self.curriculum.penalties, self.curriculum.motor_penalties):
            ramp.params["steps"] = per_device(cpu=3e6, cuda=20e6)
