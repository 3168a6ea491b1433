"""Parkour for a Unitree A1, on true heights and with PIE. `docs/perception.md` says how it departs from the paper."""

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import register_task
from shappy_lab.managers import CurriculumTermCfg as CurrTerm
from shappy_lab.managers import ImageGroupCfg
from shappy_lab.managers import ObservationTermCfg as ObsTerm
from shappy_lab.managers import TerminationTermCfg as DoneTerm
from shappy_lab.rl import AnnealingCfg, CourseEvaluationCfg, PieCfg
from shappy_lab.sensors import GridPatternCfg, RayCasterCfg
from shappy_tasks.any_robot.task import AnyQuadrupedCfg
from shappy_tasks.pie import PieSceneCfg, pie_encoder
from shappy_tasks.shappy.agents import StairsPpoCfg
from shappy_tasks.shappy.tasks import PRETRAINED

_SHARES = {"gaps": 0.4, "step": 0.3, "hurdles": 0.12, "stairs": 0.1, "flat": 0.08}


@configclass
class A1BlindParkourPpoCfg(StairsPpoCfg):
    experiment_name = "a1_parkour_blind"
    max_iterations = 3000
    init_noise_std = 0.5
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(course="field", interval=3000, levels=[3], trials=16)

    def __post_init__(self) -> None:
        super().__post_init__()
        # A leap is found by chance, so exploration lasts until the budget is nearly spent.
        self.algorithm.entropy_coef = 0.004
        self.algorithm.annealing = AnnealingCfg(steps=("70%", "100%"), final_share=0.3, final_noise_std=0.15)


@configclass
class A1PrivilegedParkourPpoCfg(A1BlindParkourPpoCfg):
    experiment_name = "a1_parkour_privileged"
    obs_groups = {"actor": ["critic", "estimates"], "critic": ["critic", "estimates"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.estimator = None


@register_task(
    "A1-Parkour-Privileged-v0",
    agent=A1PrivilegedParkourPpoCfg,
    agents={"blind": A1BlindParkourPpoCfg},
    pretrained=PRETRAINED / "A1-Parkour-Privileged-v0",
)
@configclass
class A1PrivilegedParkourCfg(AnyQuadrupedCfg):
    """An A1 that sees true heights learns gaps to 1 m, steps and hurdles to 75 cm and stairs to 25 cm."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.episode_length_s = 10.0
        self.scene.terrain = field = PieSceneCfg().terrain
        field.sub_terrains = {name: kind.replace(proportion=_SHARES[name]) for name, kind in field.kinds().items()}
        # The obstacles span the lane, so one line of heights shows all of them.
        self.scene.height_scanner = RayCasterCfg(
            pattern_cfg=GridPatternCfg(resolution=0.05, size=(1.7, 0.0)), offset=(0.45, 0.0)
        )
        self.observations["critic"].heights.clip = (-0.9, 0.4)
        self.observations["estimates"].foot_heights.clip = (-0.5, 0.4)
        self.commands = {
            "base_velocity": mdp.LaneVelocityCommandCfg(
                resampling_time_range=(10.0, 10.0),
                ranges=mdp.LaneVelocityCommandCfg.Ranges(
                    lin_vel_x=(0.0, 1.5), lin_vel_y=(0.0, 0.0), ang_vel_z=(-1.2, 1.2), lane_speed=(0.6, 1.3)
                ),
                lookahead=1.2,
                max_lane_yaw_rate=1.2,
            )
        }
        self.events["friction"].params["static_friction_range"] = (0.6, 1.5)
        self.events["reset_base"].params["pose_range"]["x"] = (-0.3, 0.6)  # or the first obstacle could be timed
        self.events["push"].interval_range_s = (2.0, 6.0)
        self.terminations["fell"].params["limit_angle"] = 1.4
        self.terminations["hole"] = DoneTerm(func=mdp.fell_into_hole, params={"depth": 0.25})
        self.terminations["stuck"].params["patience"] = 2.0
        self.curriculum = {
            "terrain_levels": CurrTerm(func=mdp.terrain_levels_by_pass_rate, params={"open_above": 0.3, "floor": 0.06}),
            "penalties": CurrTerm(func=mdp.ramp_reward_group, params={"group": "style", "start": 0.2, "steps": "80%"}),
        }
        self._reward_leaps()

    def _reward_leaps(self) -> None:
        """At an obstacle, no term may hold the robot to a level trot at a steady speed."""
        self.rewards = rewards = {name: term for name, term in self.rewards.items() if term.group != "standing"}
        for name in ("off_trot", "velocity_error", "turning_progress"):
            del rewards[name]
        for name in ("flat_orientation_l2", "base_height_l2", "lin_vel_z_l2"):
            rewards[name].uneven_scale = 0.0
        rewards["track_lin_vel_xy_exp"].weight = 1.2
        rewards["track_lin_vel_xy_exp"].params["std"] = 0.6
        rewards["track_ang_vel_z_exp"].weight = 0.8
        rewards["progress"].weight = 3.0
        rewards["progress"].params["enough"] = 1.0
        rewards["trot"].weight = 0.8
        rewards["dof_torques_l2"].weight /= 2
        rewards["impacts"].weight /= 2


@configclass
class A1PieParkourPpoCfg(A1BlindParkourPpoCfg):
    experiment_name = "a1_parkour_pie"
    obs_groups = {"actor": ["policy", "depth"], "critic": ["critic", "estimates"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.estimator = None
        self.algorithm.hold_code = True
        self.algorithm.encoder_learning_rate = 2e-3
        self.actor.encoder = pie_encoder().replace(
            direct_frames=3,
            convolutions=per_device(cpu=[(16, 4, 2), (32, 3, 3)], cuda=PieCfg.convolutions),
            token_grid=per_device(cpu=(7, 1), cuda=PieCfg.token_grid),
            rnn_hidden_dim=128,
            map_dim=None,
            truth_until=0.6,
        )


@register_task("A1-Parkour-PIE-v0", agent=A1PieParkourPpoCfg)
@configclass
class A1PieParkourCfg(A1PrivilegedParkourCfg):
    """The same obstacles, learnt from depth in a single stage with PIE's estimator."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # A CPU renders only an upright strip from the middle of the image, which shows all that spans the lane.
        self.scene.camera = PieSceneCfg().camera.replace(
            pitch=0.5,
            width=per_device(cpu=8, cuda=80),
            height=per_device(cpu=48, cuda=60),
            horizontal_fov_range=per_device(cpu=(17.8, 18.2), cuda=(86.0, 88.0)),
        )
        self.observations["depth"] = ImageGroupCfg()
        self.observations["policy"].history_length = 10
        self.observations["policy"].history_layout = "by_frame"
        self.observations["estimates"].foot_clearance = ObsTerm(func=mdp.foot_clearance, clip=(0.0, 0.5))
