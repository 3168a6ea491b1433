"""MuJoCo's C engine on a thread pool: the fast back end on a CPU."""

import contextlib
import copy

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from numpy.typing import NDArray
from torch import Tensor

from shappy_lab.sim.cfg import SimulationCfg
from shappy_lab.sim.simulator import Simulator
from shappy_lab.tensors import put, put_columns

_Warning = mujoco.mjtWarning
_DIVERGED = [int(_Warning.mjWARN_BADQPOS), int(_Warning.mjWARN_BADQVEL), int(_Warning.mjWARN_BADQACC)]
_FULL = [int(_Warning.mjWARN_CONTACTFULL), int(_Warning.mjWARN_CNSTRFULL)]
_FEW_GEOMS = 24
_LINK_FIELDS = ("xpos", "xquat", "cvel", "subtree_com")


def keep_warnings_out_of_files() -> None:
    """The engine would leave a MUJOCO_LOG.TXT in the working directory whenever a world diverges."""
    config = mujoco.MjLogConfig.get()
    config.logto_file = False
    config.set()


class MujocoSimulator(Simulator):
    overflow_settings = ("env.sim.arena_kb",)
    moving: NDArray[np.intp] | None = None
    """If set, only these worlds advance. A course sets it to the robots whose trials are still running."""

    def __init__(
        self, model: mujoco.MjModel, cfg: SimulationCfg, num_worlds: int, substeps: int, device: torch.device
    ) -> None:
        super().__init__(model, cfg, num_worlds, substeps, device)
        keep_warnings_out_of_files()
        if model.ngeom <= _FEW_GEOMS:  # the contacts are the same, and walking the tree costs more than it saves
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
        self._batch = batch = Batch(model, num_worlds, cfg.num_threads or torch.get_num_threads())
        self.qpos, self.qvel, self.xfrc_applied, self.warm_start = (
            torch.from_numpy(batch.bind(name)) for name in ("qpos", "qvel", "xfrc_applied", "qacc_warmstart")
        )
        # The engine has no call for kinematics alone. On a copy without contacts, its position stage is nearly that.
        skeleton, disable = copy.copy(model), mujoco.mjtDisableBit
        skeleton.opt.disableflags |= (
            int(disable.mjDSBL_CONSTRAINT) | int(disable.mjDSBL_CONTACT) | int(disable.mjDSBL_SENSOR)
        )
        self._skeleton = Batch(skeleton, num_worlds, batch.nthread)
        self._links = {name: self.zeros(*batch.bind(name).shape[1:]) for name in _LINK_FIELDS}
        self.xpos, self.xquat, self.cvel, self.subtree_com = self._links.values()
        for name in _LINK_FIELDS:
            self._skeleton.bind(name)
        self._recorded = {
            "qvel": self.substep_qvel,
            "qfrc_actuator": self.substep_qfrc_actuator,
            "sensordata": self.substep_sensordata,
        }
        self._records = {name: np.zeros(tensor.shape) for name, tensor in self._recorded.items()}
        self._diverged, self._overflowed = self.zeros(dtype=torch.bool), self.zeros(1, dtype=torch.bool)
        self._geom_pos, self._geom_quat, self._geom_size = map(self.field, ("geom_pos", "geom_quat", "geom_size"))

    def _expand(self, name: str) -> Tensor:
        return torch.from_numpy(self._batch.expand(name))

    def _engine_diverged(self) -> Tensor:
        return self._diverged

    def overflows(self) -> Tensor:
        return self._overflowed

    def place_boxes(self, geoms: slice, mask: Tensor, pos: Tensor, quat: Tensor, half_size: Tensor) -> None:
        for field, value in ((self._geom_pos, pos), (self._geom_quat, quat), (self._geom_size, half_size)):
            put_columns(field, mask, geoms, value)
        self.model_changed |= mask

    def place_plane(self, geom: int, mask: Tensor, height: Tensor) -> None:
        put(self._geom_pos[:, geom, 2], mask, height)
        self.model_changed |= mask

    def step(self) -> None:
        batch = self._batch
        changed = np.flatnonzero(self.model_changed.numpy())
        if len(changed):
            batch.set_const(changed)  # also refits the bounding volumes of moved boxes
            self.model_changed.zero_()
        batch.warning[:] = 0
        # The engine raises only when a world runs out of memory. The others complete, and `status` marks that world.
        with contextlib.suppress(SimulationError):
            if self.moving is None:
                batch.rollout(self.substeps, self.ctrl.numpy(), record=tuple(self._records), out=self._records)
            else:
                controls, names = self.ctrl.numpy()[self.moving], tuple(self._records)
                for name, values in batch.rollout(self.substeps, controls, record=names, ids=self.moving).items():
                    self._records[name][self.moving] = values
        warned = batch.warning[..., -1] > 0
        self._diverged.numpy()[:] = warned[:, _DIVERGED].any(axis=1)
        self._overflowed.numpy()[:, 0] = warned[:, _FULL].any(axis=1) | (batch.status != 0)
        for name, tensor in self._recorded.items():
            tensor.numpy()[:] = self._records[name]
        self._copy_links(batch)

    def refresh(self) -> None:
        self._skeleton.qpos, self._skeleton.qvel = self._batch.qpos, self._batch.qvel
        self._skeleton.forward(stage=mujoco.mjtStage.mjSTAGE_VEL)
        self._copy_links(self._skeleton)

    def set_const(self) -> None:
        self._batch.set_const()

    def _copy_links(self, batch: Batch) -> None:
        for name, tensor in self._links.items():
            tensor.numpy()[:] = batch.bind(name)
