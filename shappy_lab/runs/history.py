"""Course results during training, and which checkpoint they speak for."""

import math
from pathlib import Path
from typing import Any

from shappy_lab.files import read_json, write_json

Entry = dict[str, Any]
"""One evaluation: its `iteration`, `settings`, `results`, and the `best` iteration up to then."""


def _total(entry: Entry, key: str) -> int:
    return sum(row[key] for row in entry["results"])


def asks_to_move(row: dict[str, Any]) -> bool:
    return bool(row["speed"] or row["lateral_speed"] or row["yaw_rate"])


def _got_anywhere(entry: Entry) -> bool:
    """Whether a trial has done what was asked, where that was more than to stand."""
    return any(row["crossed"] for row in entry["results"] if asks_to_move(row))


def _score(entry: Entry) -> int:
    """Crossings less falls: to stop before a step is better than to fall on it."""
    return _total(entry, "crossed") - _total(entry, "fell")


def is_best(entry: Entry, earlier: list[Entry]) -> bool:
    """Whether `entry` is within one standard error of the best score so far. One that crossed nothing sets no score.

    Among equals the later one wins, because it has had more training on all that the course does not count.
    """
    variance = sum(row["crossed"] * (1 - row["crossed"] / row["trials"]) for row in entry["results"])
    scores = [_score(other) for other in earlier if _got_anywhere(other)]
    return _score(entry) + math.sqrt(max(variance, 1.0)) >= max(scores, default=-math.inf)


class History:
    def __init__(self, path: Path) -> None:
        self._path = path
        saved = read_json(path) if path.is_file() else {}
        self.entries: list[Entry] = saved.get("evaluations", [])
        self._best: int | None = saved.get("best")
        self._since: int = saved.get("since", -1)
        """Evaluations up to this iteration no longer count."""

    def _save(self) -> None:
        write_json(self._path, {"best": self._best, "since": self._since, "evaluations": self.entries})

    def comparable(self, settings: dict[str, Any]) -> list[Entry]:
        """The evaluations that still count, and were made with these settings."""
        return [entry for entry in self.entries if entry["settings"] == settings and entry["iteration"] > self._since]

    def add(self, entry: Entry) -> int:
        """Save an evaluation, and return the iteration that is now the best."""
        earlier = self.comparable(entry["settings"])
        self._best = entry["best"] = entry["iteration"] if is_best(entry, earlier) else earlier[-1]["best"]
        self.entries.append(entry)
        self._save()
        return entry["best"]

    def rewind(self, iteration: int, still_counts: bool) -> None:
        """A resumed run goes on from `iteration`. What was measured up to then may or may not speak for it."""
        if self.entries:
            self.entries = [entry for entry in self.entries if entry["iteration"] <= iteration]
            self._since = min(self._since, iteration) if still_counts else iteration
            counting = [entry for entry in self.entries if entry["iteration"] > self._since]
            self._best = counting[-1]["best"] if counting else None
            self._save()

    def choose(self, iterations: list[int]) -> tuple[int, str]:
        """The best of the checkpoints that exist, which are given newest first, and the reason."""
        last = iterations[0]
        best = next((entry for entry in self.entries if entry["iteration"] == self._best), None)
        if best is None or best["iteration"] not in iterations:
            return last, "the run's last; no course has judged it"
        crossed = _total(best, "crossed")
        reason = (
            f"the best on the {best['settings']['course']} course, with {crossed} of {_total(best, 'trials')} trials"
        )
        if last <= self.entries[-1]["iteration"]:
            return best["iteration"], reason
        if not _got_anywhere(best):
            return last, "the run's last; no course has judged it, and those that were judged crossed nothing"
        return best["iteration"], f"{reason}; the later model_{last}.pt has not been judged"
