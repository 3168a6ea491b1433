"""Shappy on stairs with the colour fisheye camera that the real Pupper carries."""

from shappy_lab import mdp
from shappy_lab.config import configclass
from shappy_lab.envs import register_task
from shappy_lab.managers import ImageGroupCfg, ObservationGroupCfg, SceneEntityCfg, UniformNoiseCfg
from shappy_lab.managers import ObservationTermCfg as ObsTerm
from shappy_lab.managers import RewardTermCfg as RewTerm
from shappy_lab.rl import CourseEvaluationCfg, LookAheadCfg
from shappy_lab.sensors import FisheyeCameraCfg, GridPatternCfg, RayCasterCfg
from shappy_tasks.shappy.agents import StairsPpoCfg
from shappy_tasks.shappy.observations import FEET
from shappy_tasks.shappy.tasks import BlindStairsCfg, without_operator

# An upright strip of the image, 120° high. Risers are level, so rows find them and columns add little.
NOSE_FISHEYE = FisheyeCameraCfg(
    pos=(0.155, 0.0, 0.05),
    pitch=0.8,
    width=6,
    height=48,
    horizontal_fov_range=(14.5, 15.5),
    pos_error=0.004,
    pitch_error=0.02,
    update_period=0.06,
    latency_range=(0.02, 0.06),
)


def _noise(size: float) -> UniformNoiseCfg:
    return UniformNoiseCfg(n_min=-size, n_max=size)


@configclass
class SensesCfg(ObservationGroupCfg):
    """What the real robot can record, and all that the labels are made from."""

    enable_corruption = True

    joint_pos = ObsTerm(func=mdp.joint_pos, noise=_noise(0.005))
    joint_effort = ObsTerm(func=mdp.joint_effort, noise=_noise(0.05))
    projected_gravity = ObsTerm(func=mdp.projected_gravity, noise=_noise(0.01))
    base_ang_vel = ObsTerm(func=mdp.base_ang_vel, noise=_noise(0.1))


@configclass
class AheadCfg(ObservationGroupCfg):
    """What the policy reads until the ConvNet can take over. It is as late and as noisy as that will be."""

    enable_corruption = True

    heights = ObsTerm(
        func=mdp.height_scan,
        params={"sensor_cfg": SceneEntityCfg("ahead_scanner"), "offset": 0.0},
        noise=_noise(0.03),
        clip=(-0.2, 0.5),
        delay_range=(2, 4),
    )


@configclass
class UnsightedPpoCfg(StairsPpoCfg):
    """For comparison: the same training, without the camera's estimates."""

    experiment_name = "shappy_stairs_unsighted"
    max_iterations = 2000
    evaluation: CourseEvaluationCfg | None = CourseEvaluationCfg(interval=1000, trials=24)


@configclass
class FisheyePpoCfg(UnsightedPpoCfg):
    experiment_name = "shappy_stairs_fisheye"
    obs_groups = {"actor": ["policy", "colour"], "critic": ["critic", "estimates"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.actor.encoder = LookAheadCfg(
            convolutions=[(16, 4, 2), (32, 2, 1)], reads_edges=True, level=True, labels_from=0.2, weaning=(0.3, 0.5)
        )
        self.algorithm.hold_code = True
        self.algorithm.encoder_learning_rate = 1e-3


@register_task("Shappy-Stairs-Fisheye-v0", agent=FisheyePpoCfg, agents={"blind": UnsightedPpoCfg})
@configclass
class FisheyeStairsCfg(BlindStairsCfg):
    """A ConvNet learns the ground ahead from colour images and the robot's own later footprints, and PPO uses it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        without_operator(self)
        self.scene.camera = NOSE_FISHEYE.copy()
        self.observations.colour = ImageGroupCfg()  # type: ignore[attr-defined]
        line = GridPatternCfg(resolution=0.05, size=(0.25, 0.0))
        self.scene.ahead_scanner = RayCasterCfg(pattern_cfg=line, offset=(0.225, 0.0))
        self.scene.terrain.kinds()["wide_stairs"].proportion = 0.25
        self.observations.ahead = AheadCfg()  # type: ignore[attr-defined]
        self.observations.senses = SensesCfg()  # type: ignore[attr-defined]
        self.events.reset_base.params["pose_range"]["x"] = (-0.2, 0.1)  # or the first riser could be timed
        self.rewards.stumble = RewTerm(func=mdp.feet_stumble, params={"sensor_cfg": FEET}, weight=-2.0, group="style")  # type: ignore[attr-defined]
