"""World health: divergence, overflowing buffers and non-finite terms."""

import logging

import torch

from shappy_lab.errors import ShappyError
from shappy_lab.managers.statistics import Statistics, Tally
from shappy_lab.sim import Simulator

logger = logging.getLogger(__name__)

_OVERFLOW, _NON_FINITE = "Health/overflow/", "Health/non_finite/"
_TOLERATED_OVERFLOW = 0.01


class Health:
    """Counts faults on the device. `review` turns the counts into messages, once they have been read."""

    def __init__(self, sim: Simulator, statistics: Statistics) -> None:
        self._sim, self._statistics = sim, statistics
        self.diverged = sim.zeros(dtype=torch.bool)
        """Worlds that diverged in the last step. They end as failures, with no reward."""
        self._everyone = ~self.diverged
        self._divergences = statistics.counts(["Health/diverged"])
        self._overflows = statistics.means([_OVERFLOW + setting for setting in sim.overflow_settings])
        self._reported: set[str] = set()

    def non_finite_counter(self, labels: list[str]) -> Tally:
        return self._statistics.counts([_NON_FINITE + label for label in labels])

    def record_step(self) -> None:
        self.diverged.copy_(self._sim.diverged())
        self._divergences.add(self.diverged[:, None], self._everyone)
        self._overflows.add(self._sim.overflows(), ~self.diverged)

    def review(self, log: dict[str, float]) -> None:
        """Warn once of each fault in `log`, and raise if so many contacts were dropped that the physics is wrong."""
        for key, value in log.items():
            if key.startswith(_OVERFLOW) and value:
                message = f"contacts were dropped in {value:.2%} of steps: raise {key.removeprefix(_OVERFLOW)}"
                if value > _TOLERATED_OVERFLOW:
                    raise ShappyError(message)
            elif key.startswith(_NON_FINITE):
                message = f"{key.removeprefix(_NON_FINITE)} gave NaN or infinity {value:.0f} times; 0 was used instead"
            elif key == "Health/diverged":
                message = f"{value:.0f} worlds diverged and were reset; {key} keeps the count"
            else:
                continue
            if key not in self._reported:
                self._reported.add(key)
                logger.warning(message)
