"""Settings of the process that make commands quicker."""

import atexit
import functools
import gc
import importlib
import os
import sys
import types
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@functools.cache
def collect_less_garbage() -> None:
    """Importing and tracing make millions of objects that live on, which Python would search again and again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def spin_briefly() -> None:
    """Call it before torch is imported. Its idle threads would spin for milliseconds, on cores that others need."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")


class _Deferred(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__name__), name)


def import_rsl_rl_without_wandb() -> None:
    """rsl_rl imports it on start, which would cost every command a second."""
    if "wandb" not in sys.modules:
        sys.modules["wandb"] = _Deferred("wandb")
        try:
            importlib.import_module("rsl_rl.utils")
        finally:
            del sys.modules["wandb"]
