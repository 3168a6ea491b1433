"""Vertical rays against boxes, exactly and in plain torch.

A box is three slabs. Over the point (x, y), slab i spans heights a x + b y + c ± h. A vertical ray meets the box where
the three spans overlap, and enters it at the lowest of their tops. An upright face is a slab of enormous slope.
"""

import torch
from torch import Tensor

from shappy_lab.rotations import quat_to_matrix
from shappy_lab.scene.model import spare_box
from shappy_lab.scene.tiles import Tile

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


def surface_height(slabs: Tensor, floor: Tensor, points: Tensor) -> Tensor:
    """The highest surface over each point.

    Args:
        slabs: (num_envs, boxes, points or 1, 3, 4).
        floor: (num_envs,), the answer where no box is hit.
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
    return torch.maximum(torch.where(top >= bottom, top, -torch.inf).amax(dim=1), floor[:, None])


def tile_heights(tile: Tile, points: Tensor) -> Tensor:
    """The height of one tile's surface at `points` (..., 2), on the host and by brute force."""
    boxes = tile.boxes or [spare_box(0)]
    slabs = box_slabs(
        *(torch.tensor([getattr(box, name) for box in boxes]) for name in ("center", "quat", "half_size"))
    )
    chunks = points.float().reshape(1, -1, 2).split(max(1, _PAIRS_AT_ONCE // len(boxes)), dim=1)
    heights = [surface_height(slabs[None, :, None], torch.tensor([tile.floor]).float(), chunk) for chunk in chunks]
    return torch.cat(heights, dim=1).view(points.shape[:-1])


def spawn_height(tile: Tile) -> float:
    return float(tile_heights(tile, torch.zeros(2)))
