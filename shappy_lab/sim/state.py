"""The state that a piece of code can change: the tensors that an object holds, and the random generators."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

_OPAQUE_PACKAGES = ("mujoco", "warp", "mujoco_warp", "numpy", "builtins", "functools")


def find_tensors(root: Any) -> dict[str, Tensor]:
    """Every tensor that can be reached from `root` by attributes and containers, each under its shortest path.

    An attribute whose name is in its object's `not_state` is not followed.
    """
    found: dict[str, Tensor] = {}
    seen = set()
    queue = [("", root)]
    for path, value in queue:
        if id(value) in seen:
            continue
        seen.add(id(value))
        children: Any = ()
        if isinstance(value, Tensor):
            if value.numel() and 0 not in value.stride():  # an expanded view cannot be written
                found[path.removeprefix(".")] = value.detach()
        elif isinstance(value, dict):
            children = [(key if isinstance(key, str) else n, item) for n, (key, item) in enumerate(value.items())]
        elif isinstance(value, list | tuple):
            children = enumerate(value)
        elif hasattr(value, "__dict__") and type(value).__module__.partition(".")[0] not in _OPAQUE_PACKAGES:
            skipped = getattr(value, "not_state", ())
            children = [(name, item) for name, item in vars(value).items() if name not in skipped]
        queue += [(f"{path}.{name}", item) for name, item in children]
    return found


class RandomState:
    """A state of torch's default generators: the CPU's, and that of `device` if it is a GPU."""

    def __init__(self, device: torch.device) -> None:
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            torch.cuda.init()
            self._generators.append(torch.cuda.default_generators[device.index or 0])
        self._states = [generator.get_state() for generator in self._generators]
        self._in_use = False

    def seed(self, seed: int) -> None:
        self._states = [torch.Generator(item.device).manual_seed(seed).get_state() for item in self._generators]

    def install(self) -> None:
        for generator, state in zip(self._generators, self._states, strict=True):
            generator.set_state(state)

    def _swap(self) -> None:
        others = [generator.get_state() for generator in self._generators]
        self.install()
        self._states = others

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Draws in the block come from this state and advance it. The generators are then put back as they were."""
        if self._in_use:
            yield
            return
        self._in_use = True
        self._swap()
        try:
            yield
        finally:
            self._swap()
            self._in_use = False


class Snapshot:
    """A copy of some tensors and of the random generators."""

    def __init__(self, tensors: dict[str, Tensor], device: torch.device) -> None:
        self._tensors = tensors
        self.values = {name: tensor.clone() for name, tensor in tensors.items()}
        self._random = RandomState(device)

    def restore(self, random: bool = True) -> None:
        with torch.inference_mode():  # which may also write tensors that were made in it
            for name, tensor in self._tensors.items():
                tensor.copy_(self.values[name])
        if random:
            self._random.install()

    def first_difference(self, expected: "Snapshot", actual: "Snapshot", tolerance: float) -> str | None:
        """The first tensor in which two runs from this snapshot differ by more than `tolerance` of its change.

        Sums on a GPU have no fixed order, so equal runs still differ by rounding.
        """
        names = [name for name, value in expected.values.items() if not torch.equal(value, actual.values[name])]
        for name in names:
            before, wanted, got = (
                snapshot.values[name].double().nan_to_num(0, 0, 0) for snapshot in (self, expected, actual)
            )
            allowed = tolerance * (wanted - before).norm() + 1e-5 * wanted.norm() + 1e-7
            if (got - wanted).norm() > allowed:
                return name
        return None
