"""Choosing the device and the back end."""

import re

import mujoco
import torch

from shappy_lab.errors import ConfigError
from shappy_lab.sim.cfg import SimulationCfg
from shappy_lab.sim.simulator import Simulator


def choose_device(device: str, backend: str = "auto") -> str:
    """Turn a device setting into `cpu` or `cuda:N`."""
    if device == "auto":
        device = "cuda" if backend != "mujoco" and torch.cuda.is_available() else "cpu"
    if device == "cpu":
        return device
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if match is None:
        raise ConfigError(f"unknown device '{device}'. Valid names: auto, cpu, cuda, cuda:N")
    if backend == "mujoco":
        raise ConfigError(f"the mujoco back end runs on the CPU only; use the warp back end on {device}")
    index = int(match[1] or 0)
    if index >= torch.cuda.device_count():
        raise ConfigError(f"device '{device}' was asked for, but torch sees {torch.cuda.device_count()} CUDA devices")
    return f"cuda:{index}"


def choose_backend(backend: str, device: str) -> str:
    return backend if backend != "auto" else "mujoco" if device == "cpu" else "warp"


def open_simulator(model: mujoco.MjModel, cfg: SimulationCfg, num_worlds: int, substeps: int) -> Simulator:
    """Start the back end that `cfg` names. The other one is never imported."""
    device = choose_device(cfg.device, cfg.backend)
    if choose_backend(cfg.backend, device) == "mujoco":
        from shappy_lab.sim.mujoco_backend import MujocoSimulator

        return MujocoSimulator(model, cfg, num_worlds, substeps, torch.device(device))
    from shappy_lab.sim.warp_backend import WarpSimulator

    return WarpSimulator(model, cfg, num_worlds, substeps, torch.device(device))
