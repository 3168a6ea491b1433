"""Keeping wandb unloaded until someone logs to it. rsl_rl imports it on start, which costs every command a second."""

import importlib
import sys
import types
from typing import Any


class _Deferred(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__name__), name)


def import_rsl_rl_without_wandb() -> None:
    if "wandb" not in sys.modules:
        sys.modules["wandb"] = _Deferred("wandb")
        try:
            importlib.import_module("rsl_rl.utils")
        finally:
            del sys.modules["wandb"]
