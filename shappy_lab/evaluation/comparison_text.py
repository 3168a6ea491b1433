"""A comparison's summary as sentences and tables."""

import math
import statistics
from typing import Any

Summary = dict[str, Any]
Table = tuple[list[str], list[list[str]]]


def _score(summary: Summary, group: dict[str, Any]) -> str:
    if None in group["scores"]:
        return "-"
    digits = summary["score"]["digits"]
    values = [summary["score"]["factor"] * value for value in group["scores"]]
    spread = f" ± {statistics.stdev(values) / math.sqrt(len(values)):.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.{digits}f}{spread}"


def sentences(summary: Summary) -> list[str]:
    """Which group won, and whether that is real."""
    first, *others = summary["groups"]
    measure = summary["score"]["heading"]
    lead = f"{_score(summary, first)} ({measure})"
    close = [group for group in others if group["against_best"] not in ("worse", "no figure")]
    match first["against_best"]:
        case "alone":
            return [f"There is only one group, {first['name']}, with {lead}."]
        case "no figure":
            return [f"There is no winner: no case gave all of them a figure for {measure}."]
        case "tied":
            tied = " and ".join(group["name"] for group in (first, *others) if group["against_best"] == "tied")
            return [f"There is no winner: {tied} are tied, with {lead}."]
        case "ahead":
            rival = f"{close[0]['name']} has {_score(summary, close[0])}"
            return [
                f"There is no clear winner. {first['name']} is ahead with {lead}, but {rival}, and that may be chance."
            ]
    lines = [f"{first['name']} wins, with {lead} against {_score(summary, others[0])} for {others[0]['name']}."]
    if min(len(group["scores"]) for group in summary["groups"]) < 2:
        return [*lines, "That is beyond chance for these runs. It takes more than one seed to say so of the methods."]
    return [*lines, "That is more than the seeds differ, so it is real."]


def ranking(summary: Summary) -> Table:
    return ["group", "seeds", summary["score"]["heading"], "verdict"], [
        [group["name"], str(len(group["scores"])), _score(summary, group), group["against_best"]]
        for group in summary["groups"]
    ]


def budgets(summary: Summary) -> Table:
    return ["group", "M steps", "seconds", "runs on robot"], [
        [
            group["name"],
            f"{group['steps'] / 1e6:.2f}" if group["steps"] else "-",
            f"{group['seconds']:.0f}" if group["seconds"] else "-",
            "yes" if group["runs_on_robot"] else "no",
        ]
        for group in summary["groups"]
    ]


def by_case(summary: Summary) -> Table:
    """A line for each case, and a column for each group."""
    groups = summary["groups"]
    return ["case", *(group["name"] for group in groups)], [
        [name, *(f"{100 * group['crossed'][row]:.0f}" for group in groups)] for row, name in enumerate(summary["rows"])
    ]
