"""Shappy under other published recipes: mixed terrain, Constraints as Terminations, and position goals."""

import math

from shappy_lab import mdp
from shappy_lab.config import apply_override, configclass, per_device
from shappy_lab.envs import register_task
from shappy_lab.managers import ConstraintTermCfg as Constraint
from shappy_lab.managers import RewardTermCfg as RewTerm
from shappy_lab.managers import SceneEntityCfg
from shappy_lab.rl import AnchorCfg, AnnealingCfg, CourseEvaluationCfg
from shappy_lab.sensors import GridPatternCfg, RayCasterCfg
from shappy_tasks.shappy.agents import StairsPpoCfg
from shappy_tasks.shappy.observations import FEET, NOT_FEET
from shappy_tasks.shappy.tasks import PRETRAINED, BlindStairsCfg, only
from shappy_terrains import FlatTerrainCfg, isaac_lab_mix

_SHAPPY_SCALE = 0.41


@configclass
class RoughPpoCfg(StairsPpoCfg):
    experiment_name = "shappy_rough"
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg("mix", 1000, levels=[2, 6], trials=16)


@register_task("Shappy-Rough-Blind-v0", agent=RoughPpoCfg)
@configclass
class RoughCfg(BlindStairsCfg):
    """Blind Shappy on Isaac Lab's mix of stairs, boxes, bumps and slopes, scaled to its size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.sim.nconmax, self.sim.njmax = 128, 256
        self.scene.terrain = isaac_lab_mix(_SHAPPY_SCALE).replace(max_init_terrain_level=0)
        self.scene.terrain.sub_terrains["flat"] = FlatTerrainCfg(proportion=0.1)
        self.scene.height_scanner = RayCasterCfg(GridPatternCfg(resolution=0.06, size=(0.48, 0.24)), offset=(0.04, 0.0))
        # One command lasts the episode and holds a heading. Redrawn yaw rates would make circles that cross no tile.
        self.commands.base_velocity = mdp.UniformVelocityCommandCfg(  # type: ignore[assignment]
            resampling_time_range=(self.episode_length_s, self.episode_length_s),
            ranges=mdp.UniformVelocityCommandCfg.Ranges((-0.3, 0.8), (-0.35, 0.35), (-1.5, 1.5)),
            dead_band=0.28,
            heading_command=True,
        )
        self.events.reset_base.params["pose_range"] = {"z": (0.02, 0.03), "yaw": (-math.pi, math.pi)}


def _soft(func: object, max_p: float = 0.25, level_ground_only: bool = False, **params: object) -> Constraint:
    return Constraint(func, params, max_p, per_device(cpu=15e6, cuda=150e6), level_ground_only)  # type: ignore[arg-type]


@configclass
class ConstraintsCfg:
    """Limits in physical units, for Shappy's motors and size. Those on style are lifted near steps."""

    torso_contact = Constraint(mdp.no_contact, {"sensor_cfg": NOT_FEET}, level_ground_only=True)
    foot_force = Constraint(mdp.contact_force_limit, {"sensor_cfg": FEET, "limit": 90.0})
    lasting_torque = _soft(mdp.lasting_torque_limit, 0.06, limit=1.05)
    descent_speed = _soft(mdp.descent_speed_limit, limit=0.65)
    joint_velocity = _soft(mdp.joint_velocity_limit, limit=20.0)
    action_rate = _soft(mdp.action_rate_limit, limit=60.0)
    knee_contact = _soft(mdp.no_contact, 0.02, sensor_cfg=NOT_FEET)
    orientation = _soft(mdp.orientation_limit, 0.1, True, limit=0.15)
    abduction = _soft(mdp.joint_deviation_limit, 0.1, True, limit=0.35, asset_cfg=SceneEntityCfg("robot", "leg_.*_2"))
    air_time = _soft(mdp.min_air_time, 0.02, True, limit=0.1, sensor_cfg=FEET, command_name="base_velocity")


@configclass
class CatPpoCfg(StairsPpoCfg):
    experiment_name = "shappy_stairs_cat"


