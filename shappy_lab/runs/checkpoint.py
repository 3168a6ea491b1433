"""A checkpoint file, with the config that it was trained with."""

import functools
import io
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from shappy_lab.config import differences
from shappy_lab.errors import ShappyError
from shappy_lab.files import write_bytes
from shappy_lab.runs.migration import migrate_infos, migrate_setup
from shappy_lab.runs.params import read_params
from shappy_lab.runs.setup import Setup

if TYPE_CHECKING:
    from shappy_lab.runs.folder import Run


def write_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # torch's own writer turns a full disk into an error that does not say so
    torch.save(contents, buffer)
    write_bytes(path, buffer.getvalue())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load tensors and plain data only, so that a stranger's checkpoint cannot run code."""
    if not path.is_file():
        raise ShappyError(f"the checkpoint {path} does not exist")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch itself does not verify the checksums
                raise zipfile.BadZipFile
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except zipfile.BadZipFile:
        raise ShappyError(
            f"the checkpoint {path} is truncated or damaged; name an earlier model_N.pt instead"
        ) from None
    except Exception as error:
        raise ShappyError(f"{path} is not a checkpoint of tensors and plain data ({type(error).__name__})") from error
    if not isinstance(contents, dict) or "actor_state_dict" not in contents:
        raise ShappyError(f"{path} is not a checkpoint: it holds no actor")
    return contents


class Checkpoint:
    def __init__(self, run: "Run", path: Path, reason: str = "the one named") -> None:
        self.run = run
        self.path = path
        self.reason = reason
        """Why this one of the run's checkpoints was taken."""
        self.contents = read_checkpoint(path)
        self.infos: dict[str, Any] = self.contents.get("infos") or {}
        self.iteration: int = self.contents.get("iter", 0)
        self._is_format_1 = "setup" not in self.infos
        self._params = read_params(run.params)  # also where the checkpoint has its own, so that damage is named
        self.setup_data: dict[str, Any] = self.infos.get("setup") or read_params(run.params, self.contents.get("iter"))
        if self._is_format_1:
            migrate_infos(self.infos, self.iteration, self.setup_data["agent"].get("max_iterations", 1))

    def _setup_from(self, data: dict[str, Any]) -> Setup:
        setup = Setup.from_data(data, self.run.task, self.run.agent_name, self.run.folder)
        if self._is_format_1:
            migrate_setup(setup)
        return setup

    def setup(self) -> Setup:
        """What it was trained with."""
        return self._setup_from(self.setup_data)

    @functools.cached_property
    def edits(self) -> list[str]:
        """If it is the run's newest checkpoint: how `params/` has been edited since it was written."""
        if self.path.name not in (path.name for path in self.run.checkpoints()[:1]) and self.iteration >= 0:
            return []
        return [line for name, data in self._params.items() for line in differences(self.setup_data[name], data, name)]

    def setup_to_go_on_with(self) -> Setup:
        """What training continues with: its own config, with any edits of `params/`."""
        return self._setup_from(self._params if self.edits else self.setup_data)

    def describe(self) -> str:
        """Which checkpoint this is and why, for a command to print."""
        text = f"{self.path} ({self.reason})"
        if self.edits:
            text += f". It keeps the config that it was trained with, although in {self.run.params} {self.edits[0]}"
        return text
