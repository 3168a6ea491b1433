"""Defaults that depend on the device. They are chosen once, and a run saves the choice."""

from dataclasses import dataclass
from typing import Any, cast

from shappy_lab.config.classes import children, walk


@dataclass(frozen=True)
class _PerDevice:
    cpu: Any
    cuda: Any

    def __mul__(self, factor: float) -> "_PerDevice":
        return _PerDevice(self.cpu * factor, self.cuda * factor)


def per_device[T](*, cpu: T, cuda: T) -> T:
    """A default that becomes `cpu` or `cuda` when the device is known."""
    return cast(T, _PerDevice(cpu, cuda))


def resolve_for_device(cfg: Any, device: str) -> None:
    """Replace every `per_device` value in `cfg`."""
    for _, node in walk(cfg, ""):
        values = children(node)
        for name, value in values.items():
            if isinstance(value, _PerDevice):
                values[name] = value.cuda if device.startswith("cuda") else value.cpu
