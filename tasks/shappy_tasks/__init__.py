"""The built-in tasks. Importing this package registers them, with gymnasium too."""

from shappy_tasks.shappy.agents import FlatPpoCfg, PrivilegedPpoCfg, StairsPpoCfg
from shappy_tasks.shappy.tasks import BlindStairsCfg, FlatCfg, PrivilegedStairsCfg

__all__ = ["BlindStairsCfg", "FlatCfg", "FlatPpoCfg", "PrivilegedPpoCfg", "PrivilegedStairsCfg", "StairsPpoCfg"]
