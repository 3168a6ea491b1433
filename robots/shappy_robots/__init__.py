"""Robots, and the controllers that run policies on them."""

from shappy_robots.pupper import PUPPER_V3_CFG

__all__ = ["PUPPER_V3_CFG"]
