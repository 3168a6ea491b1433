"""Published recipes that no shipped task uses, each as a small change to one that is shipped.

Train one with `shappy train --task_file examples/recipes.py --task Recipe-Waypoints-v0`.
"""

from shappy_lab import mdp
from shappy_lab.config import configclass
from shappy_lab.envs import register_task
from shappy_lab.managers import CurriculumTermCfg, ObservationTermCfg, RewardTermCfg
from shappy_tasks.shappy.agents import FlatPpoCfg, StairsPpoCfg
from shappy_tasks.shappy.observations import FEET
from shappy_tasks.shappy.parkour import BlindParkourCfg, PrivilegedParkourPpoCfg
from shappy_tasks.shappy.tasks import BlindStairsCfg, FlatCfg


@register_task("Recipe-Waypoints-v0", agent=PrivilegedParkourPpoCfg)
@configclass
class WaypointsCfg(BlindParkourCfg):
    """Extreme Parkour: run toward waypoints in the world frame."""

    def __post_init__(self) -> None:
        super().__post_init__()
        route = {"command_name": "base_velocity"}
        self.commands.base_velocity = mdp.WaypointCommandCfg(speed_range=(0.35, 0.75), radius=0.15)
        self.rewards.track_lin_vel_xy_exp = self.rewards.track_ang_vel_z_exp = None
        self.rewards.heading = self.rewards.turning_progress = self.rewards.velocity_error = None
        self.rewards.progress = RewardTermCfg(func=mdp.track_waypoint_velocity, params=route, weight=3.6)
        self.rewards.facing = RewardTermCfg(func=mdp.track_waypoint_heading, params=route, weight=1.2)


@register_task("Recipe-Swing-Height-v0", agent=FlatPpoCfg)
@configclass
class SwingHeightCfg(FlatCfg):
    """Walk These Ways: trot to a clock, and lift the feet as high as commanded."""

    def __post_init__(self) -> None:
        super().__post_init__()
        gait = {"command_name": "gait"}
        self.commands.gait = mdp.SwingHeightCommandCfg(
            resampling_time_range=(2.0, 5.0), height_range=(0.02, 0.08), frequency_range=(2.0, 3.0)
        )
        self.observations.policy.gait = ObservationTermCfg(func=mdp.generated_commands, params=gait, history_fill=0.0)
        self.observations.critic.gait = ObservationTermCfg(func=mdp.generated_commands, params=gait)
        self.rewards.trot = self.rewards.feet_air_time = self.rewards.stand_still = None
        self.rewards.swing_height = RewardTermCfg(func=mdp.swing_height_l2, params=gait, weight=-600.0)
        self.rewards.swing_force = RewardTermCfg(
            func=mdp.swing_force, params={**gait, "sensor_cfg": FEET, "std": 3.0}, weight=-4.0
        )
        self.rewards.stance_velocity = RewardTermCfg(func=mdp.stance_velocity, params={**gait, "std": 1.0}, weight=-4.0)
        self.rewards.alive.weight = 3.0  # or falling would be a way out of these penalties


@register_task("Recipe-Command-Grid-v0", agent=FlatPpoCfg)
@configclass
class CommandGridCfg(FlatCfg):
    """Rapid Locomotion: start with slow commands, and open faster ones as those are tracked."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.commands.base_velocity = mdp.GridAdaptiveVelocityCommandCfg(
            resampling_time_range=(5.0, 5.0),
            ranges=mdp.UniformVelocityCommandCfg.Ranges(
                lin_vel_x=(-0.4, 0.4), lin_vel_y=(-0.1, 0.1), ang_vel_z=(-0.6, 0.6)
            ),
            limits=(2.0, 4.0),
            num_bins=41,
            neighbourhood=0.2,
            tracking_std=0.35,
            thresholds=(0.7, 0.3),
        )


@register_task("Recipe-Penetrable-v0", agent=PrivilegedParkourPpoCfg)
@configclass
class PenetrableCfg(BlindParkourCfg):
    """Robot Parkour: learn to avoid obstacles that do not collide, and then meet them solid."""

    def __post_init__(self) -> None:
        super().__post_init__()
        solid_after = "40%"
        self.curriculum.terrain_levels = CurriculumTermCfg(
            func=mdp.penetrable_obstacles, params={"solid_after": solid_after}
        )
        self.rewards.penetration = RewardTermCfg(
            func=mdp.obstacle_penetration, params={"depth_weight": 20.0}, weight=-0.5
        )


@register_task("Recipe-Relaxed-Demotion-v0", agent=StairsPpoCfg)
@configclass
class RelaxedDemotionCfg(BlindStairsCfg):
    """The half-tile rule, which moves a robot down only if it does worse than random actions."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.curriculum.terrain_levels = CurriculumTermCfg(func=mdp.terrain_levels_vel, params={"demotion": "relaxed"})
