"""Shappy on gaps, high steps, hurdles and stairs: blind, privileged, as a depth student, and with PIE."""

from shappy_lab import mdp
from shappy_lab.config import configclass
from shappy_lab.envs import register_task
from shappy_lab.managers import ObservationTermCfg as ObsTerm
from shappy_lab.managers import TerminationTermCfg, UniformNoiseCfg
from shappy_lab.rl import CourseEvaluationCfg
from shappy_lab.scene import TerrainGeneratorCfg
from shappy_tasks.pie import PIE_IMAGE, PiePpoCfg
from shappy_tasks.shappy.agents import LongRolloutPpoCfg
from shappy_tasks.shappy.students import NOSE_CAMERA, DepthStudentCfg, add_camera
from shappy_tasks.shappy.tasks import BlindStairsCfg, only, without_operator
from shappy_terrains import FlatTerrainCfg, ParkourTrackCfg, StairFlightCfg

_COURSE = CourseEvaluationCfg(course="field", interval=1000, levels=[2, 5], trials=16)
_TRACK = ParkourTrackCfg(
    num_obstacles=2,
    lane_width=0.8,
    approach=0.5,
    run_out=0.05,
    gap_width_range=(0.02, 0.25),
    gap_depth=0.4,
    landing_range=(0.35, 0.6),
    hurdle_lowest_range=(0.01, 0.1),
    hurdle_highest_range=(0.015, 0.12),
    hurdle_thickness_range=(0.04, 0.08),
    hurdle_spacing_range=(0.4, 0.6),
    step_height_range=(0.015, 0.15),
    step_length_range=(0.3, 0.5),
)


@configclass
class ParkourPpoCfg(LongRolloutPpoCfg):
    experiment_name = "shappy_parkour_blind"
    max_iterations = 2500
    evaluation: CourseEvaluationCfg | None = _COURSE


@register_task("Shappy-Parkour-Blind-v0", agent=ParkourPpoCfg)
@configclass
class BlindParkourCfg(BlindStairsCfg):
    """Blind Shappy on gaps to 25 cm, steps to 15 cm, hurdles to 12 cm and stairs to 10 cm."""

    def __post_init__(self) -> None:
        super().__post_init__()
        without_operator(self)
        kinds = {
            "gaps": _TRACK.replace(proportion=0.4, obstacles=["gap"]),
            "step": _TRACK.replace(proportion=0.2, obstacles=["step"]),
            "hurdles": _TRACK.replace(proportion=0.1, obstacles=["hurdle"]),
            "stairs": StairFlightCfg(proportion=0.2, approach_range=(0.35, 0.55)),
            "flat": FlatTerrainCfg(proportion=0.1),
        }
        self.scene.terrain = TerrainGeneratorCfg(
            sub_terrains={**kinds}, num_rows=10, num_cols=100, max_init_terrain_level=0
        )
        self.commands.base_velocity.ranges.lane_speed = (0.35, 0.75)
        self.events.reset_base.params["pose_range"]["x"] = (-0.2, 0.1)  # or the first obstacle could be timed
        self.terminations.hole = TerminationTermCfg(func=mdp.fell_into_hole, params={"depth": 0.08})  # type: ignore[attr-defined]
        self.terminations.stuck.params["patience"] = 2.5
        only(self.curriculum, "terrain_levels", "penalties", "motor_penalties")
        seen = self.observations
        for scan in (seen.critic.heights, seen.estimates.foot_heights, seen.estimates.near_heights):
            scan.clip = (-0.2, 0.15)


@configclass
class PrivilegedParkourPpoCfg(ParkourPpoCfg):
    experiment_name = "shappy_parkour_privileged"
    obs_groups = {"actor": ["policy", "critic", "estimates"], "critic": ["critic", "estimates"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.estimator = None


@register_task("Shappy-Parkour-Privileged-v0", agent=PrivilegedParkourPpoCfg)
@configclass
class PrivilegedParkourCfg(BlindParkourCfg):
    """The same obstacles, for an actor that sees heights and the true state. It is the depth student's teacher."""


@configclass
class ParkourStudentCfg(DepthStudentCfg):
    experiment_name = "shappy_parkour_depth"
    evaluation: CourseEvaluationCfg | None = _COURSE


@register_task("Shappy-Parkour-Depth-v0", agent=ParkourStudentCfg)
@configclass
class DepthParkourCfg(BlindParkourCfg):
    """A ConvNet-GRU student learns the obstacles from a teacher, with a depth camera."""

    def __post_init__(self) -> None:
        super().__post_init__()
        add_camera(self)


@configclass
class ShappyPieCfg(PiePpoCfg):
    experiment_name = "shappy_parkour_pie"
    init_noise_std = 0.4
    evaluation: CourseEvaluationCfg | None = _COURSE


@register_task("Shappy-Parkour-PIE-v0", agent=ShappyPieCfg)
@configclass
class PieParkourCfg(BlindParkourCfg):
    """Shappy learns the obstacles from depth in a single stage, with PIE's estimator."""

    def __post_init__(self) -> None:
        super().__post_init__()
        add_camera(self, NOSE_CAMERA.replace(**PIE_IMAGE))
        frame = self.observations.policy
        frame.history_length, frame.up_axis = 10, None  # type: ignore[assignment]
        frame.joint_pos.func = mdp.joint_pos
        frame.joint_pos.history_fill = None
        frame.joint_vel = ObsTerm(
            func=mdp.joint_vel_rel, noise=UniformNoiseCfg(n_min=-1.0, n_max=1.0), history_fill=0.0
        )
        self.observations.estimates.foot_clearance = ObsTerm(func=mdp.foot_clearance, clip=(0.0, 0.15))
