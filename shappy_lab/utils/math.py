"""The common functions of `isaaclab.utils.math`. Quaternions are (w, x, y, z)."""

import torch
from torch import Tensor

from shappy_lab.rotations import quat_apply, quat_from_euler_xyz, quat_to_matrix, wrap_to_pi

__all__ = [
    "euler_xyz_from_quat",
    "matrix_from_quat",
    "normalize",
    "quat_apply",
    "quat_apply_inverse",
    "quat_apply_yaw",
    "quat_conjugate",
    "quat_error_magnitude",
    "quat_from_angle_axis",
    "quat_from_euler_xyz",
    "quat_inv",
    "quat_mul",
    "quat_rotate",
    "quat_rotate_inverse",
    "sample_uniform",
    "wrap_to_pi",
    "yaw_quat",
]


def normalize(x: Tensor, eps: float = 1e-9) -> Tensor:
    return torch.nn.functional.normalize(x, dim=-1, eps=eps)


def quat_conjugate(q: Tensor) -> Tensor:
    return torch.cat([q[..., :1], -q[..., 1:]], dim=-1)


def quat_inv(q: Tensor) -> Tensor:
    return quat_conjugate(q) / q.square().sum(dim=-1, keepdim=True)


def quat_mul(q1: Tensor, q2: Tensor) -> Tensor:
    """The rotation `q2`, and then `q1`."""
    q1, q2 = torch.broadcast_tensors(q1, q2)
    scalar = q1[..., :1] * q2[..., :1] - (q1[..., 1:] * q2[..., 1:]).sum(dim=-1, keepdim=True)
    vector = q1[..., :1] * q2[..., 1:] + q2[..., :1] * q1[..., 1:] + torch.linalg.cross(q1[..., 1:], q2[..., 1:])
    return torch.cat([scalar, vector], dim=-1)


def quat_apply_inverse(quat: Tensor, vec: Tensor) -> Tensor:
    """Rotate vectors from the world frame into the body frame."""
    return quat_apply(quat_conjugate(quat), vec)


def quat_from_angle_axis(angle: Tensor, axis: Tensor) -> Tensor:
    half = angle[..., None] / 2
    return torch.cat([half.cos(), half.sin() * normalize(axis)], dim=-1)


def quat_error_magnitude(q1: Tensor, q2: Tensor) -> Tensor:
    """The angle between two orientations, from 0 to π."""
    difference = quat_mul(q1, quat_conjugate(q2))
    return 2 * torch.atan2(difference[..., 1:].norm(dim=-1), difference[..., 0].abs())


def euler_xyz_from_quat(quat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Roll, pitch and yaw, each within ±π: the inverse of `quat_from_euler_xyz`."""
    axes = quat_to_matrix(quat)
    roll = torch.atan2(axes[..., 2, 1], axes[..., 2, 2])
    pitch = -axes[..., 2, 0].clamp(-1, 1).asin()
    return roll, pitch, torch.atan2(axes[..., 1, 0], axes[..., 0, 0])


def yaw_quat(quat: Tensor) -> Tensor:
    """The same heading, with no roll or pitch."""
    yaw = euler_xyz_from_quat(quat)[2]
    return quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw)


def quat_apply_yaw(quat: Tensor, vec: Tensor) -> Tensor:
    return quat_apply(yaw_quat(quat), vec)


def sample_uniform(
    lower: Tensor | float, upper: Tensor | float, size: int | tuple[int, ...], device: torch.device | str
) -> Tensor:
    return lower + (upper - lower) * torch.rand((size,) if isinstance(size, int) else size, device=device)


matrix_from_quat = quat_to_matrix
quat_rotate = quat_apply
quat_rotate_inverse = quat_apply_inverse
