"""Settings of the simulation."""

from typing import Annotated, Literal

import mujoco
from pydantic import Field

from shappy_lab.config import Cfg, Count, Finite, Positive, configclass


@configclass
class SimulationCfg(Cfg):
    """Where and how the physics runs. These settings replace the options in the robot's own file."""

    dt: Annotated[float, Field(ge=1e-5, le=0.05)] = 0.004
    """Physics time step in s."""
    gravity: tuple[Finite, Finite, Finite] = (0.0, 0.0, -9.81)
    device: str = "auto"
    """`cpu`, `cuda`, `cuda:N`, or `auto` for a GPU if there is one."""
    backend: Literal["auto", "warp", "mujoco"] = "auto"
    """`auto` is MuJoCo Warp on a GPU and MuJoCo's C engine on a CPU."""
    num_threads: Count | None = None
    """Threads of the C engine. `None` takes torch's count, which `OMP_NUM_THREADS` sets."""
    compile: bool | None = None
    """Fuse the terms with `torch.compile`. `None` does so on a GPU, and on a CPU for training runs that repay it."""
    graphs: bool = True
    """Replay recorded launches instead of issuing them from Python."""

    integrator: Literal["euler", "implicitfast"] = "euler"
    iterations: Count = 4
    ls_iterations: Count = 8
    impratio: Positive = 10.0
    nconmax: Annotated[int, Field(gt=0, le=4096)] = 64
    """Warp: contacts and broad-phase pairs per world, pooled over all worlds."""
    njmax: Annotated[int, Field(gt=0, le=4096)] = 160
    """Warp: constraint rows per world. A contact takes four."""
    arena_kb: Annotated[int, Field(gt=0, le=2**20)] = 4096
    """C engine: memory per thread for contacts and constraints."""

    def apply_to(self, spec: mujoco.MjSpec) -> None:
        """Write these settings into a model before it is compiled."""
        option, disable = spec.option, mujoco.mjtDisableBit
        option.timestep, option.gravity, option.impratio = self.dt, self.gravity, self.impratio
        option.iterations, option.ls_iterations = self.iterations, self.ls_iterations
        option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{self.integrator.upper()}")
        option.solver, option.cone = mujoco.mjtSolver.mjSOL_NEWTON, mujoco.mjtCone.mjCONE_PYRAMIDAL
        # One robot is one island, so searching for islands only costs time.
        option.disableflags, option.enableflags = int(disable.mjDSBL_EULERDAMP) | int(disable.mjDSBL_ISLAND), 0
        spec.memory = self.arena_kb * 1024
