"""A summary of the ground around the robot, which several terms share."""

import torch

from shappy_lab.rotations import rotate_xy
from shappy_lab.scene.articulation import Articulation
from shappy_lab.scene.terrain import Terrain

# Sample points in stance lengths, in the heading frame: five under the body, then behind, ahead and to the sides.
_UNDER = [(-0.66, 0.0), (-0.33, 0.0), (0.0, 0.0), (0.33, 0.0), (0.66, 0.0)]
_AROUND = [(-1.33, 0.0), (1.66, 0.0), (0.0, -0.8), (0.0, 0.8)]
_LEVEL_TOLERANCE = 0.03


class Ground:
    """One value for each environment."""

    def __init__(self, robot: Articulation, terrain: Terrain) -> None:
        self._data, self._terrain = robot.data, terrain
        length = robot.layout.stance_length
        self._points = length * torch.tensor([*_UNDER, *_AROUND], device=robot.data.heading_w.device)
        self._tolerance = _LEVEL_TOLERANCE * length
        self.height = torch.zeros_like(robot.data.heading_w)
        """Mean ground height under the torso, in m, without holes. Over nothing but a hole it is that of the feet."""
        self.uneven = torch.zeros_like(self.height, dtype=torch.bool)
        """Whether a step or slope lies under or just around the robot."""

    def update(self) -> None:
        points = self._data.root_pos_w[:, None, :2] + rotate_xy(self._data.heading_w[:, None], self._points)
        heights = self._terrain.height_at(points)
        self.height.copy_(
            self._terrain.mean_ground(heights[:, : len(_UNDER)], self._data.foot_pos_w[..., 2].mean(dim=1))
        )
        self.uneven.copy_(heights.amax(dim=1) - heights.amin(dim=1) > self._tolerance)
