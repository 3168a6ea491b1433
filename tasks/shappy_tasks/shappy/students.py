"""Students of the privileged stair policy: blind, with a noisy height map, and with a depth camera."""

from shappy_lab import mdp
from shappy_lab.config import configclass, per_device
from shappy_lab.envs import register_task
from shappy_lab.managers import ImageGroupCfg, ObservationGroupCfg, SceneEntityCfg
from shappy_lab.managers import ObservationTermCfg as ObsTerm
from shappy_lab.rl import BeliefCfg, ConvGruCfg, DistillationCfg
from shappy_lab.sensors import DepthCameraCfg, RayCasterCfg, RingPatternCfg
from shappy_tasks.shappy.agents import LongRolloutPpoCfg
from shappy_tasks.shappy.tasks import BlindStairsCfg

NOSE_CAMERA = DepthCameraCfg(
    pos=(0.155, 0.0, 0.05),
    pitch=0.8,  # it sees from the ground under the nose to the horizon
    horizontal_fov_range=(86.0, 88.0),
    pos_error=0.004,
    pitch_error=0.02,
    latency_range=(0.04, 0.1),
    clipping_range=(0.03, 0.8),
    noise_std=0.004,
)


@configclass
class StudentCfg(LongRolloutPpoCfg):
    experiment_name = "shappy_stairs_student"
    max_iterations = 400
    distillation: DistillationCfg | None = DistillationCfg()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.algorithm.num_learning_epochs = 2
        self.algorithm.num_mini_batches = 12
        self.algorithm.annealing = None


@register_task("Shappy-Stairs-Student-v0", agent=StudentCfg, agents={"mlp": StudentCfg})
@configclass
class StudentStairsCfg(BlindStairsCfg):
    """A blind student learns the stairs from a privileged run, which --teacher names."""


@configclass
class BeliefStudentCfg(StudentCfg):
    experiment_name = "shappy_stairs_scan"
    obs_groups = {"actor": ["policy", "scan"], "critic": ["critic", "estimates"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.actor.encoder = BeliefCfg()
        self.algorithm.estimator = None
        self.algorithm.symmetry = None


@register_task("Shappy-Stairs-Scan-v0", agent=BeliefStudentCfg)
@configclass
class ScanStairsCfg(BlindStairsCfg):
    """A recurrent student learns the stairs from a teacher, with a height map that is often wrong."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scene.map_scanner = RayCasterCfg(
            pattern_cfg=RingPatternCfg(radii=[0.04, 0.08, 0.13], points_per_ring=4), body_names="foot_.*"
        )
        scan = {"sensor_cfg": SceneEntityCfg("map_scanner"), "ramp_steps": "25%"}
        self.observations.scan = ObservationGroupCfg().with_terms(map=ObsTerm(func=mdp.noisy_height_scan, params=scan))  # type: ignore[attr-defined]


@configclass
class DepthStudentCfg(StudentCfg):
    experiment_name = "shappy_stairs_depth"
    obs_groups = {"actor": ["policy", "depth"], "critic": ["critic", "estimates"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.actor.encoder = ConvGruCfg()
        self.algorithm.estimator = None
        self.algorithm.symmetry = None


def add_camera(cfg: BlindStairsCfg, camera: DepthCameraCfg = NOSE_CAMERA) -> None:
    cfg.scene.num_envs = per_device(cpu=384, cuda=4096)
    cfg.scene.camera = camera.copy()
    cfg.observations.depth = ImageGroupCfg()  # type: ignore[attr-defined]


@register_task("Shappy-Stairs-Depth-v0", agent=DepthStudentCfg)
@configclass
class DepthStairsCfg(BlindStairsCfg):
    """A ConvNet-GRU student learns the stairs from a teacher, with a 48 × 48 depth camera at 10 Hz."""

    def __post_init__(self) -> None:
        super().__post_init__()
        add_camera(self)
