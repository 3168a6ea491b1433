"""Depth images from MuJoCo Warp's batch renderer, whichever back end runs the physics."""

from typing import TYPE_CHECKING

import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from shappy_lab.sim.graphs import Replay
from shappy_lab.sim.warp_backend import record_warp_graph, start_warp

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene
    from shappy_lab.sensors.camera import DepthCameraCfg

_SEEN, _UNSEEN = 0, 5


def camera_quat(pitch: Tensor) -> Tensor:
    """A MuJoCo camera looks along its −z with y up. This turns it to look along x, and then down by `pitch`."""
    cos, sin = (pitch / 2).cos(), (pitch / 2).sin()
    return torch.stack([cos + sin, cos - sin, sin - cos, -cos - sin], dim=-1) / 2


class DepthRenderer:
    """It has a model of its own, in which a world holds its whole tile and not only the boxes within reach."""

    def __init__(self, cfg: "DepthCameraCfg", scene: "InteractiveScene") -> None:
        start_warp()
        self._terrain, self._device, worlds = scene.terrain, str(scene.device), scene.num_envs
        self._count, self._aspect = min(cfg.max_boxes, scene.terrain.most_boxes), cfg.height / cfg.width
        body = cfg.body(scene.robot.layout)
        model = scene.camera_model(self._count, body)
        model.stat.extent, model.vis.map.znear = 1.0, 1e-4  # the renderer clips at their product
        model.geom_group[:] = _SEEN
        model.geom_group[model.geom_bodyid == body] = _UNSEEN
        with wp.ScopedDevice(self._device):
            per_world = dict.fromkeys(("geom_size", "cam_pos", "cam_quat", "cam_fovy"), worlds)
            self._m = m = mjw.put_model(model, batch_sizes=per_world)
            self._d = d = mjw.make_data(model, nworld=worlds, nconmax=1, njmax=1)
            self._context = mjw.create_render_context(
                model,
                worlds,
                cam_res=(cfg.width, cfg.height),
                render_rgb=False,
                render_depth=True,
                use_textures=False,
                enabled_geom_groups=[_SEEN],
                use_precomputed_rays=False,
            )
        self._qpos, self._center, self._quat, self._size = map(
            wp.to_torch, (d.qpos, d.geom_xpos, d.geom_xquat, m.geom_size)
        )
        self._lens = [wp.to_torch(field)[:, 0] for field in (m.cam_pos, m.cam_quat, m.cam_fovy)]
        self._depth = wp.to_torch(self._context.depth_data).view(worlds, cfg.height, cfg.width)
        record = record_warp_graph if scene.sim.cfg.graphs else None
        self._draw = Replay(self._launch, "the camera", record, lambda: {"depth image": self._depth}, scene.device)

    def _launch(self) -> None:
        for stage in (mjw.kinematics, mjw.com_pos, mjw.camlight):
            stage(self._m, self._d)
        mjw.refit_bvh(self._m, self._d, self._context)
        mjw.render(self._m, self._d, self._context)

    def render(self, qpos: Tensor, pos: Tensor, pitch: Tensor, horizontal_fov: Tensor) -> Tensor:
        """Axial depth in m, and 0 for a miss: (num_envs, height, width). The next call overwrites it."""
        self._qpos.copy_(qpos.nan_to_num())
        boxes = self._terrain.nearest_boxes(self._qpos[:, :3], self._count)
        for field, value in zip((self._center, self._quat, self._size), boxes, strict=True):
            field[:, 1 : 1 + self._count] = value
        self._center[:, 0, 2] = self._terrain.floor
        vertical_fov = 2 * ((horizontal_fov.deg2rad() / 2).tan() * self._aspect).atan().rad2deg()
        for field, value in zip(self._lens, (pos, camera_quat(pitch), vertical_fov), strict=True):
            field.copy_(value)
        with wp.ScopedDevice(self._device):
            self._draw()
        return self._depth
