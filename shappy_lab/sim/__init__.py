"""Physics back ends behind one narrow interface."""

from shappy_lab.sim.cfg import SimulationCfg
from shappy_lab.sim.simulator import Simulator

__all__ = ["SimulationCfg", "Simulator"]
