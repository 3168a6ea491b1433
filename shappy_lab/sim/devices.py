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

Version = tuple[int, int]
_CONDITIONAL_GRAPHS = (12, 4)
"""MuJoCo Warp's solver loop needs them."""
_DRIVER_SERIES = {(12, 4): 550, (13, 0): 580}
_OLDEST_GPU_OF_CUDA_13 = (7, 5)


def driver_cuda_version() -> Version | None:
    """The newest CUDA that the installed NVIDIA driver supports, if there is a driver."""
    try:
        library, version = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"), ctypes.c_int()
    except OSError:
        return None
    library.cuDriverGetVersion(ctypes.byref(version))
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None


def _toolkit_majors() -> list[int]:
    """Of the CUDA versions that torch and Warp were built for."""
    from shappy_lab.sim.warp_backend import toolkit_version

    return [int(str(torch.version.cuda).partition(".")[0]), toolkit_version()[0]]


@functools.cache
def _gpu_is_usable() -> bool:
    """Raise if there is an NVIDIA driver that is too old. Within a major version, CUDA runs on older drivers."""
    found = driver_cuda_version()
    if found is not None and torch.version.cuda is None:
        logger.warning("this computer has an NVIDIA driver, but its torch is built for CPUs only")
    elif found is not None and found < (needed := max(_CONDITIONAL_GRAPHS, (max(_toolkit_majors()), 0))):
        series = f" (driver {_DRIVER_SERIES[needed]} or newer)" if needed in _DRIVER_SERIES else ""
        raise ConfigError(
            f"the NVIDIA driver supports CUDA {found[0]}.{found[1]}, and the installed packages need CUDA "
            f"{needed[0]}.{needed[1]}{series}. Update the driver, or pass --device cpu"
        )
    return torch.cuda.is_available()


def _require_new_enough(index: int) -> None:
    major, minor = torch.cuda.get_device_capability(index)
    if (major, minor) < _OLDEST_GPU_OF_CUDA_13 and max(_toolkit_majors()) >= 13:
        raise ConfigError(
            f"{torch.cuda.get_device_name(index)} has compute capability {major}.{minor}, and packages built for "
            "CUDA 13 need 7.5 (Turing) or newer. Pass --device cpu"
        )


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
    _require_new_enough(index)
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
