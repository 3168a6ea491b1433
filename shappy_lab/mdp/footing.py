"""Rewards for where the feet and the body are, relative to the terrain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Positive
from shappy_lab.managers import ManagerTermBase, RewardTermCfg, SceneEntityCfg
from shappy_lab.mdp.observations import ROBOT
from shappy_lab.rotations import rotate_xy

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


def _rings(env: ManagerBasedRLEnv, scanner_cfg: SceneEntityCfg, contact_cfg: SceneEntityCfg) -> tuple[Tensor, Tensor]:
    """The ground's height around each foot, (num_envs, feet, rays), and which feet touch."""
    touching = env.scene[contact_cfg.name].data.in_contact[:, contact_cfg.body_ids]
    return env.scene[scanner_cfg.name].data.ray_hits_w[..., 2].unflatten(1, (touching.shape[1], -1)), touching


def feet_above_terrain(env: ManagerBasedRLEnv, scanner_cfg: SceneEntityCfg, sensor_cfg: SceneEntityCfg) -> Tensor:
    """Lee et al. 2020: the share of swinging feet whose sole is above all the ground in the ring scanned around it.

    A foot swings while it is not in contact. With no such foot the term is 0.
    """
    ground, touching = _rings(env, scanner_cfg, sensor_cfg)
    soles = env.scene.robot.data.foot_pos_w[..., 2] - env.scene.robot.layout.foot_radius
    return ((soles > ground.amax(dim=2)) & ~touching).sum(dim=1) / (~touching).sum(dim=1).clamp(min=1)


def feet_on_edge(
    env: ManagerBasedRLEnv,
    scanner_cfg: SceneEntityCfg,
    sensor_cfg: SceneEntityCfg,
    drop: Positive = 0.05,
    above_level: int = 3,
) -> Tensor:
    """How many feet stand on an edge, on terrain levels over `above_level`.

    A foot is on an edge if the ground in the ring scanned around it differs by more than `drop`. The ring's radius is
    the edge's width, so keep it well under a tread.
    """
    ground, touching = _rings(env, scanner_cfg, sensor_cfg)
    on_edge = touching & (ground.amax(dim=2) - ground.amin(dim=2) > drop)
    return (on_edge.sum(dim=1) * (env.scene.terrain.tile_levels > above_level)).float()


def obstacle_penetration(
    env: ManagerBasedRLEnv, depth_weight: float = 1.0, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """Σ (1 + `depth_weight` × depth)(speed + 0.001), over the links whose origins are under the terrain's surface."""
    data = env.scene[asset_cfg.name].data
    points, speed = data.body_pos_w[:, asset_cfg.body_ids], data.body_lin_vel_w[:, asset_cfg.body_ids].norm(dim=-1)
    depth = env.scene.terrain.height_at(points) - points[..., 2]
    return torch.where(depth > 0, (1 + depth_weight * depth) * (speed + 0.001), 0.0).sum(dim=1)


def lane_offset_l2(env: ManagerBasedRLEnv, free: float = 0.1) -> Tensor:
    """The square of how much further than `free`, in m, the torso is from the centre of its lane, if it has one."""
    return (env.scene.robot.data.root_pos_w[:, 1].abs() - free).clamp(min=0).square() * env.scene.terrain.has_lane


class foot_placement_l2(ManagerTermBase):
    """The sum, over standing feet, of the squared error in how far each is ahead of the torso, horizontally.

    `front` and `back` are the targets in m. They decide how the weight is shared between front and back legs.
    """

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        layout = env.scene.robot.layout
        self._in_front = torch.tensor(layout.default_link_pos[layout.foot_ids, 0] > 0, device=env.device)

    def __call__(self, env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg, front: float, back: float) -> Tensor:
        data = env.scene.robot.data
        ahead = rotate_xy(-data.heading_w[:, None], (data.foot_pos_w - data.root_pos_w[:, None])[..., :2])[..., 0]
        error = ahead - torch.where(self._in_front, front, back)
        return (error.square() * env.scene[sensor_cfg.name].data.in_contact[:, sensor_cfg.body_ids]).sum(dim=1)
