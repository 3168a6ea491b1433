"""A Unitree Go2 on a house's stairs and on rough ground, with what Unitree's controller can give it."""

from shappy_lab.config import configclass
from shappy_lab.envs import register_task
from shappy_lab.rl import AnnealingCfg, CourseEvaluationCfg
from shappy_lab.scene import InteractiveSceneCfg
from shappy_robots import GO2_CFG
from shappy_tasks.any_robot.task import AnyQuadrupedCfg, AnyQuadrupedPpoCfg
from shappy_tasks.shappy.tasks import PRETRAINED
from shappy_terrains import FlatTerrainCfg, RubbleCfg


@configclass
class Go2PpoCfg(AnyQuadrupedPpoCfg):
    experiment_name = "go2_stairs_blind"
    max_iterations = 4800
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(interval=1600, rises=[0.12, 0.17, 0.22], trials=24)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.annealing = AnnealingCfg(steps=("40%", "85%"), final_share=0.15)


@register_task("Go2-Stairs-Blind-v0", agent=Go2PpoCfg, pretrained=PRETRAINED / "Go2-Stairs-Blind-v0")
@configclass
class Go2StairsCfg(AnyQuadrupedCfg):
    """A blind Unitree Go2 climbs stairs of up to 25 cm, and crosses rough ground."""

    scene = InteractiveSceneCfg(robot=GO2_CFG)

    def __post_init__(self) -> None:
        super().__post_init__()
        field = self.scene.terrain
        stairs = field.kinds()["stairs"].replace(
            proportion=0.62, step_height_range=(0.02, 0.25), step_width_range=(0.25, 0.33)
        )
        field.sub_terrains = {
            "stairs": stairs,
            "rubble": RubbleCfg(proportion=0.08),
            "flat": FlatTerrainCfg(proportion=0.3),
        }
        field.num_rows = 24  # a row every centimetre
        # Published models of this robot add a passive damping of anything from 0 to 2 to the motors' 0.5.
        self.events["gains"].params["damping_distribution_params"] = (0.6, 5.2)
        # With so much damping a trot is slow. Held to one, the robot climbs 3 cm less, so it is left to bound.
        rewards = self.rewards
        del rewards["off_trot"]
        rewards["trot"].weight = 2.5
        rewards["trot"].params["height"] *= 1.4
        # Closer tracking, or more creeping, keeps it from learning the high steps.
        rewards["velocity_error"].weight = -6.0
        rewards["track_ang_vel_z_exp"].weight = 1.8
        rewards["track_ang_vel_z_exp"].params["std"] = 0.6
        self.commands["base_velocity"] = self.commands["base_velocity"].replace(rel_creeping=0.2, keeps_creeping=None)
