"""Batched rotations. Quaternions are (w, x, y, z)."""

import math

import torch
from torch import Tensor


def quat_apply(quat: Tensor, vector: Tensor) -> Tensor:
    """Rotate vectors from the body frame into the world frame."""
    axis, vector = torch.broadcast_tensors(quat[..., 1:], vector)
    twist = 2 * torch.linalg.cross(axis, vector)
    return vector + quat[..., :1] * twist + torch.linalg.cross(axis, twist)


def quat_to_matrix(quat: Tensor) -> Tensor:
    """Rotation matrices (..., 3, 3) whose columns are the body's axes in the world frame."""
    w, x, y, z = quat.unbind(-1)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return torch.stack(entries, dim=-1).unflatten(-1, (3, 3))


def quat_from_euler_xyz(roll: Tensor, pitch: Tensor, yaw: Tensor) -> Tensor:
    """Roll about x, then pitch about y, then yaw about z, all world axes."""
    cr, sr, cp, sp = (roll / 2).cos(), (roll / 2).sin(), (pitch / 2).cos(), (pitch / 2).sin()
    cy, sy = (yaw / 2).cos(), (yaw / 2).sin()
    parts = [
        cy * cr * cp + sy * sr * sp,
        cy * sr * cp - sy * cr * sp,
        cy * cr * sp + sy * sr * cp,
        sy * cr * cp - cy * sr * sp,
    ]
    return torch.stack(parts, dim=-1)


def rotate_xy(angle: Tensor, vector: Tensor) -> Tensor:
    """Turn planar vectors (..., 2) anticlockwise by `angle` (...)."""
    cos, sin = angle.cos(), angle.sin()
    x, y = vector[..., 0], vector[..., 1]
    return torch.stack([cos * x - sin * y, sin * x + cos * y], dim=-1)


def wrap_to_pi(angle: Tensor) -> Tensor:
    return torch.remainder(angle + math.pi, 2 * math.pi) - math.pi
