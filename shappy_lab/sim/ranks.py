"""Several processes that train one policy. With a single process, everything here does nothing."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from shappy_lab.sim.devices import choose_device

_LONGEST_WAIT = timedelta(hours=1)
"""The other ranks wait while the first one runs a course."""


@contextlib.contextmanager
def group(backend: str, **rendezvous: Any) -> Iterator[None]:
    distributed.init_process_group(backend, timeout=_LONGEST_WAIT, **rendezvous)
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextlib.contextmanager
def joined(device: str) -> Iterator[str | None]:
    """Under `torchrun`, join the process group and yield this rank's own device. Otherwise yield `None`."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield None
        return
    if device != "cpu":
        device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
        torch.cuda.set_device(device)
    with group("gloo" if device == "cpu" else "nccl"):
        yield device


def launched_rank() -> int:
    """The rank that `torchrun` has given this process, also before it has joined."""
    return int(os.environ.get("RANK", "0")) if "WORLD_SIZE" in os.environ else 0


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


def agree(seconds: float, stopping: bool) -> tuple[float, bool]:
    """The latest of the ranks' clocks, and whether any of them is to stop."""
    if count() == 1:
        return seconds, stopping
    device = "cuda" if distributed.get_backend() == "nccl" else "cpu"
    values = torch.tensor([seconds, stopping], dtype=torch.float64, device=device)
    distributed.all_reduce(values, distributed.ReduceOp.MAX)
    return float(values[0]), bool(values[1])
