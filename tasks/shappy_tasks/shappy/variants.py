"""Shappy under other published recipes: mixed terrain, Constraints as Terminations, and position goals."""

import math

from shappy_lab import mdp
from shappy_lab.config import apply_override, configclass, to_data
from shappy_lab.envs import register_task
from shappy_lab.managers import ConstraintTermCfg as Constraint
from shappy_lab.managers import RewardTermCfg as RewTerm
from shappy_lab.managers import SceneEntityCfg
from shappy_lab.rl import AnchorCfg, AnnealingCfg, CourseEvaluationCfg
from shappy_lab.sensors import GridPatternCfg, RayCasterCfg
from shappy_tasks.shappy.agents import LongRolloutPpoCfg
from shappy_tasks.shappy.observations import FEET, NOT_FEET
from shappy_tasks.shappy.tasks import PRETRAINED, BlindStairsCfg, only, without_operator
from shappy_terrains import FlatTerrainCfg, isaac_lab_mix

_SHAPPY_SCALE = 0.41


@configclass
class RoughPpoCfg(LongRolloutPpoCfg):
    experiment_name = "shappy_rough"
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(course="mix", interval=1000, levels=[2, 6], trials=16)


@register_task("Shappy-Rough-Blind-v0", agent=RoughPpoCfg)
@configclass
class RoughCfg(BlindStairsCfg):
    """Blind Shappy on Isaac Lab's mix of stairs, boxes, bumps and slopes, scaled to its size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        without_operator(self)
        self.sim.nconmax = 128
        self.sim.njmax = 256
        self.scene.terrain = isaac_lab_mix(_SHAPPY_SCALE).replace(max_init_terrain_level=0)
        self.scene.terrain.sub_terrains["flat"] = FlatTerrainCfg(proportion=0.1)
        self.scene.height_scanner = RayCasterCfg(
            pattern_cfg=GridPatternCfg(resolution=0.06, size=(0.48, 0.24)), offset=(0.04, 0.0)
        )
        # One command lasts the episode and holds a heading. Redrawn yaw rates would make circles that cross no tile.
        self.commands.base_velocity = mdp.UniformVelocityCommandCfg(  # type: ignore[assignment]
            resampling_time_range=(self.episode_length_s, self.episode_length_s),
            ranges=mdp.UniformVelocityCommandCfg.Ranges(
                lin_vel_x=(-0.3, 0.8), lin_vel_y=(-0.35, 0.35), ang_vel_z=(-1.5, 1.5)
            ),
            dead_band=0.28,
            heading_command=True,
        )
        self.events.reset_base.params["pose_range"] = {"z": (0.02, 0.03), "yaw": (-math.pi, math.pi)}


def _soft(func: object, max_p: float = 0.25, level_ground_only: bool = False, **params: object) -> Constraint:
    return Constraint(func=func, params=params, max_p=max_p, ramp_steps="35%", level_ground_only=level_ground_only)  # type: ignore[arg-type]


@configclass
class ConstraintsCfg:
    """Limits in physical units, for Shappy's motors and size. Those on style are lifted near steps."""

    torso_contact = Constraint(func=mdp.no_contact, params={"sensor_cfg": NOT_FEET}, level_ground_only=True)
    foot_force = Constraint(func=mdp.contact_force_limit, params={"sensor_cfg": FEET, "limit": 90.0})
    lasting_torque = _soft(mdp.lasting_torque_limit, 0.06, limit=1.05)
    descent_speed = _soft(mdp.descent_speed_limit, limit=0.65)
    joint_velocity = _soft(mdp.joint_velocity_limit, limit=20.0)
    action_rate = _soft(mdp.action_rate_limit, limit=60.0)
    knee_contact = _soft(mdp.no_contact, 0.02, sensor_cfg=NOT_FEET)
    orientation = _soft(mdp.orientation_limit, 0.1, True, limit=0.15)
    abduction = _soft(
        mdp.joint_deviation_limit, 0.1, True, limit=0.35, asset_cfg=SceneEntityCfg("robot", joint_names="leg_.*_2")
    )
    air_time = _soft(mdp.min_air_time, 0.02, True, limit=0.1, sensor_cfg=FEET, command_name="base_velocity")


