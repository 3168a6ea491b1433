"""The viewer's 3D scene: the robot, its tile, its height scans and its contact forces."""

import itertools
import math

import mujoco
import numpy as np
import torch
import trimesh
import viser
from mjviser import ViserMujocoScene

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.scene import Tile
from shappy_lab.scene.heights import tile_heights
from shappy_lab.scene.model import compile_spec
from shappy_lab.sensors import ContactSensor, RayCaster
from shappy_lab.viz.appearance import drawn_pose, drawn_robot

_WORLD = "/fixed_bodies"
"""mjviser shifts what is under this node, to keep the robot in the middle of the view."""
_CUBE = trimesh.creation.box((2, 2, 2))
COLOURS = {"height scan": (20, 160, 90), "contact force": (220, 40, 40), "lane": (150, 60, 200), "finish": (20, 20, 20)}
_FLOOR = (188, 176, 150)


def _lane_lines(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """The middle of the lane in dashes, and the finish across it: each (segments, 2, 3), on the ground."""
    corners = np.array(tile.route or [(0, 0, 0), (tile.finish, 0, 0)])
    legs = list(itertools.pairwise(corners))
    points = np.concatenate([np.linspace(a, b, 2 * math.ceil(8 * math.dist(a, b) / tile.lane_width)) for a, b in legs])
    onward = corners[-1, :2] - corners[-2, :2]
    across = np.array([-onward[1], onward[0], 0]) * tile.lane_width / 2 / np.linalg.norm(onward)
    points = np.concatenate([points, [corners[-1] - across, corners[-1] + across]])
    for point in points:
        overhead = math.inf if tile.spawn_level is None else point[2] + tile.lane_width
        point[2] = float(tile_heights(tile, torch.from_numpy(point[:2]), overhead)) + 0.003
    dashes = points.reshape(-1, 2, 3)
    dashes[..., 2] = dashes[..., 2].max(axis=1, keepdims=True)
    return dashes[:-1], dashes[-1:]


class Stage:
    def __init__(self, server: viser.ViserServer, env: ManagerBasedRLEnv) -> None:
        self._scene, layout = server.scene, env.scene.robot.layout
        self._model = compile_spec(drawn_robot(env.cfg.scene.robot).load_spec(), visual=True)
        self._data, self._robot = mujoco.MjData(self._model), ViserMujocoScene(server, self._model, 1)
        self._robot.camera_tracking_enabled, self._size = True, layout.stance_length
        self._metres_per_newton = 2 * self._size / (9.81 * layout.mass)
        server.initial_camera.position, server.initial_camera.look_at = (
            self._size * np.array([0.4, -6.0, 2.0]),
            (0, 0, 0),
        )
        nothing = np.zeros((1, 2, 3))
        self.scans = self._scene.add_point_cloud(
            f"{_WORLD}/scans",
            nothing[0],
            COLOURS["height scan"],
            point_size=self._size / 25,
            point_shape="circle",
            precision="float32",
        )
        self.forces = self._scene.add_line_segments(
            f"{_WORLD}/forces", nothing, COLOURS["contact force"], thickness=self._size / 30
        )
        self._tile: Tile | None = None

    def _draw_tile(self, tile: Tile) -> None:
        self._tile, size = tile, self._size
        cells = {"cell_size": size, "section_size": 5 * size, "fade_distance": 200 * size}
        cells |= {"plane_color": _FLOOR, "plane_opacity": 1.0, "cell_color": (160, 148, 124)}  # type: ignore[dict-item]
        self._scene.add_grid(f"{_WORLD}/floor", infinite_grid=True, position=(0, 0, tile.floor), **cells)  # type: ignore[arg-type]
        for name in ("tile", "lane", "finish"):
            self._scene.remove_by_name(f"{_WORLD}/{name}")
        if math.isfinite(tile.lane_width) and math.isfinite(tile.finish):
            for name, lines in zip(("lane", "finish"), _lane_lines(tile), strict=True):
                self._scene.add_line_segments(f"{_WORLD}/{name}", lines, COLOURS[name], thickness=size / 20)
        if tile.boxes:
            center, half_size, quat = (np.array(part) for part in list(zip(*tile.boxes, strict=True))[:3])
            upright = quat[:, 0] == 1  # what lies under the floor would show through the grid
            buried = upright * (tile.floor - center[:, 2] + half_size[:, 2]).clip(0, 2 * half_size[:, 2] - 1e-4) / 2
            center[:, 2], half_size[:, 2] = center[:, 2] + buried, half_size[:, 2] - buried
            shades = np.array([(96, 116, 150), (58, 76, 110)], dtype=np.uint8)[np.arange(len(center)) % 2]
            self._scene.add_batched_meshes_simple(
                f"{_WORLD}/tile",
                _CUBE.vertices,
                _CUBE.faces,
                quat,
                center,
                batched_scales=half_size,
                batched_colors=shades,
                flat_shading=True,
                lod="off",
            )

    def show(self, env: ManagerBasedRLEnv) -> None:
        """The present state of the first environment."""
        terrain, sensors = env.scene.terrain, env.scene.sensors.values()
        if (tile := terrain.tiles[int(terrain.tile_ids[0])]) is not self._tile:
            self._draw_tile(tile)
        self._data.qpos[:] = drawn_pose(self._model, env, 0)
        mujoco.mj_kinematics(self._model, self._data)
        self._robot.update_from_mjdata(self._data)
        if hits := [sensor.data.ray_hits_w[0] for sensor in sensors if isinstance(sensor, RayCaster)]:
            self.scans.points = torch.cat(hits).cpu().numpy()
        for sensor in [sensor for sensor in sensors if isinstance(sensor, ContactSensor)][:1]:
            starts = env.scene.robot.data.body_pos_w[0, sensor.link_ids]
            ends = starts + self._metres_per_newton * sensor.data.net_forces_w[0]
            self.forces.points = torch.stack([starts, ends], dim=1).cpu().numpy()
