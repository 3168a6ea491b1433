"""The first rank's work beside learning: checkpoints, logs, the course, videos and the progress bar."""

import contextlib
import copy
import logging
import threading
from collections.abc import Iterator

import torch
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.envs.side import side_cfg
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.table import cells
from shappy_lab.rl.networks.models import Policy
from shappy_lab.training.budget import Budget
from shappy_lab.training.course_monitor import CourseMonitor
from shappy_lab.training.logs import Logs
from shappy_lab.training.loop import Iteration, run_loop
from shappy_lab.training.options import TrainOptions
from shappy_lab.training.symptoms import Symptoms
from shappy_lab.training.trainer import Diverged, Trainer
from shappy_lab.training.writer import RunWriter
from shappy_lab.viz.playback import play

logger = logging.getLogger(__name__)

_LINES = 50
"""How often in a sitting the console says how episodes are going."""
_CLIP_SECONDS = 4.0
_CLIP_ENVS = 16


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Session:
    def __init__(
        self, trainer: Trainer, writer: RunWriter, course: CourseMonitor | None, options: TrainOptions, threads: int
    ) -> None:
        """The course may use `threads`, because any workers wait for it."""
        self._trainer = trainer
        self._writer = writer
        self._course = course
        self._options = options
        self._threads = threads
        self._lines = 0
        terminations = trainer.env.termination_manager.terms
        failures = {name for name, term in terminations.items() if not term.cfg.time_out}
        self._symptoms = Symptoms(failures, trainer.env.step_dt)

    def run(self, budget: Budget) -> bool:
        """Train, and save a last checkpoint. Returns whether a signal ended it."""
        first = self._trainer.iterations_done
        self._logs = Logs(self._writer.folder, self._writer.setup)
        layout = "{percentage:3.0f}%|{bar}| {desc}"
        tqdm.set_lock(threading.RLock())  # its own lock is shared between processes, and leaks when one is killed
        self._bar = tqdm(
            total=1.0, bar_format=layout, desc="starting", mininterval=1, miniters=0, disable=self._options.quiet
        )
        failed = True
        try:
            with self._bar, logging_redirect_tqdm():
                interrupted = run_loop(self._trainer, budget, self._after_iteration)
            failed = False
            return interrupted
        except (ShappyError, RuntimeError) as error:
            if self._trainer.iterations_done > first and not isinstance(error, Diverged):
                self._save()
            raise
        finally:
            self._logs.close(failed)

    def _save(self) -> None:
        self._logs.upload_checkpoint(self._writer.save(self._trainer.state_dict()))

    def _after_iteration(self, iteration: Iteration) -> None:
        trainer = self._trainer
        number = trainer.iterations_done - 1
        log = iteration.log
        steps = trainer.steps_per_iteration * iteration.done
        for warning in (*trainer.algorithm.warnings(log), *self._symptoms.review(log, steps)):
            logger.warning(warning)
        saves = iteration.is_last or number % trainer.agent.save_interval == 0
        judges = self._course is not None and (iteration.is_last or self._course.is_due(number))
        if saves or judges:
            self._save()
        if judges:
            log |= self._run_course(number)
        if self._options.video and saves and (number or iteration.is_last) and not iteration.interrupted:
            self._film(number)
        for monitor in self._options.monitors:
            log |= monitor(trainer, iteration.is_last) or {}
        self._logs.scalars(log, number)
        self._show(iteration, number)

    def _run_course(self, number: int) -> dict[str, float]:
        assert self._course is not None
        with torch_threads(self._threads):
            rows, report = self._course.judge(self._trainer, self._writer.run)
        if not self._options.quiet:
            tqdm.write(report)
        self._logs.table("Course/results", *cells(rows), number)
        return self._course.log(rows)

    def _film(self, number: int) -> None:
        """On the terrain that training has reached, in an environment of its own."""
        cfg = side_cfg(self._writer.setup.env, _CLIP_ENVS, str(self._trainer.env.device))
        path = self._writer.folder / "videos" / f"iteration_{number}.mp4"
        with contextlib.closing(ManagerBasedRLEnv(cfg)) as env:
            env.load_state_dict(self._trainer.env.state_dict())
            play(env, Policy(copy.deepcopy(self._trainer.algorithm.actor)), _CLIP_SECONDS, path)
        self._logs.upload_video(path, number)

    def _show(self, iteration: Iteration, number: int) -> None:
        parts = [f"iteration {number}"]
        if iteration.done > 1:
            steps = self._trainer.steps_per_iteration * (iteration.done - 1)
            left = self._bar.format_interval(iteration.seconds * (1 / iteration.share - 1))
            parts += [f"{steps / iteration.seconds:,.0f} steps/s", f"{left} left"]
        parts.append(self._course.headline if self._course else "")
        self._bar.set_description_str(", ".join(filter(None, parts)), refresh=False)
        self._bar.update(iteration.share - self._bar.n)
        is_due = iteration.is_last or int(_LINES * iteration.share) > self._lines
        if is_due and not self._options.quiet and (summary := self._symptoms.summary()):
            self._lines = int(_LINES * iteration.share)
            tqdm.write(f"Iteration {number}: {summary}")
