"""Runs side by side on one course, grouped over their seeds, with a word on which differences are noise."""

import statistics
from dataclasses import dataclass
from typing import Any

from scipy.stats import fisher_exact, ttest_ind

from shappy_lab.errors import ShappyError, unknown_name
from shappy_lab.evaluation import table
from shappy_lab.evaluation.course import Selection
from shappy_lab.evaluation.evaluate import backend_for_policy, course_for, evaluate
from shappy_lab.evaluation.grouping import named_groups
from shappy_lab.evaluation.judge import OUTCOMES
from shappy_lab.evaluation.measures import MEASURES
from shappy_lab.evaluation.plain_backend import PlainBackend
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.evaluation.rows import Row
from shappy_lab.runs import find_checkpoint
from shappy_lab.runs.history import asks_to_move
from shappy_lab.runs.policy import TrainedPolicy

_SIGNIFICANCE = 0.05
_EQUAL_BUDGETS = 1.05


@dataclass
class Entry:
    name: str
    """As it was given."""
    policy: TrainedPolicy
    steps: int
    seconds: float
    on_robot: bool
    rows: list[Row]
    config: dict[str, Any]
    """As its run saved it."""


@dataclass(frozen=True)
class Score:
    """What runs are ranked by: the share of an outcome, or a measure."""

    key: str
    heading: str
    factor: float
    digits: int
    higher_is_better: bool

    @staticmethod
    def named(key: str) -> "Score":
        if key in OUTCOMES:
            return Score(key, f"{key.replace('_', ' ')}, %", 100.0, 0, key == "crossed")
        known = {name: measure for name, measure in MEASURES.items() if measure.heading}
        if key not in known:
            raise ShappyError(unknown_name("measure", key, [*OUTCOMES, *known]))
        measure = known[key]
        return Score(key, measure.heading.replace("\n", ", "), measure.factor, measure.digits, measure.higher_is_better)

    def of(self, entries: list[Entry]) -> list[float | None]:
        """Each one's mean over the rows. For a measure, over those that all runs with any figure have in common."""
        if self.key in OUTCOMES:
            return [statistics.mean(row[self.key] / row["trials"] for row in entry.rows) for entry in entries]
        values = [[row[self.key] for row in entry.rows] for entry in entries]
        measured = [own for own in values if any(value is not None for value in own)]
        shared = [row for row, column in enumerate(zip(*measured, strict=True)) if None not in column]
        return [statistics.mean(own[row] for row in shared) if shared and own in measured else None for own in values]


def judge(run: str, course: str, selection: Selection, protocol_name: str | None, trials: int) -> Entry:
    """A run's last checkpoint, so that no run gains by having more of them to choose from."""
    checkpoint = find_checkpoint(run, last=True)
    policy = TrainedPolicy(checkpoint.setup(), checkpoint)
    fitted = course_for(policy, course)
    backend = backend_for_policy(policy, PROTOCOLS[protocol_name or fitted.protocol])
    rows = [{"policy": str(policy.path)} | row for row in evaluate(backend, fitted, fitted.cases(selection), trials, 0)]
    steps, seconds = checkpoint.infos.get("steps", 0), checkpoint.infos.get("seconds", 0.0)
    return Entry(run, policy, steps, seconds, isinstance(backend, PlainBackend), rows, checkpoint.setup_data)


def verdict(scores: list[float], best: list[float]) -> str:
    """By Welch's t-test on the seeds' scores. Seeds differ far more than trials do, so one seed can show nothing."""
    if statistics.mean(scores) == statistics.mean(best):
        return "tied"
    if min(len(scores), len(best)) < 2:
        return "unknown"
    if statistics.pvariance(scores) == statistics.pvariance(best) == 0:
        return "worse"
    return "worse" if ttest_ind(scores, best, equal_var=False).pvalue < _SIGNIFICANCE else "within noise"


