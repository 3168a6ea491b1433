"""Run folders: their format, each checkpoint with its config and files, and opening a trained policy."""

from shappy_lab.runs.checkpoint import Checkpoint
from shappy_lab.runs.folder import Run, find_checkpoint
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.runs.setup import Setup

__all__ = ["Checkpoint", "Run", "Setup", "TrainedPolicy", "find_checkpoint"]
