"""What the rest of the framework knows about a physics engine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import mujoco
import torch
from torch import Tensor

from shappy_lab.sim.cfg import SimulationCfg
from shappy_lab.sim.graphs import Replay
from shappy_lab.sim.memory import require_memory
from shappy_lab.tensors import put

_MAX_POSITION = 1e4
_MAX_SPEED = 1e3
_PARKING_HEIGHT = 100.0
_WORKING_COPIES = 4
"""Updating a buffer takes temporary copies of it."""


class Simulator(ABC):
    """Many worlds of one model. Every tensor has the world first and keeps its address for life.

    State and model fields are live views of the engine's memory, in its own precision. Everything else is float32.
    `step` and `refresh` call the engine; every other method is plain torch and can be captured.
    """

    qpos: Tensor
    qvel: Tensor
    xfrc_applied: Tensor
    xpos: Tensor
    """Link poses and velocities (`xpos`, `xquat`, `cvel`, `subtree_com`): current after `refresh`, and one physics
    step old after `step`."""
    xquat: Tensor
    cvel: Tensor
    subtree_com: Tensor
    overflow_settings: tuple[str, ...]
    """For each column of `overflows()`, the setting to raise."""
    warm_start: Tensor
    replays: Sequence[Replay] = ()
    """The engine's own recordings."""

    def __init__(
        self, model: mujoco.MjModel, cfg: SimulationCfg, num_worlds: int, substeps: int, device: torch.device
    ) -> None:
        self.model, self.cfg, self.num_worlds, self.substeps, self.device = model, cfg, num_worlds, substeps, device
        self.ctrl = self.zeros(substeps, model.nu)
        """The controls of each physics step of the next `step`."""
        self.substep_qvel = self.zeros(substeps, model.nv)
        self.substep_qfrc_actuator = self.zeros(substeps, model.nv)
        self.substep_sensordata = self.zeros(substeps, model.nsensordata)
        self.inertia_changes = False
        """Whether masses change between steps, so that `refresh` must recompute what the engine derives from them."""
        self.model_changed = self.zeros(dtype=torch.bool)
        """Worlds whose masses or geometry were written since the last `step`."""
        self._quarantined = self.zeros(dtype=torch.bool)
        self._parked = torch.tensor(model.qpos0, dtype=torch.float32, device=device)
        self._parked[2] = _PARKING_HEIGHT
        self._fields: dict[str, Tensor] = {}

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A new tensor with one row for each world."""
        size = self.num_worlds * math.prod(shape) * dtype.itemsize
        require_memory(self.device, _WORKING_COPIES * size, f"{self.num_worlds} buffers of shape {shape}")
        return torch.zeros(self.num_worlds, *shape, dtype=dtype, device=self.device)

    def field(self, name: str) -> Tensor:
        """Give each world its own copy of an `MjModel` array, and return them. Call it while building a term."""
        if name not in self._fields:
            self._fields[name] = self._expand(name)
        return self._fields[name]

    @property
    def per_world_fields(self) -> dict[str, Tensor]:
        """Those that `field` has made."""
        return dict(self._fields)

    def nominal(self, name: str) -> Tensor:
        """An `MjModel` array as compiled, which randomisation always starts from."""
        return torch.tensor(getattr(self.model, name), dtype=torch.float32, device=self.device)

    def reset(self, mask: Tensor) -> None:
        """Clear velocities, applied forces and the solver's memory in the chosen worlds."""
        for tensor in (self.qvel, self.xfrc_applied, self.warm_start):
            put(tensor, mask, 0.0)

    def _out_of_bounds(self) -> Tensor:
        return ~((self.qpos.abs() < _MAX_POSITION).all(dim=1) & (self.qvel.abs() < _MAX_SPEED).all(dim=1))

    def quarantine(self) -> None:
        """Before a step, park worlds that are already broken: their contacts could crowd out those of the others."""
        self._quarantined.copy_(self._out_of_bounds())
        put(self.qpos, self._quarantined, self._parked)
        put(self.qvel, self._quarantined, 0.0)

    def diverged(self) -> Tensor:
        """Worlds whose last step gave non-finite or absurd values."""
        return self._quarantined | self._out_of_bounds() | self._engine_diverged()

    @abstractmethod
    def overflows(self) -> Tensor:
        """Which buffers were too small in the last step: bool, (worlds, len(overflow_settings))."""

    @abstractmethod
    def place_boxes(self, geoms: slice, mask: Tensor, pos: Tensor, quat: Tensor, half_size: Tensor) -> None:
        """Move and resize static boxes in the chosen worlds."""

    @abstractmethod
    def place_plane(self, geom: int, mask: Tensor, height: Tensor) -> None:
        """Set the height of a static plane in the chosen worlds."""

    @abstractmethod
    def step(self) -> None:
        """Advance by `substeps` physics steps, filling the `substep_` tensors."""

    @abstractmethod
    def refresh(self) -> None:
        """Bring link poses and velocities up to date with the state, without solving for forces."""

    @abstractmethod
    def set_const(self) -> None:
        """Recompute, in every world, what the engine derives from masses."""

    @abstractmethod
    def _expand(self, name: str) -> Tensor: ...

    @abstractmethod
    def _engine_diverged(self) -> Tensor: ...
