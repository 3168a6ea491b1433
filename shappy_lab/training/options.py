"""How a run starts, how long it goes on and where it is kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.training.teachers import Teacher
    from shappy_lab.training.trainer import Monitor


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    log_dir: str | Path | None = None
    """The new run's folder. The default is `logs/rsl_rl/<experiment>/<time>_<run_name>`."""
    resume: str | Path | None = None
    """A run to continue in its own folder. It brings its own setup."""
    init: str | Path | None = None
    """A run, a checkpoint or `pretrained`, whose weights a new run starts from."""
    teachers: "Sequence[str | Path | Teacher]" = ()
    """Runs to distil, each as `RUN` or as `KIND,KIND=RUN`."""
    max_iterations: int | None = None
    """With `resume`, this many more."""
    max_seconds: float | None = None
    """Training time, after start-up."""
    overrides: Sequence[str] = ()
    """Such as `env.rewards.alive.weight=0.5`."""
    video: bool = False
    runner: Literal["shappy", "rsl_rl"] | None = None
    """`rsl_rl` is its stock runner and PPO. The default is ours, or that of a resumed run."""
    workers: int | None = None
    """On a CPU, processes that share the environments. The default is one for each core, where that pays."""
    monitors: "Sequence[Monitor]" = ()
    """Called after each iteration."""
    quiet: bool = False

    def __post_init__(self) -> None:
        if self.resume and self.init:
            raise ShappyError("a run is either resumed or started with --init, not both")
        if self.resume and self.teachers:
            raise ShappyError("a resumed run keeps its teachers; to change them, start from it with --init")
        if self.runner not in (None, "shappy", "rsl_rl"):
            raise ShappyError(f"runner must be shappy or rsl_rl, not {self.runner!r}")
        for name in ("max_iterations", "max_seconds", "workers"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ShappyError(f"{name} must be above 0, not {value}")
