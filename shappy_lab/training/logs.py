"""Curves and tables, for TensorBoard and, if asked, for Weights & Biases."""

import os
import time
from pathlib import Path
from typing import Any

from tabulate import tabulate
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from shappy_lab.errors import ShappyError
from shappy_lab.runs import Setup


def require_wandb_login() -> None:
    import wandb

    if wandb.setup().settings.mode in ("offline", "disabled", "dryrun"):
        return
    try:
        logged_in = wandb.login(prompt=False, verify=False)
    except wandb.errors.Error:
        logged_in = False
    if not logged_in:
        raise ShappyError("--logger wandb needs a login: run `wandb login`, or set WANDB_API_KEY or WANDB_MODE=offline")


class Logs:
    """It writes in the caller's thread, so a full disk is an ordinary error."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self._folder = folder
        path = folder / f"events.out.tfevents.{time.time_ns() // 1000}.{os.getpid()}"
        self._events = RecordWriter(path.open("wb", buffering=0))
        self._write(file_version="brain.Event:2")
        self._wandb: Any = None
        if setup.agent.logger == "wandb":
            import wandb

            data = setup.to_data(folder)
            self._wandb = wandb
            wandb.init(
                project=setup.agent.wandb_project,
                entity=os.environ.get("WANDB_USERNAME"),
                name=folder.resolve().name,
                config={"env_cfg": data["env"], "train_cfg": data["agent"]},
            )

    def _write(self, **fields: Any) -> None:
        self._events.write(Event(wall_time=time.time(), **fields).SerializeToString())

    def scalars(self, values: dict[str, float], iteration: int) -> None:
        entries = [Summary.Value(tag=key, simple_value=value) for key, value in values.items()]
        self._write(step=iteration, summary=Summary(value=entries))
        if self._wandb is not None:
            self._wandb.log(values, step=iteration)

    def table(self, name: str, headings: list[str], rows: list[list[str]], iteration: int) -> None:
        headings = [" ".join(text.split()) for text in headings]
        self._write(step=iteration, summary=text_pb(name, tabulate(rows, headings, "github", disable_numparse=True)))
        if self._wandb is not None:
            self._wandb.log({name: self._wandb.Table(headings, rows)}, step=iteration)

    def upload_checkpoint(self, path: Path) -> None:
        if self._wandb is not None:
            self._wandb.save(str(path), base_path=str(self._folder))

    def upload_video(self, path: Path, iteration: int) -> None:
        if self._wandb is not None:
            self._wandb.log({"video": self._wandb.Video(str(path), format="mp4")}, step=iteration)

    def close(self, failed: bool) -> None:
        self._events.close()
        if self._wandb is not None:
            self._wandb.finish(exit_code=int(failed))
