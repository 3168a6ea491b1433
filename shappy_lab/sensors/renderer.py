"""Images from MuJoCo Warp's batch renderer, whichever back end runs the physics."""

from typing import TYPE_CHECKING

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from shappy_lab.sim.graphs import Replay
from shappy_lab.sim.warp_backend import record_warp_graph, start_warp

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene
    from shappy_lab.sensors.camera import CameraCfg

_SEEN, _UNSEEN = 0, 5
_BACKGROUND = (0.6, 0.6, 0.6, 1.0)


def camera_quat(pitch: Tensor) -> Tensor:
    """A MuJoCo camera looks along its −z with y up. This turns it to look along x, and then down by `pitch`."""
    cos, sin = (pitch / 2).cos(), (pitch / 2).sin()
    return torch.stack([cos + sin, cos - sin, sin - cos, -cos - sin], dim=-1) / 2


class Renderer:
    """It has a model of its own, in which a world holds its whole tile and not only the boxes within reach."""

    colour = False
    per_world: tuple[str, ...] = ("geom_size", "cam_pos", "cam_quat", "cam_fovy")

    def __init__(self, cfg: "CameraCfg", scene: "InteractiveScene") -> None:
        start_warp()
        self._terrain = scene.terrain
        self._device = str(scene.device)
        self._count = min(cfg.max_boxes, scene.terrain.most_boxes)
        self._aspect = cfg.height / cfg.width
        self.num_ground_geoms = 1 + self._count
        worlds = scene.num_envs
        body = cfg.body(scene.robot.layout)
        model = scene.camera_model(self._count, body, lit=self.colour)
        model.stat.extent, model.vis.map.znear = 1.0, 1e-4  # the renderer clips at their product
        model.geom_group[:] = _SEEN
        model.geom_group[model.geom_bodyid == body] = _UNSEEN
        self._fit_lens(model)
        with wp.ScopedDevice(self._device):
            self._m = m = mjw.put_model(model, batch_sizes=dict.fromkeys(self.per_world, worlds))
            self._d = d = mjw.make_data(model, nworld=worlds, nconmax=1, njmax=1)
            self._context = mjw.create_render_context(
                model,
                worlds,
                cam_res=(cfg.width, cfg.height),
                render_rgb=self.colour,
                render_depth=not self.colour,
                use_textures=False,
                enabled_geom_groups=[_SEEN],
                background_color=_BACKGROUND,
                use_precomputed_rays=False,
            )
        self._qpos, self._center, self._quat, self._size = map(
            wp.to_torch, (d.qpos, d.geom_xpos, d.geom_xquat, m.geom_size)
        )
        self._lens = [wp.to_torch(field)[:, 0] for field in (m.cam_pos, m.cam_quat, m.cam_fovy)]
        pixels = self._context.rgb_data if self.colour else self._context.depth_data
        self._pixels = wp.to_torch(pixels).view(worlds, cfg.height, cfg.width)
        record = record_warp_graph if scene.sim.cfg.graphs else None
        self._draw = Replay(self._launch, "the camera", record, lambda: {"image": self._pixels}, scene.device)

    def _fit_lens(self, model: mujoco.MjModel) -> None:
        """Change the model's camera, which is a pinhole."""

    def _half_width(self, half_angle: Tensor) -> Tensor:
        """How far from the centre of the image plane a ray at this angle from the axis lands."""
        return half_angle.tan()

    def _launch(self) -> None:
        for stage in (mjw.kinematics, mjw.com_pos, mjw.camlight):
            stage(self._m, self._d)
        mjw.refit_bvh(self._m, self._d, self._context)
        mjw.render(self._m, self._d, self._context)

    def render(self, qpos: Tensor, pos: Tensor, pitch: Tensor, horizontal_fov: Tensor) -> Tensor:
        """Each world's pixels, (num_envs, height, width). The next call overwrites them."""
        self._qpos.copy_(qpos.nan_to_num())
        boxes = self._terrain.nearest_boxes(self._qpos[:, :3], self._count)
        for field, value in zip((self._center, self._quat, self._size), boxes, strict=True):
            field[:, 1 : 1 + self._count] = value
        self._center[:, 0, 2] = self._terrain.floor
        vertical_fov = 2 * (self._half_width(horizontal_fov.deg2rad() / 2) * self._aspect).atan().rad2deg()
        for field, value in zip(self._lens, (pos, camera_quat(pitch), vertical_fov), strict=True):
            field.copy_(value)
        with wp.ScopedDevice(self._device):
            self._draw()
        return self._pixels


class DepthRenderer(Renderer):
    """A pixel is the axial depth in m, and 0 for a miss."""


class FisheyeRenderer(Renderer):
    colour = True
    per_world = (*Renderer.per_world, "geom_rgba", "light_dir", "light_ambient", "light_diffuse")

    def __init__(self, cfg: "CameraCfg", scene: "InteractiveScene") -> None:
        super().__init__(cfg, scene)
        self._pixels = self._pixels.view(torch.int32)
        m = self._m
        self._paints = [wp.to_torch(m.geom_rgba)[:, : self.num_ground_geoms, :3]]
        self._paints += [wp.to_torch(field)[:, 0] for field in (m.light_dir, m.light_ambient, m.light_diffuse)]

    def _fit_lens(self, model: mujoco.MjModel) -> None:
        model.cam_projection[:] = mujoco.mjtProjection.mjPROJ_FISHEYE
        model.vis.headlight.active = 0

    def _half_width(self, half_angle: Tensor) -> Tensor:
        return half_angle

    def paint(self, ground: Tensor, light_direction: Tensor, ambient: Tensor, diffuse: Tensor) -> None:
        for field, value in zip(self._paints, (ground, light_direction, ambient, diffuse), strict=True):
            field.copy_(value)

    def render(self, qpos: Tensor, pos: Tensor, pitch: Tensor, horizontal_fov: Tensor) -> Tensor:
        """Red, green and blue from 0 to 1: (num_envs, 3, height, width)."""
        packed = super().render(qpos, pos, pitch, horizontal_fov)
        return torch.stack([(packed >> shift) & 255 for shift in (16, 8, 0)], dim=1) / 255
