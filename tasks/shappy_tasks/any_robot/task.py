"""A blind quadruped under a person's stick, on flat ground and on stairs that suit its size."""

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import ManagerBasedRLEnvCfg, register_task
from shappy_lab.envs.registry import ANY_ROBOT_TASK
from shappy_lab.managers import CurriculumTermCfg as CurrTerm
from shappy_lab.managers import EventTermCfg as EventTerm
from shappy_lab.managers import TerminationTermCfg as DoneTerm
from shappy_lab.rl import AnnealingCfg, CourseEvaluationCfg
from shappy_lab.scene import InteractiveSceneCfg, TerrainGeneratorCfg
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.sensors import ContactSensorCfg, GridPatternCfg, RayCasterCfg, RingPatternCfg
from shappy_lab.sim import SimulationCfg
from shappy_robots import A1_CFG
from shappy_tasks.any_robot.fit import Fit
from shappy_tasks.any_robot.observations import observations
from shappy_tasks.any_robot.rewards import rewards
from shappy_tasks.shappy.agents import StairsPpoCfg
from shappy_terrains import FlatTerrainCfg, StairFlightCfg


def _field(fit: Fit) -> TerrainGeneratorCfg:
    stairs = StairFlightCfg(
        proportion=0.35,
        step_height_range=fit.lengths(0.01, 0.11),
        step_width_range=fit.lengths(0.12, 0.2),
        num_steps_range=(3, 5),
        approach_range=fit.lengths(0.3, 0.5),
        landing_range=fit.lengths(0.35, 0.5),
        lane_width=1.1 * fit.length,
        run_out=0.15 * fit.length,
    )
    return TerrainGeneratorCfg(
        sub_terrains={"stairs": stairs, "flat": FlatTerrainCfg(proportion=0.65)},
        num_rows=16,
        num_cols=40,
        max_init_terrain_level=0,
    )


def _command(fit: Fit) -> mdp.OperatorVelocityCommandCfg:
    fastest = max(1.0, 0.75 * fit.pace)
    return mdp.OperatorVelocityCommandCfg(
        resampling_time_range=fit.seconds(0.8, 2.8),
        rel_standing_envs=0.1,
        zero_axis_probability=0.35,
        ranges=mdp.LaneVelocityCommandCfg.Ranges(
            lin_vel_x=(-fastest, fastest),
            lin_vel_y=(-0.6, 0.6),
            ang_vel_z=(-2.2, 2.2),
            lane_speed=fit.speeds(0.35, 0.75),
        ),
        lookahead=0.5 * fit.length,
        phase_in=("15%", "30%"),
        creeping_speed=fit.speeds(0.12, 0.3),
        rel_creeping=0.1,
        keeps_creeping=0.7,
        rel_unsteered_envs=0.2,
        manoeuvres={"release": 0.15, "back_off": 0.05},
    )


def _events(fit: Fit) -> dict[str, EventTerm]:
    push = fit.speeds(-0.3, 0.3)
    start = {"y": fit.lengths(-0.1, 0.1), "z": fit.lengths(0.0, 0.01), "yaw": (-0.2, 0.2)}
    shift = {"x": fit.lengths(-0.015, 0.015), "y": fit.lengths(-0.005, 0.005), "z": fit.lengths(-0.005, 0.005)}
    gains = {"stiffness_distribution_params": (0.85, 1.15), "damping_distribution_params": (0.8, 1.2)}
    return {
        "mass": EventTerm(
            func=mdp.randomize_rigid_body_mass,
            params={"mass_distribution_params": (0.9, 1.2), "operation": "scale"},
            mode="startup",
        ),
        "centre_of_mass": EventTerm(
            func=mdp.randomize_rigid_body_com, params={"asset_cfg": fit.torso, "com_range": shift}, mode="startup"
        ),
        "friction": EventTerm(
            func=mdp.randomize_rigid_body_material, params={"static_friction_range": (0.5, 1.4)}, mode="reset"
        ),
        "contact_stiffness": EventTerm(
            func=mdp.randomize_contact_stiffness,
            params={"hard": (0.01, 0.9, 0.95, 0.001), "soft": (0.02, 0.4575, 0.975, 0.016)},
            mode="reset",
        ),
        "gains": EventTerm(func=mdp.randomize_actuator_gains, params={**gains, "per_joint": False}, mode="reset"),
        "reset_base": EventTerm(
            func=mdp.reset_root_state_uniform, params={"pose_range": start, "velocity_range": {}}, mode="reset"
        ),
        "reset_joints": EventTerm(
            func=mdp.reset_joints_by_offset,
            params={"position_range": (-0.1, 0.1), "velocity_range": (0.0, 0.0)},
            mode="reset",
        ),
        "push": EventTerm(
            func=mdp.push_by_setting_velocity,
            params={"velocity_range": {"x": push, "y": push}},
            mode="interval",
            interval_range_s=fit.seconds(1.0, 4.0),
        ),
    }


