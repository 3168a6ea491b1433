"""The clock that schedules read: steps taken, and the share of the training budget that is spent."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import NonNegative
from shappy_lab.errors import ConfigError

Duration = NonNegative | Annotated[str, Field(pattern=r"^(100|\d{1,2}(\.\d+)?)%$")]
"""A share of the training budget, such as "25%", or a number of steps of all environments together."""


class TrainingClock:
    def __init__(self, device: torch.device, steps_per_tick: int, budget_ticks: int) -> None:
        """A tick is one control step. Unless a trainer sets the progress, the budget is `budget_ticks` of them."""
        self.total_steps = torch.zeros((), dtype=torch.long, device=device)
        self.progress = torch.zeros((), dtype=torch.float64, device=device)
        self._steps_per_tick = steps_per_tick
        self._progress_per_tick = torch.full_like(self.progress, 1 / budget_ticks)

    def tick(self) -> None:
        self.total_steps += self._steps_per_tick
        self.progress.copy_((self.progress + self._progress_per_tick).clamp(max=1))

    def set_progress(self, progress: float) -> None:
        """From now on the trainer, which knows the budget, says what share of it is spent."""
        self.progress.fill_(progress)
        self._progress_per_tick.zero_()

    def _read(self, duration: Duration) -> tuple[Tensor, float]:
        """The time now and `duration`, both in its unit."""
        if isinstance(duration, str):
            return self.progress.float(), float(duration[:-1]) / 100
        return self.total_steps, duration

    def has_passed(self, duration: Duration) -> Tensor:
        now, mark = self._read(duration)
        return now >= mark

    def _mark(self, time: Duration, unit: Duration) -> Tensor | float:
        """`time` in the unit of `unit`. Shares and steps are converted at the pace that training has kept so far."""
        now, mark = self._read(time)
        if mark == 0 or isinstance(time, str) == isinstance(unit, str):
            return mark
        return mark * (self._read(unit)[0] + 1e-9) / (now + 1e-18)

    def between(self, start: Duration, end: Duration) -> Tensor:
        """0 until `start`, rising in a line to 1 at `end`."""
        now, last = self._read(end)
        first = self._mark(start, end)
        if isinstance(start, str) == isinstance(end, str) and last < first:
            raise ConfigError(f"a schedule cannot end at {end}, before it starts at {start}")
        return torch.where(now >= last, 1.0, ((now - first) / (last - first)).clamp(0, 1) * (now > first))

    def ramp(self, length: Duration, after: Duration = 0.0) -> Tensor:
        """0 until `after`, rising in a line to 1 over `length`."""
        now, span = self._read(length)
        elapsed = now - self._mark(after, length)
        return (elapsed / span).clamp(0, 1) if span else (elapsed >= 0).float()
