"""Height scans: vertical rays that turn with the robot's heading and see only the ground."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shappy_lab.config import MISSING, Cfg, Count, NonNegative, Positive, configclass, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.rotations import rotate_xy
from shappy_lab.sensors.sensor import Sensor, SensorCfg
from shappy_lab.tensors import as_index

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene
    from shappy_lab.scene.layout import RobotLayout

_MAX_RAYS = 10_000


@configclass
class GridPatternCfg(Cfg):
    """A centred grid, with x changing fastest."""

    resolution: Positive = MISSING
    """Spacing in m."""
    size: tuple[NonNegative, NonNegative] = MISSING
    """Length and width in m. A width of 0 gives one line."""

    def check(self) -> None:
        if (self.size[0] / self.resolution + 1) * (self.size[1] / self.resolution + 1) > _MAX_RAYS:
            raise ConfigError(f"size {self.size} at resolution {self.resolution} makes more than {_MAX_RAYS} rays")

    def points(self) -> NDArray[np.float64]:
        counts = [int(extent / self.resolution + 1e-6) + 1 for extent in self.size]
        x, y = np.meshgrid(*[(np.arange(count) - (count - 1) / 2) * self.resolution for count in counts])
        return np.stack([x.ravel(), y.ravel()], axis=1)


@configclass
class RingPatternCfg(Cfg):
    """The centre, then each ring anticlockwise from straight ahead."""

    radii: list[Positive] = MISSING
    points_per_ring: Count = 8

    def points(self) -> NDArray[np.float64]:
        angles = np.arange(self.points_per_ring) * 2 * np.pi / self.points_per_ring
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return np.concatenate([np.zeros((1, 2)), *[radius * circle for radius in self.radii]])


@configclass
class RayCasterCfg(SensorCfg):
    """One copy of a pattern around each of some links. Rays start above everything, so no obstacle is too tall."""

    pattern_cfg: GridPatternCfg | RingPatternCfg = MISSING
    body_names: str | list[str] | None = None
    """`None` is the torso."""
    prim_path: str | None = None
    """Isaac Lab's way to name the link: the last part of this path."""
    offset: tuple[float, float] = (0.0, 0.0)
    """Shift of the pattern, forward and left, in m."""

    def links(self, layout: "RobotLayout") -> list[int]:
        names = self.body_names or (self.prim_path and self.prim_path.rpartition("/")[2])
        return [0] if names is None else match_names(names, layout.body_names, "body")

    def check(self) -> None:
        if self.body_names is not None and self.prim_path is not None:
            raise ConfigError("give body_names or prim_path, not both")

    def prepare(self, name: str, spec: mujoco.MjSpec, model: mujoco.MjModel, layout: "RobotLayout") -> None:
        self.links(layout)

    def create(self, name: str, scene: "InteractiveScene") -> "RayCaster":
        return RayCaster(self, scene)


class RayCasterData:
    """Computed when read, so never stale. Rays are ordered link by link."""

    def __init__(self, scene: "InteractiveScene", links: list[int], pattern: NDArray[np.float64]) -> None:
        self._robot, self._terrain = scene.robot.data, scene.terrain
        self._links = as_index(links, scene.device)
        self._pattern = torch.tensor(pattern, dtype=torch.float32, device=scene.device)

    @property
    def pos_w(self) -> Tensor:
        """Position of the first link: (num_envs, 3)."""
        return self._robot.body_pos_w[:, self._links][:, 0]

    @property
    def ray_points_w(self) -> Tensor:
        """The x and y of each ray: (num_envs, rays, 2)."""
        offsets = rotate_xy(self._robot.heading_w[:, None], self._pattern)
        return (self._robot.body_pos_w[:, self._links, None, :2] + offsets[:, None]).flatten(1, 2)

    @property
    def ray_hits_w(self) -> Tensor:
        """Where each ray meets the ground: (num_envs, rays, 3). Beyond a tile's boxes, that is its floor."""
        points = self.ray_points_w
        return torch.cat([points, self._terrain.height_at(points)[..., None]], dim=-1)

    @property
    def clearance(self) -> Tensor:
        """Height of each ray's link above the ray's hit, in m: (num_envs, rays)."""
        return self.clearance_over(self.ray_hits_w[..., 2])

    def clearance_over(self, ground: Tensor) -> Tensor:
        """The same for other heights of the ground, (num_envs, rays)."""
        return (self._robot.body_pos_w[:, self._links, 2:] - ground.unflatten(1, (-1, len(self._pattern)))).flatten(1)


class RayCaster(Sensor):
    def __init__(self, cfg: RayCasterCfg, scene: "InteractiveScene") -> None:
        self.cfg, self.link_ids = cfg, cfg.links(scene.robot.layout)
        self.pattern = cfg.pattern_cfg.points() + cfg.offset
        self.num_rays = len(self.link_ids) * len(self.pattern)
        self.data = RayCasterData(scene, self.link_ids, self.pattern)
