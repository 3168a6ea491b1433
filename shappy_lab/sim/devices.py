"""Choosing the device and the back end."""

import ctypes
import functools
import logging
import re
import sys

import mujoco
import torch

from shappy_lab.errors import ConfigError
from shappy_lab.sim.cfg import SimulationCfg
from shappy_lab.sim.memory import require_memory
from shappy_lab.sim.simulator import Simulator

logger = logging.getLogger(__name__)

_OLDEST_CUDA = 12
"""What Warp's wheels are built for."""
_DRIVER_SERIES = {12: 525, 13: 580}


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the installed NVIDIA driver supports, if there is a driver."""
    try:
        library, version = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"), ctypes.c_int()
    except OSError:
        return None
    library.cuDriverGetVersion(ctypes.byref(version))
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None


def require_driver(cuda: int) -> None:
    """Raise if there is an NVIDIA driver, and it is too old for this major version of CUDA."""
    found = driver_cuda_version()
    if found is not None and found[0] < cuda:
        series = f" (driver {_DRIVER_SERIES[cuda]} or newer)" if cuda in _DRIVER_SERIES else ""
        raise ConfigError(
            f"the NVIDIA driver supports CUDA {found[0]}.{found[1]}, and the installed packages need CUDA {cuda}.0"
            f"{series}. Update the driver, or pass --device cpu"
        )


@functools.cache
def _gpu_is_usable() -> bool:
    require_driver(max(_OLDEST_CUDA, int((torch.version.cuda or "0").partition(".")[0])))
    if torch.version.cuda is None and driver_cuda_version() is not None:
        logger.warning("this computer has an NVIDIA driver, but its torch is built for CPUs only")
    return torch.cuda.is_available()


def choose_device(device: str, backend: str = "auto") -> str:
    """Turn a device setting into `cpu` or `cuda:N`."""
    if device == "auto":
        device = "cuda" if backend != "mujoco" and _gpu_is_usable() else "cpu"
    if device == "cpu":
        return device
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if match is None:
        raise ConfigError(f"unknown device '{device}'. Valid names: auto, cpu, cuda, cuda:N")
    if backend == "mujoco":
        raise ConfigError(f"the mujoco back end runs on the CPU only; use the warp back end on {device}")
    index = int(match[1] or 0)
    if not _gpu_is_usable() or index >= torch.cuda.device_count():
        raise ConfigError(f"device '{device}' was asked for, but torch sees {torch.cuda.device_count()} CUDA devices")
    return f"cuda:{index}"


def choose_backend(backend: str, device: str) -> str:
    return backend if backend != "auto" else "mujoco" if device == "cpu" else "warp"


def _bytes_per_world(model: mujoco.MjModel, cfg: SimulationCfg, backend: str) -> int:
    """A low estimate. Warp holds each world's contacts and constraints, and the C engine only those of each thread."""
    state = 8 * (60 * model.nbody + 30 * model.ngeom + 20 * model.nv)
    return state if backend == "mujoco" else state + 4 * (cfg.njmax * (model.nv + 12) + 40 * cfg.nconmax)


def open_simulator(model: mujoco.MjModel, cfg: SimulationCfg, num_worlds: int, substeps: int) -> Simulator:
    """Start the back end that `cfg` names. The other one is never imported."""
    device = choose_device(cfg.device, cfg.backend)
    backend = choose_backend(cfg.backend, device)
    require_memory(
        torch.device(device), num_worlds * _bytes_per_world(model, cfg, backend), f"{num_worlds} environments"
    )
    if backend == "mujoco":
        from shappy_lab.sim.mujoco_backend import MujocoSimulator

        return MujocoSimulator(model, cfg, num_worlds, substeps, torch.device(device))
    from shappy_lab.sim.warp_backend import WarpSimulator

    return WarpSimulator(model, cfg, num_worlds, substeps, torch.device(device))
