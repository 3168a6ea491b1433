"""Rewards for where the feet and the body are, relative to the terrain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Positive
from shappy_lab.managers import SceneEntityCfg
from shappy_lab.mdp.observations import ROBOT

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


def foot_clearance(env: ManagerBasedRLEnv) -> Tensor:
    """The gap between each foot's sole and the ground straight below it, in m: (num_envs, feet)."""
    feet = env.scene.robot.data.foot_pos_w
    return feet[..., 2] - env.scene.robot.layout.foot_radius - env.scene.terrain.height_at(feet)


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
