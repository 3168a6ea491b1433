"""MuJoCo Warp: the back end for GPUs. It also runs on one CPU core."""

import functools
from collections.abc import Callable

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from shappy_lab.sim.cfg import SimulationCfg
from shappy_lab.sim.graphs import Action, Replay
from shappy_lab.sim.simulator import Simulator
from shappy_lab.tensors import put, put_columns

# Unless these are per world too, every world silently shares what `set_const` derives for the first.
_DERIVED = ("body_subtreemass", "body_invweight0", "dof_invweight0", "actuator_acc0")
_BOX_FIELDS = ("geom_size", "geom_aabb", "geom_rbound")
_Bit = mjw.OverflowType
_OVERFLOWS = {
    "env.sim.nconmax": int(_Bit.BROADPHASE | _Bit.NARROWPHASE | _Bit.CCD),
    "env.sim.njmax": int(_Bit.NEFC | _Bit.NJMAX_NNZ),
}
_PHYSICS_TOLERANCE = 0.5
"""On a GPU contacts come in no fixed order, so two equal steps can differ much in a few worlds."""
_BAD_ACCELERATION = int(_Bit.BADQACC)


def start_warp() -> None:
    """Initialise Warp without its banner."""
    wp.config.log_level = wp.LOG_WARNING
    wp.init()


def toolkit_version() -> tuple[int, int]:
    """The CUDA version that Warp was built for."""
    start_warp()
    return wp.get_cuda_toolkit_version() or (0, 0)


@functools.cache
def shared_stream(device: torch.device) -> torch.cuda.Stream:
    """The one stream that torch and Warp share on a GPU, so that neither waits for the other.

    It is Warp's own. A wrapper of a torch stream unregisters that stream when it is collected, and torch's streams do
    not wait for the null stream, on which Warp frees its temporaries.
    """
    torch.cuda.synchronize(device)
    return wp.stream_to_torch(wp.get_device(str(device)).stream)


def record_warp_graph(action: Action) -> Action:
    with wp.ScopedCapture() as capture:
        action()
    return lambda: wp.capture_launch(capture.graph)


class WarpSimulator(Simulator):
    overflow_settings = tuple(_OVERFLOWS)

    def __init__(
        self, model: mujoco.MjModel, cfg: SimulationCfg, num_worlds: int, substeps: int, device: torch.device
    ) -> None:
        start_warp()
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.cuda.set_stream(shared_stream(device))
        super().__init__(model, cfg, num_worlds, substeps, device)
        with wp.ScopedDevice(str(device)):
            self._m = mjw.put_model(model, batch_sizes=dict.fromkeys((*_DERIVED, *_BOX_FIELDS), num_worlds))
            self._d = d = mjw.make_data(model, nworld=num_worlds, nconmax=cfg.nconmax, njmax=cfg.njmax)
        self._m.opt.warn_overflow = 0
        self.qpos, self.qvel, self.xfrc_applied = map(wp.to_torch, (d.qpos, d.qvel, d.xfrc_applied))
        self.xpos, self.xquat, self.cvel, self.subtree_com = map(wp.to_torch, (d.xpos, d.xquat, d.cvel, d.subtree_com))
        self.warm_start = wp.to_torch(d.qacc_warmstart)
        self._flags = wp.to_torch(d.overflow)
        self._overflow_bits = torch.tensor(list(_OVERFLOWS.values()), dtype=self._flags.dtype, device=device)
        # Warp computes the poses of static geoms once, so they are moved in the data and not in the model.
        self._geom_xpos, self._geom_xquat = wp.to_torch(d.geom_xpos), wp.to_torch(d.geom_xquat)
        self._fields = {name: wp.to_torch(getattr(self._m, name)) for name in _BOX_FIELDS}
        self._ctrl = self._per_substep(self.ctrl)
        self._records = [
            (self._per_substep(tensor), source)
            for tensor, source in (
                (self.substep_qvel, d.qvel),
                (self.substep_qfrc_actuator, d.qfrc_actuator),
                (self.substep_sensordata, d.sensordata),
            )
            if tensor.numel()
        ]
        record = record_warp_graph if cfg.graphs else None
        self._step = Replay(self._advance, "the physics", record, self._dynamic_state, device, _PHYSICS_TOLERANCE)
        self._refresh = Replay(self._kinematics, "the kinematics", record, self._link_state, device)
        self.replays = [self._step, self._refresh]

    def _dynamic_state(self) -> dict[str, Tensor]:
        return {"qpos": self.qpos, "qvel": self.qvel, "warm start": self.warm_start, "joint speed": self.substep_qvel}

    def _link_state(self) -> dict[str, Tensor]:
        return {"link position": self.xpos, "link orientation": self.xquat, "link velocity": self.cvel}

    def _per_substep(self, tensor: Tensor) -> list[wp.array]:
        return [wp.from_torch(view) for view in tensor.unbind(1)]

    def _on_device(self, action: Callable[[], object]) -> None:
        with wp.ScopedDevice(str(self.device)):
            action()

    def _expand(self, name: str) -> Tensor:
        shared = getattr(self._m, name)
        if shared.shape[0] != self.num_worlds:
            own = wp.empty((self.num_worlds, *shared.shape[1:]), dtype=shared.dtype, device=shared.device)
            wp.to_torch(own).copy_(wp.to_torch(shared))
            setattr(self._m, name, own)
            self._step.forget()
            self._refresh.forget()
        return wp.to_torch(getattr(self._m, name))

    def _engine_diverged(self) -> Tensor:
        return (self._flags & _BAD_ACCELERATION) != 0

    def overflows(self) -> Tensor:
        return (self._flags[:, None] & self._overflow_bits) != 0

    def place_boxes(self, geoms: slice, mask: Tensor, pos: Tensor, quat: Tensor, half_size: Tensor) -> None:
        put_columns(self._geom_xpos, mask, geoms, pos)
        put_columns(self._geom_xquat, mask, geoms, quat)
        put_columns(self._fields["geom_size"], mask, geoms, half_size)
        put_columns(self._fields["geom_aabb"][:, :, 1], mask, geoms, half_size)
        put_columns(self._fields["geom_rbound"], mask, geoms, half_size.norm(dim=-1))

    def place_plane(self, geom: int, mask: Tensor, height: Tensor) -> None:
        put(self._geom_xpos[:, geom, 2], mask, height)

    def _advance(self) -> None:
        self._d.overflow.zero_()
        for substep, ctrl in enumerate(self._ctrl):
            wp.launch(_copy, ctrl.shape, [ctrl, self._d.ctrl])
            mjw.step(self._m, self._d)
            for targets, source in self._records:
                wp.launch(_copy, source.shape, [source, targets[substep]])

    def _kinematics(self) -> None:
        if self.inertia_changes:
            self._derive_constants()
        mjw.kinematics(self._m, self._d)
        mjw.com_pos(self._m, self._d)
        mjw.com_vel(self._m, self._d)

    def _derive_constants(self) -> None:
        mjw.set_const(self._m, self._d)

    def step(self) -> None:
        self._on_device(self._step)

    def refresh(self) -> None:
        self._on_device(self._refresh)

    def set_const(self) -> None:
        self._on_device(self._derive_constants)


@wp.kernel  # type: ignore[untyped-decorator]
def _copy(source: wp.array2d[float], target: wp.array2d[float]) -> None:
    world, column = wp.tid()
    target[world, column] = source[world, column]
