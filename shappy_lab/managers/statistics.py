"""Statistics that gather on the device and are read in one transfer."""

import torch
from torch import Tensor


class Tally:
    """Sums of some named values, and how many rows went into them."""

    def __init__(self, keys: list[str], device: torch.device, average: bool) -> None:
        self.keys, self.average = keys, average
        self.totals = torch.zeros(len(keys) + 1, device=device)

    def add(self, values: Tensor, mask: Tensor) -> None:
        """Add the rows of `values` (num_envs, keys) that `mask` selects."""
        rows = torch.nn.functional.pad(values.float(), (0, 1), value=1.0)
        self.totals += torch.where(mask[:, None], rows, 0.0).sum(dim=0)


class Statistics:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._tallies: list[Tally] = []
        self._gauges: dict[str, Tensor] = {}

    def means(self, keys: list[str]) -> Tally:
        """Values reported as their mean over the rows added, and not at all if there were none."""
        self._tallies.append(Tally(keys, self._device, average=True))
        return self._tallies[-1]

    def counts(self, keys: list[str]) -> Tally:
        """Values reported as their sum, if it is not zero."""
        self._tallies.append(Tally(keys, self._device, average=False))
        return self._tallies[-1]

    def set(self, key: str, value: Tensor | float) -> None:
        """Set a value that is reported as it last stood."""
        if key not in self._gauges:
            self._gauges[key] = torch.zeros(1, device=self._device)
        if isinstance(value, Tensor):
            self._gauges[key].copy_(value.float().mean())
        else:
            self._gauges[key].fill_(value)

    def pop(self) -> dict[str, float]:
        """Read everything, and start the sums afresh. This waits for the device."""
        values = iter(torch.cat([*(tally.totals for tally in self._tallies), *self._gauges.values()]).tolist())
        result = {}
        for tally in self._tallies:
            *sums, rows = (next(values) for _ in range(len(tally.keys) + 1))
            for key, total in zip(tally.keys, sums, strict=True):
                if rows if tally.average else total:
                    result[key] = total / rows if tally.average else total
            tally.totals.zero_()
        return result | dict(zip(self._gauges, values, strict=True))
