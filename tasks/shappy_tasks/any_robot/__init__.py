"""Shappy's recipe, fitted to any quadruped. `train --robot FILE` runs it."""
