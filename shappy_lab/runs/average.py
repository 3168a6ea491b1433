"""The mean of a run's late checkpoints. It is often steadier than any of them, because PPO's updates jitter."""

from pathlib import Path

import torch

from shappy_lab.config import differences
from shappy_lab.errors import ShappyError
from shappy_lab.runs.checkpoint import Checkpoint
from shappy_lab.runs.derived import write_derived_run
from shappy_lab.runs.folder import Run

_MUST_AGREE = ("actions", "action_limit", "observations")


def _require_alike(checkpoint: Checkpoint, last: Checkpoint) -> None:
    """A resume may have changed what the weights mean."""
    old, new = (item.setup_data["env"] for item in (checkpoint, last))
    lines = differences(old["scene"]["robot"], new["scene"]["robot"], "env.scene.robot")
    for name in _MUST_AGREE:
        lines += differences(old.get(name), new.get(name), f"env.{name}")
    if lines:
        raise ShappyError(f"{checkpoint.path.name} cannot be averaged with {last.path.name}: {lines[0]}")


def average_checkpoints(run: Run, since: int, out: Path) -> list[Path]:
    """Write a run folder whose one checkpoint has the mean actor of those from iteration `since` on, and return those.

    The rest is the last checkpoint's, without the optimiser.
    """
    paths = [run.checkpoint_path(iteration) for iteration in reversed(run.iterations()) if iteration >= since]
    if len(paths) < 2:
        raise ShappyError(f"{run.folder} has {len(paths)} checkpoints from iteration {since} on; averaging needs two")
    last = Checkpoint(run, paths[-1])
    actors = []
    for path in paths:
        checkpoint = Checkpoint(run, path)
        _require_alike(checkpoint, last)
        actors.append(checkpoint.contents["actor_state_dict"])
    mean = {
        name: torch.stack([actor[name] for actor in actors]).mean(dim=0) if value.is_floating_point() else value
        for name, value in actors[-1].items()
    }
    write_derived_run(last, mean, out, averaged=[path.name for path in paths])
    return paths