@configclass
class CatPpoCfg(LongRolloutPpoCfg):
    experiment_name = "shappy_stairs_cat"


@register_task("Shappy-Stairs-CaT-v0", agent=CatPpoCfg)
@configclass
class CatStairsCfg(BlindStairsCfg):
    """The blind stair task with Constraints as Terminations in place of every penalty."""

    constraints: ConstraintsCfg = ConstraintsCfg()

    def __post_init__(self) -> None:
        super().__post_init__()
        without_operator(self)
        only(self.rewards, "track_lin_vel_xy_exp", "track_ang_vel_z_exp", "progress", "turning_progress", "trot")
        self.terminations.stuck.params["patience"] = 12.0
        only(self.curriculum, "terrain_levels", "patience")


@configclass
class GentlePpoCfg(LongRolloutPpoCfg):
    experiment_name = "shappy_stairs_gentle"
    max_iterations = 600

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.anchor = AnchorCfg()
        self.algorithm.learning_rate = 1e-4
        self.algorithm.annealing = AnnealingCfg(steps=("18%", "90%"))


@register_task("Shappy-Stairs-Gentle-v0", agent=GentlePpoCfg, pretrained=PRETRAINED / "Shappy-Stairs-Gentle-v0")
@configclass
class GentleStairsCfg(BlindStairsCfg):
    """With --init, a trained blind climber learns to drop more slowly, under a constraint."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.commands.base_velocity.phase_in = ("0%", "0%")
        for term in vars(self.curriculum).values():  # start where the blind task's schedules end
            if term.func is mdp.schedule:
                apply_override({"env": self}, f"env.{term.params['target']}={to_data(term.params['end'])}")
        only(self.curriculum, "terrain_levels")
        descent = Constraint(func=mdp.descent_speed_limit, params={"limit": 0.6}, max_p=0.7, ramp_steps="35%")
        self.constraints = {"descent_speed": descent}
        # A constraint floors the reward at 0, which must hide neither the penalties nor a failure.
        self.rewards.alive.weight = 2.0
        self.rewards.failure.after_floor = True


@configclass
class GoalPpoCfg(LongRolloutPpoCfg):
    experiment_name = "shappy_stairs_goal"


@register_task("Shappy-Stairs-Goal-v0", agent=GoalPpoCfg)
@configclass
class GoalStairsCfg(BlindStairsCfg):
    """Shappy, told where it is, must be at a point beyond the stairs when its time is up."""

    episode_length_s = 7.0
    is_finite_horizon = True

    def __post_init__(self) -> None:
        super().__post_init__()
        without_operator(self)
        goal = {"command_name": "goal"}
        command = mdp.GoalCommandCfg(distance_range=(0.3, 2.0), beyond_finish_range=(0.25, 0.4), nominal_speed=0.6)
        self.commands = {"goal": command}  # type: ignore[assignment]
        self.observations.policy.velocity_commands.params = self.observations.critic.velocity_commands.params = goal
        self.scene.terrain.sub_terrains["wide_stairs"] = None
        self.scene.terrain.sub_terrains["flat"] = FlatTerrainCfg(proportion=0.1)
        only(self.curriculum, "terrain_levels", "penalties", "motor_penalties")
        self.terminations.crossed = self.terminations.stuck = None  # type: ignore[assignment]
        for name, term in vars(self.rewards).items():
            if term is not None and "command_name" in term.params:
                setattr(self.rewards, name, None)
        shaping = {
            "final_position": RewTerm(func=mdp.final_position, params={**goal, "std": 0.5}, weight=10.0),
            "goal_direction": RewTerm(
                func=mdp.goal_direction, params={**goal, "std": 0.5, "until": 0.8, "min_speed": 0.4}, weight=2.5
            ),
            "stalling": RewTerm(func=mdp.stalling, params={**goal, "distance": 0.25}, weight=-0.5),
            "facing": RewTerm(func=mdp.track_waypoint_heading, params=goal, weight=1.0),
            "trot": RewTerm(
                func=mdp.trot, params={**goal, "sensor_cfg": FEET, "height": 0.02, "max_time": 0.45}, weight=1.0
            ),
        }
        for name, term in shaping.items():
            setattr(self.rewards, name, term)
        self.rewards.alive.weight = 1.0
