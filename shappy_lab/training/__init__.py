"""Training as a library. `train(setup, options)` is what the `train` command calls."""

from shappy_lab.training.options import TrainOptions
from shappy_lab.training.train import TrainResult, train

__all__ = ["TrainOptions", "TrainResult", "train"]