def _trials_differ(first: list[Entry], second: list[Entry], outcome: str) -> bool:
    counts = []
    for group in (first, second):
        rows = [row for entry in group for row in entry.rows]
        hits = sum(row[outcome] for row in rows)
        counts.append([hits, sum(row["trials"] for row in rows) - hits])
    return bool(fisher_exact(counts).pvalue < _SIGNIFICANCE)


def _verdicts(groups: list[list[Entry]], scores: list[list[Any]], score: Score) -> list[str]:
    """Of groups that are ranked already."""
    if None in scores[0]:
        return ["no figure"] * len(groups)
    found = []
    for group, own in zip(groups[1:], scores[1:], strict=True):
        word = "no figure" if None in own else verdict(own, scores[0])
        if score.key in OUTCOMES and word in ("unknown", "worse"):
            # However alike the seeds are, a lucky trial or two is no difference.
            word = "worse" if _trials_differ(groups[0], group, score.key) else word.replace("worse", "within noise")
        found.append(word)
    if not found:
        return ["alone"]
    moves = any(row["crossed"] for entry in groups[0] for row in entry.rows if asks_to_move(row))
    if score.key == "crossed" and not moves:
        return ["tied"] * len(groups)
    return ["tied" if "tied" in found else "best" if set(found) <= {"worse", "no figure"} else "ahead", *found]


def _notes(entries: list[Entry], groups: list[list[Entry]], score: Score) -> list[str]:
    first = entries[0].rows[0]
    notes = [f"The {first['course']} course, {first['protocol']} protocol, {first['trials']} trials a case and seed."]
    if score.key not in OUTCOMES and not MEASURES[score.key].over_all_trials:
        notes.append(f"{score.key} is the mean over the cases that all of these runs got across at least once.")
    if len(groups) > 1 and any(len(group) < 2 for group in groups):
        notes.append("With one seed, a difference holds for these runs, and may not for their methods.")
    budgets = ([entry.steps for entry in entries], [entry.seconds for entry in entries])
    if all(max(values) > _EQUAL_BUDGETS * min(values) for values in budgets):
        notes.append("These runs had neither the same steps nor the same time.")
    return notes


def summarise(entries: list[Entry], rank_by: str = "crossed") -> dict[str, Any]:
    """The `groups`, best first, the `notes` to read with them, and every run's `results`."""
    if any(table.names(entry.rows) != table.names(entries[0].rows) for entry in entries):
        raise ShappyError("the course has other rows for some of these runs, whose robots or fields differ")
    score = Score.named(rank_by)
    values = score.of(entries)
    members = named_groups([(entry.name, entry.policy, entry.config) for entry in entries])
    scores: dict[str, list[Any]] = {name: [values[index] for index in own] for name, own in members.items()}
    sign = -1 if score.higher_is_better else 1
    ranked = sorted(
        scores, key=lambda name: (1, 0) if None in scores[name] else (0, sign * statistics.mean(scores[name]))
    )
    groups = [[entries[index] for index in members[name]] for name in ranked]
    verdicts = _verdicts(groups, [scores[name] for name in ranked], score)
    described = [
        {
            "name": name,
            "runs": [str(entry.policy.path) for entry in group],
            "steps": statistics.mean(entry.steps for entry in group),
            "seconds": statistics.mean(entry.seconds for entry in group),
            "crossed": [
                statistics.mean(row["crossed"] / row["trials"] for row in rows)
                for rows in zip(*(entry.rows for entry in group), strict=True)
            ],
            "scores": scores[name],
            "against_best": word,
            "runs_on_robot": all(entry.on_robot for entry in group),
        }
        for name, group, word in zip(ranked, groups, verdicts, strict=True)
    ]
    return {
        "groups": described,
        "score": vars(score),
        "rows": table.names(entries[0].rows),
        "notes": _notes(entries, groups, score),
        "results": [row for entry in entries for row in entry.rows],
    }
