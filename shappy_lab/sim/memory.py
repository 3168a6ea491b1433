"""Refusing what cannot fit. A CPU would otherwise swap, or have the process killed without a word."""

import psutil
import torch

from shappy_lab.errors import ConfigError

_TRIFLE = 2**26


def free_memory(device: torch.device) -> int:
    if device.type == "cpu":
        return int(psutil.virtual_memory().available)
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def require_memory(device: torch.device, size: float, what: str) -> None:
    """Raise unless `size` more bytes fit on the device."""
    if size > _TRIFLE and size > (free := free_memory(device)):
        raise ConfigError(
            f"{what} need at least {size / 2**30:,.1f} GiB more, and {device} has {free / 2**30:,.1f} GiB free. "
            "Lower --num_envs, or the size at fault"
        )
