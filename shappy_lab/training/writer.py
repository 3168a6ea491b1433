"""What training writes into its run folder, and when."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shappy_lab.config import to_data
from shappy_lab.runs import Checkpoint, Run, Setup
from shappy_lab.runs.checkpoint import write_checkpoint
from shappy_lab.runs.folder import INITIAL, write_info, write_setup
from shappy_lab.runs.held_files import hold_files
from shappy_lab.runs.params import read_params, replace_params
from shappy_lab.training.teachers import Teacher, keep_teachers


class RunWriter:
    """A resumed run's folder changes only once there is a new checkpoint to write, so a failed resume is harmless."""

    def __init__(self, folder: Path, setup: Setup, runner: str) -> None:
        """Call it with the folder locked, and then `begin` or `go_on`."""
        self.folder = folder
        self.setup = setup
        self._runner = runner
        self._replaces: tuple[dict[str, Any], int, bool] | None = None
        self._last_saved: int | None = None

    @property
    def run(self) -> Run:
        return Run(self.folder)

    def _write(self, path: Path, contents: dict[str, Any]) -> None:
        write_checkpoint(path, contents | {"infos": contents["infos"] | {"setup": self._setup_data}})

    def begin(self, initial: dict[str, Any], teachers: Sequence[Teacher]) -> None:
        """Make a claimed folder a run, which can be resumed from now on."""
        write_setup(self.folder, self.setup)
        keep_teachers(self.folder, teachers)
        self._setup_data = self.setup.to_data(self.folder)
        self._write(self.folder / INITIAL, initial)
        write_info(self.folder, self.setup, self._runner)

    def go_on(self, source: Checkpoint | None) -> None:
        """Prepare to continue the run from `source`."""
        hold_files(self.setup.env, self.folder)
        self._setup_data = self.setup.to_data(self.folder)
        if source is None:
            self._replaces = read_params(self.folder / "params"), -1, False
            return
        # Results of another robot, or that nothing will be compared with, must not outvote the new checkpoints.
        old = source.setup()
        if old.env.scene.robot.mjcf_path().is_file():
            hold_files(old.env, self.folder)
        same_robot = to_data(old.env.scene.robot) == to_data(self.setup.env.scene.robot)
        self._replaces = source.setup_data, source.iteration, same_robot and self.setup.agent.evaluation is not None

    def save(self, contents: dict[str, Any]) -> Path:
        """Write a checkpoint, unless that of its iteration has just been written."""
        path = self.folder / f"model_{contents['iter']}.pt"
        if contents["iter"] == self._last_saved:
            return path
        self._write(path, contents)
        self._last_saved = contents["iter"]
        if self._replaces is not None:
            old, iteration, results_count = self._replaces
            replace_params(
                self.folder / "params", old if iteration >= 0 else self._setup_data, self._setup_data, iteration
            )
            self.run.history().rewind(iteration, results_count)
            write_info(self.folder, self.setup, self._runner)
            self._replaces = None
        (self.folder / INITIAL).unlink(missing_ok=True)
        return path
