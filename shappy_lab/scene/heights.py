"""Vertical rays against boxes, exactly and in plain torch.

A box is three slabs. Over the point (x, y), slab i spans heights a x + b y + c ± h. A vertical ray meets the box where
the three spans overlap, and enters it at the lowest of their tops. An upright face is a slab of enormous slope.
"""

import math

import torch
from torch import Tensor

from shappy_lab.rotations import quat_to_matrix
from shappy_lab.scene.model import spare_box
from shappy_lab.scene.tiles import Box, Tile

SEAM = 1e-5
"""Boxes count as this much wider, so that no ray slips between two that touch."""

_UPRIGHT = 1e-6
_PAIRS_AT_ONCE = 200_000


def box_slabs(center: Tensor, quat: Tensor, half_size: Tensor) -> Tensor:
    """The coefficients a, b, c, h of each box's slabs: (..., 3, 4)."""
    normals = quat_to_matrix(quat.double()).transpose(-1, -2)
    up = torch.where(normals[..., 2].abs() < _UPRIGHT, _UPRIGHT, normals[..., 2])
    a, b = -normals[..., 0] / up, -normals[..., 1] / up
    c = center[..., 2:] - a * center[..., :1] - b * center[..., 1:2]
    sideways = up.abs() < up.abs().amax(dim=-1, keepdim=True)
    return torch.stack([a, b, c, (half_size + SEAM * sideways) / up.abs()], dim=-1).float()


def box_spans(slabs: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Where the vertical through each point leaves and enters each box: bottom and top, (num_envs, boxes, points).

    Args:
        slabs: (num_envs, boxes, points or 1, 3, 4).
        points: (num_envs, points, 2 or more); x and y are read.
    """
    x, y = points[:, None, :, 0], points[:, None, :, 1]  # points come last, where a CPU can vectorise over them
    tops, bottoms = [], []
    for slab in slabs.unbind(-2):
        middle = slab[..., 0] * x + slab[..., 1] * y + slab[..., 2]
        tops.append(middle + slab[..., 3])
        bottoms.append(middle - slab[..., 3])
    top = torch.minimum(torch.minimum(tops[0], tops[1]), tops[2])
    bottom = torch.maximum(torch.maximum(bottoms[0], bottoms[1]), bottoms[2])
    return bottom, top


def surface_height(slabs: Tensor, floor: Tensor, points: Tensor, overhead: Tensor | None = None) -> Tensor:
    """The highest surface over each point, or else `floor`, without boxes that lie wholly above `overhead` there.

    `floor` and `overhead` are (num_envs,), and the rest as for `box_spans`.
    """
    bottom, top = box_spans(slabs, points)
    hit = top >= bottom if overhead is None else (top >= bottom) & (bottom < overhead[:, None, None])
    return torch.maximum(torch.where(hit, top, -torch.inf).amax(dim=1), floor[:, None])


def slabs_of(boxes: list[Box]) -> Tensor:
    """For one world on the host: (1, boxes, 1, 3, 4)."""
    boxes = boxes or [spare_box(0)]
    parts = (torch.tensor([getattr(box, name) for box in boxes]) for name in ("center", "quat", "half_size"))
    return box_slabs(*parts)[None, :, None]


def tile_heights(tile: Tile, points: Tensor, overhead: float = math.inf) -> Tensor:
    """The height of one tile's surface at `points` (..., 2), on the host and by brute force."""
    slabs = slabs_of(tile.boxes)
    floor, limit = torch.tensor([[tile.floor], [overhead]]).float()
    chunks = points.float().reshape(1, -1, 2).split(max(1, _PAIRS_AT_ONCE // slabs.shape[1]), dim=1)
    return torch.cat([surface_height(slabs, floor, chunk, limit) for chunk in chunks], dim=1).view(points.shape[:-1])


def spawn_height(tile: Tile) -> float:
    return float(tile_heights(tile, torch.zeros(2))) if tile.spawn_level is None else tile.spawn_level
