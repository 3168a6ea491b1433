"""Masked writes and random draws that never wait for the device."""

import torch
from torch import Tensor

Range = tuple[float, float]
Index = slice | Tensor


def per_env(values: Tensor, like: Tensor) -> Tensor:
    """Reshape (num_envs,) values so that they broadcast against `like`."""
    return values.view(-1, *[1] * (like.dim() - 1))


def put(target: Tensor, mask: Tensor, value: Tensor | float) -> None:
    """Write `value` into the rows of `target` that `mask` selects. Unlike a product, this also clears NaN."""
    target.copy_(torch.where(per_env(mask, target), value, target))


def put_columns(target: Tensor, mask: Tensor, columns: Index, value: Tensor | float) -> None:
    """Like `put`, for `target[:, columns]`."""
    old = target[:, columns]
    target[:, columns] = torch.where(per_env(mask, old), value, old).to(target.dtype)


def uniform(bounds: Range | Tensor, *shape: int, device: torch.device) -> Tensor:
    """Draw uniformly between `bounds[0]` and `bounds[1]`."""
    return bounds[0] + (bounds[1] - bounds[0]) * torch.rand(shape, device=device)


def draw_categories(weights: Tensor) -> Tensor:
    """Draw one column of each row of `weights` (rows, categories), in proportion to its entries."""
    total = weights.cumsum(dim=1)
    point = torch.rand_like(total[:, :1]) * total[:, -1:]
    return (total[:, :-1] <= point).sum(dim=1)


def as_index(ids: list[int], device: torch.device) -> Index:
    """Turn ids into a slice where they are evenly spaced, which selects without a copy."""
    step = ids[1] - ids[0] if len(ids) > 1 else 1
    if ids and step > 0 and ids == list(range(ids[0], ids[-1] + 1, step)):
        return slice(ids[0], ids[-1] + 1, step)
    return torch.tensor(ids, dtype=torch.long, device=device)


def index_list(index: Index, size: int) -> list[int]:
    """The ids that `index` selects out of `size`. For build time only."""
    return list(range(size))[index] if isinstance(index, slice) else index.tolist()
