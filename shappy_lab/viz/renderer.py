"""Rendering one world with MuJoCo Warp's ray tracer, which needs no display and no system packages."""

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp
from numpy.typing import NDArray

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.scene import Tile
from shappy_lab.scene.model import build_spec, compile_spec
from shappy_lab.sim.warp_backend import start_warp
from shappy_lab.viz.appearance import camera_picture, drawn_pose, drawn_robot

_SKY = (0.80, 0.87, 0.95, 1.0)
_STEP_COLOURS = ([0.62, 0.68, 0.76, 1], [0.50, 0.57, 0.67, 1])
_EYE = np.array([0.8, -5.0, 1.3])
"""Where the camera is from the robot, in stance lengths."""
_FOLLOWING = 0.25


class Renderer:
    """A camera that follows the robot of one environment from its right."""

    def __init__(self, env: ManagerBasedRLEnv, index: int = 0, size: tuple[int, int] = (640, 400)) -> None:
        start_warp()
        self._env, self._index, self._size = env, index, size
        self._eye = env.scene.robot.layout.stance_length * _EYE
        self._tile: Tile | None = None

    def _build(self, tile: Tile) -> None:
        scene = self._env.cfg.scene
        spec = build_spec(drawn_robot(scene.robot), scene.terrain, self._env.cfg.sim, tile.boxes, tile.floor)
        for item in (*spec.cameras, *spec.lights):
            spec.delete(item)
        checker = {"type": mujoco.mjtTexture.mjTEXTURE_2D, "builtin": mujoco.mjtBuiltin.mjBUILTIN_CHECKER}
        spec.add_texture(
            name="ground", width=256, height=256, rgb1=[0.86, 0.87, 0.89], rgb2=[0.78, 0.8, 0.83], **checker
        )
        material = spec.add_material(name="ground", texrepeat=[2, 2], texuniform=True, specular=0)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "ground"
        floor, *boxes = spec.worldbody.geoms
        floor.material = "ground"
        for number, box in enumerate(boxes):
            box.rgba = _STEP_COLOURS[number % 2]
        spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.35] * 3, [0.2] * 3
        spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=[0.35, 0.3, -1], diffuse=[0.55] * 3)
        right = np.cross([0, 0, 1], self._eye)
        mount = spec.worldbody.add_body(mocap=True)
        mount.add_camera(pos=self._eye, xyaxes=[*right, *np.cross(self._eye, right)], fovy=45)
        self._host_model = model = compile_spec(spec, visual=True)
        self._model, self._data = mjw.put_model(model), mjw.make_data(model)
        self._context = mjw.create_render_context(
            model, cam_res=self._size, render_rgb=True, render_depth=False, use_shadows=True, background_color=_SKY
        )
        self._pixels = wp.zeros((1, self._size[1], self._size[0]), dtype=wp.vec3)
        self._tile = tile

    def render(self) -> NDArray[np.uint8]:
        """The current state, as (height, width, 3). A corner shows what the robot's own camera sees."""
        env = self._env
        tile = env.scene.terrain.tiles[int(env.scene.terrain.tile_ids[self._index])]
        qpos = env.sim.qpos[self._index].float().cpu().numpy()
        with wp.ScopedDevice(str(env.device)):
            if tile is not self._tile or np.linalg.norm(qpos[:3] - self._focus) > np.linalg.norm(self._eye) / 2:
                self._focus: NDArray[np.float32] = qpos[:3]
            if tile is not self._tile:
                self._build(tile)
            self._focus = self._focus + _FOLLOWING * (qpos[:3] - self._focus)
            self._data.qpos.assign(drawn_pose(self._host_model, env, self._index)[None])
            self._data.mocap_pos.assign(self._focus[None, None])
            for stage in (mjw.kinematics, mjw.com_pos, mjw.camlight):
                stage(self._model, self._data)
            mjw.refit_bvh(self._model, self._data, self._context)
            mjw.render(self._model, self._data, self._context)
            mjw.get_rgb(self._context, 0, self._pixels)
            picture = (255 * self._pixels.numpy()[0].clip(0, 1)).astype(np.uint8)
        if (depth := camera_picture(env, self._index, len(picture) // 3)) is not None:
            corner = picture[: depth.shape[0], : depth.shape[1]]
            corner[:] = depth[: corner.shape[0], : corner.shape[1]]
        return picture
