"""Runs side by side on one course, grouped over their seeds, with a word on which differences are noise."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from scipy.stats import ttest_ind

from shappy_lab.config import differences
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Selection
from shappy_lab.evaluation.evaluate import backend_for_policy, course_for, evaluate
from shappy_lab.evaluation.plain_backend import PlainBackend
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.evaluation.table import Row
from shappy_lab.runs import find_checkpoint
from shappy_lab.runs.policy import TrainedPolicy

_SIGNIFICANCE = 0.05
_EQUAL_BUDGETS = 1.05
_INCIDENTAL = ("env.seed", "env.sim.device", "env.sim.num_threads", "agent.run_name", "agent.logger", "agent.max_iter")


@dataclass
class Entry:
    policy: TrainedPolicy
    steps: int
    seconds: float
    on_robot: bool
    rows: list[Row]
    config: dict[str, Any]
    """As its run saved it."""

    @property
    def score(self) -> float:
        """The share crossed, over all rows."""
        return statistics.mean(row["crossed"] / row["trials"] for row in self.rows)

    def same_recipe(self, other: "Entry") -> bool:
        ours, theirs = self.policy.setup, other.policy.setup
        found = [line for name in ("env", "agent") for line in differences(self.config[name], other.config[name], name)]
        siblings = ours.env.seed != theirs.env.seed and (ours.task, ours.agent_name) == (theirs.task, theirs.agent_name)
        return siblings and all(line.startswith(_INCIDENTAL) for line in found)


def judge(run: str, course: str, selection: Selection, protocol_name: str | None, trials: int) -> Entry:
    """A run's last checkpoint, so that no run gains by having more of them to choose from."""
    checkpoint = find_checkpoint(run, last=True)
    policy = TrainedPolicy(checkpoint.setup(), checkpoint)
    fitted = course_for(policy, course)
    backend = backend_for_policy(policy, PROTOCOLS[protocol_name or fitted.protocol])
    rows = [{"policy": str(policy.path)} | row for row in evaluate(backend, fitted, fitted.cases(selection), trials, 0)]
    infos = checkpoint.infos
    return Entry(
        policy,
        infos.get("steps", 0),
        infos.get("seconds", 0.0),
        isinstance(backend, PlainBackend),
        rows,
        checkpoint.setup_data,
    )


def _grouped(entries: list[Entry]) -> dict[str, list[Entry]]:
    """Runs that differ only in their seed go together, under their agent's name if that tells the groups apart."""
    groups: list[list[Entry]] = []
    for entry in entries:
        home = next((group for group in groups if all(map(entry.same_recipe, group))), None)
        home.append(entry) if home else groups.append([entry])
    paths = [group[0].policy.path for group in groups]
    for names in (
        [group[0].policy.setup.agent_name for group in groups],
        [path.parent.name for path in paths if path],
        [str(path) for path in paths],
    ):
        if len(set(names)) == len(groups):
            return dict(zip(names, groups, strict=True))
    raise ShappyError("a run is named twice")


def verdict(scores: list[float], best: list[float]) -> str:
    """By Welch's t-test on the seeds' scores. Seeds differ far more than trials do, so one seed can show nothing."""
    if min(len(scores), len(best)) < 2:
        return "unknown"
    if statistics.pvariance(scores) == statistics.pvariance(best) == 0:
        return "within noise" if scores[0] == best[0] else "worse"
    return "worse" if ttest_ind(scores, best, equal_var=False).pvalue < _SIGNIFICANCE else "within noise"


def _notes(entries: list[Entry], groups: list[dict[str, Any]]) -> list[str]:
    notes = [
        "Percent crossed on the {course} course, {protocol} protocol, {trials} trials a row and seed.".format(
            **entries[0].rows[0]
        )
    ]
    if any(group["against_best"] == "unknown" for group in groups):
        notes.append("With one seed, a difference between agents cannot be told from noise.")
    spreads = [
        max(values) / max(min(values), 1e-9) for values in zip(*((e.steps, e.seconds) for e in entries), strict=True)
    ]
    if min(spreads) > _EQUAL_BUDGETS:
        notes.append("These runs had neither the same steps nor the same time.")
    return notes


def summarise(entries: list[Entry]) -> dict[str, Any]:
    """The `groups`, best first, the `notes` to read with them, and every run's `results`."""
    labels = [
        [(row["label"], row["tread"], row["speed"], row["lateral_speed"], row["yaw_rate"]) for row in e.rows]
        for e in entries
    ]
    if any(own != labels[0] for own in labels):
        raise ShappyError("the course has other rows for some of these runs, whose robots or fields differ")
    ranked = sorted(_grouped(entries).items(), key=lambda item: -statistics.mean(entry.score for entry in item[1]))
    best, groups = [entry.score for entry in ranked[0][1]], list[dict[str, Any]]()
    for name, members in ranked:
        scores, seconds = [entry.score for entry in members], sum(entry.seconds for entry in members)
        by_row = zip(*(entry.rows for entry in members), strict=True)
        groups.append(
            {
                "name": name,
                "runs": [str(entry.policy.path) for entry in members],
                "steps": statistics.mean(entry.steps for entry in members),
                "seconds": seconds / len(members),
                "crossed": [statistics.mean(row["crossed"] / row["trials"] for row in rows) for rows in by_row],
                "scores": scores,
                "against_best": verdict(scores, best) if groups else "best",
                "runs_on_robot": all(entry.on_robot for entry in members),
            }
        )
    results = [row for entry in entries for row in entry.rows]
    return {"groups": groups, "rows": _row_names(entries[0].rows), "notes": _notes(entries, groups), "results": results}


def _row_names(rows: list[Row]) -> list[str]:
    varied = [key for key in ("tread", "speed") if len({row[key] for row in rows if row["tread"] or row["kind"]}) > 1]
    return [
        row["label"] + "".join(f", {key} {row[key]:g}" for key in varied if key != "tread" or not row["kind"])
        for row in rows
    ]


def cells(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The headings, and each group's texts."""

    def score(scores: list[float]) -> str:
        spread = f" ± {100 * statistics.stdev(scores) / math.sqrt(len(scores)):.0f}" if len(scores) > 1 else ""
        return f"{100 * statistics.mean(scores):.0f}{spread}"

    headings = [
        "agent",
        "seeds",
        "M steps",
        "seconds",
        *summary["rows"],
        "mean ± s.e.",
        "against best",
        "runs on robot",
    ]
    return headings, [
        [
            group["name"],
            str(len(group["scores"])),
            f"{group['steps'] / 1e6:.2f}",
            f"{group['seconds']:.0f}",
            *(f"{100 * share:.0f}" for share in group["crossed"]),
            score(group["scores"]),
            group["against_best"],
            "yes" if group["runs_on_robot"] else "no",
        ]
        for group in summary["groups"]
    ]
