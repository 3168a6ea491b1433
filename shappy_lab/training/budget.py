"""How long one sitting of a run goes on, and how far that takes its schedules."""

import math
from dataclasses import dataclass

UNLIMITED = 10**9


@dataclass(frozen=True)
class Budget:
    """It ends with whichever of the two is spent first."""

    iterations: int = UNLIMITED
    seconds: float = math.inf

    def share_spent(self, iterations: int, seconds: float) -> float:
        return min(1.0, max(iterations / self.iterations, seconds / self.seconds))

    def share_of_run(self, iterations: int, seconds: float) -> float:
        """What earlier sittings of this length make up of the whole run, once this budget is added to them."""
        return Budget(iterations + self.iterations, seconds + self.seconds).share_spent(iterations, seconds)
