"""Several processes that train one policy. With a single process, everything here does nothing."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from shappy_lab.sim.devices import choose_device

T = TypeVar("T")

_LONGEST_WAIT = timedelta(hours=1)
"""The other ranks wait while the first one runs a course."""


@contextlib.contextmanager
def joined(device: str, backend: str) -> Iterator[str | None]:
    """Under `torchrun`, join the process group and yield this rank's device. Otherwise yield `None`."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield None
        return
    on_gpu = choose_device(device, backend) != "cpu"
    device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}") if on_gpu else "cpu"
    if on_gpu:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=_LONGEST_WAIT)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each float tensor by its mean over the ranks, in one exchange."""
    if tensors and count() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        for tensor, mean in zip(tensors, (flat / count()).split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(mean.view_as(tensor))


def follow_first(tensors: Sequence[Tensor]) -> None:
    """Overwrite each tensor with the first rank's."""
    for tensor in tensors if count() > 1 else ():
        distributed.broadcast(tensor, 0)


def gather(value: T) -> list[T]:
    """Every rank's `value`, in rank order."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values
