"""One sitting of a run: iterations until the budget is spent or a signal arrives."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from shappy_lab.sim import ranks
from shappy_lab.training.budget import Budget
from shappy_lab.training.trainer import Trainer


@dataclass(frozen=True)
class Iteration:
    """One that has just ended."""

    log: dict[str, float]
    done: int
    """In this sitting."""
    seconds: float
    """Since the end of the sitting's first iteration, which compiles and counts as start-up."""
    share: float
    """Of the sitting's budget that is spent."""
    interrupted: bool

    @property
    def is_last(self) -> bool:
        return self.share >= 1 or self.interrupted


@contextlib.contextmanager
def catching_signals() -> Iterator[threading.Event]:
    """Let Ctrl-C or SIGTERM only set an event. A second signal acts as usual."""
    arrived = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(*_: object) -> None:
        arrived.set()
        restore()

    for number in previous:
        signal.signal(number, note)
    try:
        yield arrived
    finally:
        restore()


def pace_schedules(saved_progress: float, first_progress: float, share_of_run: float) -> Callable[[float], float]:
    """The schedules' progress for each share of a sitting. It ends at 1, and never jumps ahead.

    A run whose budget has been raised goes back to where the new budget puts it.
    """
    start = min(saved_progress, first_progress + (1 - first_progress) * share_of_run)
    return lambda share: start + (1 - start) * share


def run_loop(trainer: Trainer, budget: Budget, after_iteration: Callable[[Iteration], None] | None = None) -> bool:
    """Every rank calls it. Returns whether a signal ended it."""
    clock = trainer.env.clock
    earlier_seconds = trainer.seconds_trained
    earlier_share = budget.share_of_run(trainer.iterations_done, earlier_seconds)
    schedule_progress = pace_schedules(float(clock.progress), trainer.first_progress, earlier_share)
    trainer.share_weights()
    done = 0
    share = 0.0
    began = None
    with catching_signals() as signalled:
        while True:
            clock.set_progress(schedule_progress(share))
            trainer.algorithm.progress = earlier_share + (1 - earlier_share) * share
            started = time.perf_counter()
            log = trainer.iterate()
            now = time.perf_counter()
            began = began or now
            done += 1
            seconds, interrupted = ranks.agree(now - began, signalled.is_set())
            share = budget.share_spent(done, seconds)
            trainer.seconds_trained = earlier_seconds + seconds
            clock.set_progress(schedule_progress(share))
            log["Performance/steps_per_second"] = trainer.steps_per_iteration / (now - started)
            iteration = Iteration(log, done, seconds, share, interrupted)
            if after_iteration is not None:
                after_iteration(iteration)
            if iteration.is_last:
                return interrupted
