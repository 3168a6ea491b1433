"""A run folder whose actor was made from another run's without training in a simulator."""

from pathlib import Path
from typing import Any

from torch import Tensor

from shappy_lab.runs.checkpoint import Checkpoint, write_checkpoint
from shappy_lab.runs.folder import INITIAL, claimed, write_info, write_setup


def write_derived_run(source: Checkpoint, actor: dict[str, Tensor], out: Path, **origin: Any) -> None:
    """All but the actor is the source's, without the optimiser. `origin` goes into the checkpoint's `infos`."""
    contents = {key: value for key, value in source.contents.items() if not key.startswith(("optimizer", "muon"))}
    setup = source.setup()
    with claimed(out):
        write_setup(out, setup)
        infos = source.infos | {"setup": setup.to_data(out), **origin}
        write_checkpoint(out / source.path.name, contents | {"actor_state_dict": actor, "infos": infos})
        write_info(out, setup, source.run.runner)
        (out / INITIAL).unlink()
