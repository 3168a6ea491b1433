"""Robots, and the controllers that run policies on them."""

from shappy_robots.a1 import A1_CFG
from shappy_robots.go2 import GO2_CFG
from shappy_robots.pupper import PUPPER_V3_CFG

__all__ = ["A1_CFG", "GO2_CFG", "PUPPER_V3_CFG"]
