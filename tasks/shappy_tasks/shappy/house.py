"""Shappy on a house's stairs, whose steps are as high as the robot stands."""

from shappy_lab import mdp
from shappy_lab.config import configclass
from shappy_lab.envs import register_task
from shappy_lab.managers import CurriculumTermCfg, RewardTermCfg, SceneEntityCfg
from shappy_lab.rl import AnnealingCfg, CourseEvaluationCfg
from shappy_lab.scene import TerrainGeneratorCfg
from shappy_tasks.shappy.agents import StairsPpoCfg
from shappy_tasks.shappy.tasks import PRETRAINED, BlindStairsCfg
from shappy_terrains import FlatTerrainCfg, StairFlightCfg

_TORSO = SceneEntityCfg("contact_forces", body_names="base_link")
_FLIGHT = StairFlightCfg(
    step_height_range=(0.02, 0.22),
    step_width_range=(0.25, 0.31),
    num_steps_range=(2, 3),
    approach_range=(0.3, 0.5),
    landing_range=(0.35, 0.6),
    lane_width=1.0,
    nosing_range=(0.005, 0.03),
)


@configclass
class HousePpoCfg(StairsPpoCfg):
    experiment_name = "shappy_stairs_house"
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(course="house", interval=1300, trials=12)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.entropy_coef = 0.003
        self.algorithm.gamma = 0.985
        self.algorithm.lam = 0.9
        # Early, or the policy comes to rely on its exploration noise to set each climb off.
        self.algorithm.annealing = AnnealingCfg(steps=("46%", "85%"), final_share=0.15)


@register_task("Shappy-Stairs-House-v0", agent=HousePpoCfg, pretrained=PRETRAINED / "Shappy-Stairs-House-v0")
@configclass
class HouseStairsCfg(BlindStairsCfg):
    """Blind Shappy climbs a house's stairs: rises to 22 cm, on treads of about 28 cm with nosing."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scene.terrain = TerrainGeneratorCfg(
            sub_terrains={"stairs": _FLIGHT.replace(proportion=0.85), "flat": FlatTerrainCfg(proportion=0.15)},
            num_rows=21,  # a row every centimetre
            num_cols=60,
            max_init_terrain_level=0,
        )
        command = self.commands.base_velocity
        command.manoeuvres = {"release": 0.15}
        command.manoeuvres_by_kind = {}
        command.resampling_time_range = (0.8, 3.2)
        command.rel_standing_envs = 0.15
        command.rel_slanted_envs = 0.0
        command.keeps_creeping = None
        command.rel_unsteered_envs = command.rel_creeping = 0.1
        # Rearing onto a step comes close to the course's limit of 1.2 rad, and exploration would often exceed it.
        self.terminations.fell.params["limit_angle"] = 1.5
        self.curriculum.upright = CurriculumTermCfg(  # type: ignore[attr-defined]
            func=mdp.schedule,
            params={"target": "terminations.fell.params.limit_angle", "end": 1.2, "after": "45%", "steps": "25%"},
        )
        self.curriculum.terrain_levels.params |= {"open_above": 0.35, "focus_from_level": 12, "focus_after": "46%"}
        self.rewards.undesired_contacts.uneven_scale = 0.1
        self.rewards.torso_strikes = RewardTermCfg(  # type: ignore[attr-defined]
            func=mdp.contact_forces, params={"sensor_cfg": _TORSO, "threshold": 15.0}, weight=-0.05, group="motor"
        )
        self.rewards.trot.weight = 1.7
        self.rewards.overheating.params["smoothed_share"] = 1.0
        self.curriculum.trot = None  # type: ignore[assignment]
        self.rewards.descent_speed.weight = -15.0
        self.curriculum.descent.params["end"] = -60.0
        self.curriculum.patience.params["end"] = 3.0
        self.curriculum.motor_penalties.params["steps"] = "40%"
        self.curriculum.descent.params["after"] = "46%"
        # Hauling the robot up a step takes all that the motors have.
        self.curriculum.true_heat.params |= {"end": 0.6, "after": "55%", "steps": "25%"}
        self.curriculum.overheating = self.curriculum.weak_motors = None  # type: ignore[assignment]
        # It has not been tuned with the blind task's stricter demands on obeying.
        self.events.push.interval_range_s = (0.5, 3.0)
        self.rewards.heading.weight = -2.0
        self.rewards.torques_at_rest.weight = -0.15
        self.rewards.overrun = self.terminations.disobeyed = None  # type: ignore[assignment]
        self.curriculum.obedience = self.curriculum.exact_turning = None  # type: ignore[assignment]
