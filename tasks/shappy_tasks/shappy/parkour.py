"""Shappy's parkour: blind, privileged, as a depth student, with PIE, with SoloParkour, and under a skill selector."""

from shappy_lab import mdp
from shappy_lab.config import configclass
from shappy_lab.envs import register_task
from shappy_lab.managers import ObservationGroupCfg, SceneEntityCfg, TerminationTermCfg, UniformNoiseCfg
from shappy_lab.managers import ObservationTermCfg as ObsTerm
from shappy_lab.rl import (
    AnnealingCfg,
    ConvGruCfg,
    CourseEvaluationCfg,
    DistillationCfg,
    RslRlModelCfg,
    RslRlOnPolicyRunnerCfg,
    SelectorCfg,
    SoloCfg,
)
from shappy_lab.scene import TerrainGeneratorCfg
from shappy_lab.sensors import GridPatternCfg, RayCasterCfg
from shappy_tasks.pie import PIE_IMAGE, PiePpoCfg
from shappy_tasks.shappy.agents import StairsPpoCfg
from shappy_tasks.shappy.students import NOSE_CAMERA, DepthStudentCfg, add_camera
from shappy_tasks.shappy.tasks import PRETRAINED, BlindStairsCfg, only, without_operator
from shappy_terrains import PUPPER_TRACK, FlatTerrainCfg, StairFlightCfg, mixed_tracks

_COURSE = CourseEvaluationCfg(course="field", interval=3000, levels=[3, 6], trials=12)
_PRIVILEGED = ["critic", "estimates", "obstacles"]
_CAMERA = NOSE_CAMERA.replace(pitch=0.62, width=16, height=32, horizontal_fov_range=(52.0, 54.0))
"""Upright, with 90° from the ground under the nose to a bar above it. Most of what matters changes along the lane."""
_ENCODER = ConvGruCfg(convolutions=[(16, 4, 2), (16, 3, 2)], targets=["heights", "estimates", "obstacles"])


@configclass
class ParkourPpoCfg(StairsPpoCfg):
    experiment_name = "shappy_parkour_blind"
    max_iterations = 3000
    obs_groups = {"actor": ["policy"], "critic": _PRIVILEGED}
    evaluation: CourseEvaluationCfg | None = _COURSE

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.entropy_coef = 0.003
        self.algorithm.annealing = AnnealingCfg(steps=("65%", "100%"), final_share=0.3, final_noise_std=0.12)


@register_task("Shappy-Parkour-Blind-v0", agent=ParkourPpoCfg)
@configclass
class BlindParkourCfg(BlindStairsCfg):
    """Blind Shappy on gaps to 25 cm, stepping stones, steps to 15 cm, hurdles, stairs, low bars and narrow slits."""

    def __post_init__(self) -> None:
        super().__post_init__()
        without_operator(self)
        kinds = {
            "gaps": PUPPER_TRACK.replace(proportion=0.34, obstacles=["gap"]),
            "stones": PUPPER_TRACK.replace(proportion=0.16, obstacles=["stones"], num_obstacles=1),
            "step": PUPPER_TRACK.replace(proportion=0.13, obstacles=["step"]),
            "hurdles": PUPPER_TRACK.replace(proportion=0.07, obstacles=["hurdle"]),
            "stairs": StairFlightCfg(proportion=0.08, approach_range=(0.35, 0.55)),
            "bar": PUPPER_TRACK.replace(proportion=0.08, obstacles=["bar"]),
            "slit": PUPPER_TRACK.replace(proportion=0.08, obstacles=["slit"]),
            "flat": FlatTerrainCfg(proportion=0.06),
        }
        self.scene.terrain = TerrainGeneratorCfg(
            sub_terrains={**kinds}, num_rows=10, num_cols=100, max_init_terrain_level=0
        )
        self.commands.base_velocity.ranges.lane_speed = (0.35, 0.75)
        self.events.reset_base.params["pose_range"]["x"] = (-0.2, 0.1)  # or the first obstacle could be timed
        self.events.push.interval_range_s = (1.5, 5.0)
        self.terminations.hole = TerminationTermCfg(func=mdp.fell_into_hole, params={"depth": 0.08})  # type: ignore[attr-defined]
        self.terminations.stuck.params["patience"] = 2.0
        only(self.curriculum, "terrain_levels", "penalties", "motor_penalties")
        self.rewards.progress.weight = 2.6
        self.rewards.failure.weight = -100.0
        self.rewards.trot.weight = 1.0
        self.rewards.descent_speed.weight = -10.0  # a leap has to come down
        self._observe_obstacles()

    def _observe_obstacles(self) -> None:
        self.scene.foothold_scanner = RayCasterCfg(
            pattern_cfg=GridPatternCfg(resolution=0.03, size=(0.45, 0.0)), body_names="leg_front_._1", offset=(0.06, 0)
        )
        seen = self.observations
        footholds = ObsTerm(
            func=mdp.height_scan, params={"sensor_cfg": SceneEntityCfg("foothold_scanner"), "offset": 0.16}
        )
        seen.obstacles = ObservationGroupCfg().with_terms(  # type: ignore[attr-defined]
            footholds=footholds,
            opening=ObsTerm(func=mdp.next_opening, params={"reach": 0.55}),
        )
        for scan in (seen.critic.heights, seen.estimates.foot_heights, seen.estimates.near_heights, footholds):
            scan.clip = (-0.2, 0.15)