@register_task("Shappy-Stairs-CaT-v0", agent=CatPpoCfg)
@configclass
class CatStairsCfg(BlindStairsCfg):
    """The blind stair task with Constraints as Terminations in place of every penalty."""

    constraints: ConstraintsCfg = ConstraintsCfg()

    def __post_init__(self) -> None:
        super().__post_init__()
        only(self.rewards, "track_lin_vel_xy_exp", "track_ang_vel_z_exp", "progress", "turning_progress", "trot")
        only(self.curriculum, "terrain_levels", "patience")


@configclass
class GentlePpoCfg(StairsPpoCfg):
    experiment_name = "shappy_stairs_gentle"
    max_iterations = per_device(cpu=600, cuda=280)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.anchor, self.algorithm.learning_rate = AnchorCfg(), 1e-4
        self.algorithm.annealing = AnnealingCfg(steps=per_device(cpu=(1e6, 5e6), cuda=(10e6, 50e6)))


@register_task("Shappy-Stairs-Gentle-v0", agent=GentlePpoCfg, pretrained=PRETRAINED / "Shappy-Stairs-Gentle-v0")
@configclass
class GentleStairsCfg(BlindStairsCfg):
    """With --init, a trained blind climber learns to drop more slowly, under a constraint."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for term in vars(self.curriculum).values():  # start where the blind task's schedules end
            if term.func is mdp.schedule:
                apply_override({"env": self}, f"env.{term.params['target']}={term.params['end']}")
        only(self.curriculum, "terrain_levels")
        descent = Constraint(mdp.descent_speed_limit, {"limit": 0.6}, 0.7, per_device(cpu=2e6, cuda=20e6))
        self.constraints = {"descent_speed": descent}
        # A constraint floors the reward at 0, which must hide neither the penalties nor a failure.
        self.rewards.alive.weight, self.rewards.failure.after_floor = 2.0, True


@configclass
class GoalPpoCfg(StairsPpoCfg):
    experiment_name = "shappy_stairs_goal"


@register_task("Shappy-Stairs-Goal-v0", agent=GoalPpoCfg)
@configclass
class GoalStairsCfg(BlindStairsCfg):
    """Shappy, told where it is, must be at a point beyond the stairs when its time is up."""

    episode_length_s = 7.0
    is_finite_horizon = True

    def __post_init__(self) -> None:
        super().__post_init__()
        goal = {"command_name": "goal"}
        command = mdp.GoalCommandCfg(distance_range=(0.3, 2.0), beyond_finish_range=(0.25, 0.4), nominal_speed=0.6)
        self.commands = {"goal": command}  # type: ignore[assignment]
        self.observations.policy.velocity_commands.params = self.observations.critic.velocity_commands.params = goal
        self.scene.terrain.sub_terrains["wide_stairs"] = None
        self.scene.terrain.sub_terrains["flat"] = FlatTerrainCfg(proportion=0.1)
        only(self.curriculum, "terrain_levels", "penalties", "motor_penalties")
        self.terminations.crossed = self.terminations.stuck = None  # type: ignore[assignment]
        for name, term in vars(self.rewards).items():
            if "command_name" in term.params:
                setattr(self.rewards, name, None)
        shaping = {
            "final_position": RewTerm(mdp.final_position, {**goal, "std": 0.5}, 10.0),
            "goal_direction": RewTerm(mdp.goal_direction, {**goal, "std": 0.5, "until": 0.8, "min_speed": 0.4}, 2.5),
            "stalling": RewTerm(mdp.stalling, {**goal, "distance": 0.25}, -0.5),
            "facing": RewTerm(mdp.track_waypoint_heading, goal, 1.0),
            "trot": RewTerm(mdp.trot, {**goal, "sensor_cfg": FEET, "height": 0.02, "max_time": 0.45}, 1.0),
        }
        for name, term in shaping.items():
            setattr(self.rewards, name, term)
        self.rewards.alive.weight = 1.0