@configclass
class AnyQuadrupedPpoCfg(StairsPpoCfg):
    experiment_name = "quadruped"
    max_iterations = 1500
    init_noise_std = 0.5
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(course="joystick", interval=750, trials=4)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.annealing = AnnealingCfg(steps=("50%", "100%"), final_share=0.4, final_noise_std=0.12)


@register_task(ANY_ROBOT_TASK, agent=AnyQuadrupedPpoCfg)
@configclass
class AnyQuadrupedCfg(ManagerBasedRLEnvCfg):
    """A blind quadruped follows a stick, on flat ground and on stairs: the one that --robot names, or else an A1."""

    sim = SimulationCfg(dt=0.005)
    decimation = 4
    action_limit = 6.0
    scene = InteractiveSceneCfg(robot=A1_CFG)

    def __post_init__(self) -> None:
        super().__post_init__()
        fit = Fit(RobotLayout.of(self.scene.robot))
        scene = self.scene
        scene.num_envs = per_device(cpu=384, cuda=4096)
        scene.terrain = _field(fit)
        scene.contact_forces = ContactSensorCfg()
        scene.height_scanner = RayCasterCfg(
            pattern_cfg=GridPatternCfg(resolution=0.035 * fit.length, size=(0.7 * fit.length, 0.0)),
            offset=(0.08 * fit.length, 0.0),
        )
        scene.foot_scanner = RayCasterCfg(
            pattern_cfg=RingPatternCfg(radii=list(fit.lengths(0.035, 0.07)), points_per_ring=2),
            body_names=fit.foot_names,
        )
        self.sim = self.sim.replace(nconmax=128, njmax=256)
        self.episode_length_s = round(12 * fit.pace)
        self.commands = {"base_velocity": _command(fit)}
        self.actions = {"joint_pos": mdp.JointPositionActionCfg(scale=0.5, delay_range_s=(0.0, 0.02))}
        self.observations = observations(fit)
        self.rewards = rewards(fit)
        self.events = _events(fit)
        self.terminations = {
            "time_out": DoneTerm(func=mdp.time_out, time_out=True),
            "crossed": DoneTerm(func=mdp.tile_crossed, time_out=True),
            "fell": DoneTerm(func=mdp.bad_orientation, params={"limit_angle": 1.2}),
            "left_lane": DoneTerm(func=mdp.left_lane),
            "stuck": DoneTerm(
                func=mdp.stuck_in_lane, params={"distance": 0.05 * fit.length, "patience": 2.4 * fit.pace}
            ),
        }
        self.curriculum = {
            "terrain_levels": CurrTerm(func=mdp.terrain_levels_by_pass_rate, params={"open_above": 0.3, "floor": 0.06}),
            "penalties": CurrTerm(func=mdp.ramp_reward_group, params={"group": "style", "start": 0.3, "steps": "35%"}),
            "standing_penalties": CurrTerm(
                func=mdp.ramp_reward_group, params={"group": "standing", "after": "15%", "steps": "25%"}
            ),
        }