@configclass
class PrivilegedParkourPpoCfg(ParkourPpoCfg):
    experiment_name = "shappy_parkour_privileged"
    obs_groups = {"actor": _PRIVILEGED, "critic": _PRIVILEGED}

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

    def __post_init__(self) -> None:
        super().__post_init__()
        self.actor.encoder = _ENCODER.copy()


@register_task("Shappy-Parkour-Depth-v0", agent=ParkourStudentCfg, pretrained=PRETRAINED / "Shappy-Parkour-Depth-v0")
@configclass
class DepthParkourCfg(BlindParkourCfg):
    """A ConvNet-GRU student learns the obstacles from a teacher, with a depth camera."""

    def __post_init__(self) -> None:
        super().__post_init__()
        add_camera(self, _CAMERA)


@configclass
class SoloParkourAgentCfg(ParkourStudentCfg):
    experiment_name = "shappy_parkour_solo"
    num_steps_per_env = 25
    distillation: DistillationCfg | None = SoloCfg(noise_std=0.08)
    critic = RslRlModelCfg(hidden_dims=[128, 64], output_gain=0.1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.num_mini_batches = 24


@register_task("Shappy-Parkour-Solo-v0", agent=SoloParkourAgentCfg)
@configclass
class SoloParkourCfg(DepthParkourCfg):
    """The same depth actor learns off-policy from reward, starting from a teacher's experience, as in SoloParkour."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.curriculum.terrain_levels.params["open_above"] = 0.1  # the teacher can show levels that are still too hard


@configclass
class SelectorAgentCfg(RslRlOnPolicyRunnerCfg):
    experiment_name = "shappy_parkour_selector"
    max_iterations = 250
    num_steps_per_env = 50
    obs_groups = {"actor": _PRIVILEGED, "critic": _PRIVILEGED}
    actor = RslRlModelCfg(hidden_dims=[128, 64], output_gain=0.02)
    critic = RslRlModelCfg(hidden_dims=[128, 64])
    algorithm = SelectorCfg()  # type: ignore[assignment]
    evaluation: CourseEvaluationCfg | None = _COURSE


@register_task("Shappy-Parkour-Selector-v0", agent=SelectorAgentCfg)
@configclass
class SelectorParkourCfg(BlindParkourCfg):
    """On tracks that mix gaps, steps and bars, a selector learns which frozen specialist to hand the robot to."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scene.terrain = mixed_tracks()
        self.episode_length_s = 16.0
        only(self.rewards, "progress", "failure")
        only(self.curriculum, "terrain_levels")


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
        add_camera(self, NOSE_CAMERA.replace(pitch=0.62, **PIE_IMAGE))
        frame = self.observations.policy
        frame.history_length, frame.up_axis = 10, None  # type: ignore[assignment]
        frame.joint_pos.func = mdp.joint_pos
        frame.joint_pos.history_fill = None
        frame.joint_vel = ObsTerm(
            func=mdp.joint_vel_rel, noise=UniformNoiseCfg(n_min=-1.0, n_max=1.0), history_fill=0.0
        )
        self.observations.estimates.foot_clearance = ObsTerm(func=mdp.foot_clearance, clip=(0.0, 0.15))
