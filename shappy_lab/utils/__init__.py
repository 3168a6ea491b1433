"""What Isaac Lab keeps in `isaaclab.utils`."""

from shappy_lab.config import configclass

__all__ = ["configclass"]
