"""Results as tables, for the console and the report."""

import functools
from collections.abc import Callable

from shappy_lab.evaluation.judge import OUTCOMES
from shappy_lab.evaluation.measures import MEASURES, Measure
from shappy_lab.evaluation.rows import Row

Columns = dict[str, Callable[[Row], str]]
HOTTEST = "hottest_joint_rms_torque"
FAILURES = {
    "fell": "fell",
    "stalled_before": "stalled before",
    "stalled_on": "stalled on it",
    "left_lane": "left the lane",
    "disobeyed": "disobeyed",
}

_SPEED: Columns = {"speed\nm/s": lambda row: f"{row['speed']:g}"}
_STAIRS: Columns = {
    "rise\ncm": lambda row: f"{100 * row['rise']:g}",
    "tread\nmm": lambda row: f"{1000 * row['tread']:g}",
    **_SPEED,
}
_KIND: Columns = {
    "kind": lambda row: row["kind"],
    "level": lambda row: str(row["level"]),
    "rise\ncm": lambda row: f"{100 * row['rise']:.1f}" if row["rise"] else "-",
    **_SPEED,
}
_MANOEUVRE: Columns = {"operator": lambda row: row["manoeuvre"], **_STAIRS}
_GROUND: Columns = {"ground": lambda row: row["ground"], **_SPEED}
_COMMAND: Columns = {
    "forward\nm/s": lambda row: f"{row['speed']:g}",
    "left\nm/s": lambda row: f"{row['lateral_speed']:g}",
    "yaw\nrad/s": lambda row: f"{row['yaw_rate']:g}",
}
_CROSSED: Columns = {
    "crossed": lambda row: f"{row['crossed']}/{row['trials']}",
    "95%\ninterval": lambda row: "{:.1%}-{:.1%}".format(*row["crossed_interval"]),
}


def series(rows: list[Row]) -> dict[str, list[Row]]:
    """The rows of each policy and seed, by a label."""
    several_seeds = len({row["seed"] for row in rows}) > 1
    found: dict[str, list[Row]] = {}
    for row in rows:
        found.setdefault(row["policy"] + f", seed {row['seed']}" * several_seeds, []).append(row)
    return found


def has_kinds(rows: list[Row]) -> bool:
    return any(row["kind"] for row in rows)


def has_manoeuvres(rows: list[Row]) -> bool:
    return any(row["manoeuvre"] for row in rows)


def has_stairs(rows: list[Row]) -> bool:
    return not (has_kinds(rows) or has_manoeuvres(rows)) and any(row["tread"] for row in rows)


def is_over_rating(row: Row) -> bool:
    return bool(row.get("rated_torque")) and round(row[HOTTEST] or 0.0, 2) > row["rated_torque"]


def main_failure(row: Row) -> str | None:
    """The outcome of most of the trials that were not crossed."""
    return max(FAILURES, key=lambda outcome: row[outcome]) if row["crossed"] < row["trials"] else None


def names(rows: list[Row]) -> list[str]:
    """A few words for each row that tell it from the others."""
    stairs = [row for row in rows if row["tread"] and not row["kind"]]
    several_treads = len({row["tread"] for row in stairs}) > 1
    labels = [row["label"] + f" on {1000 * row['tread']:g} mm" * (several_treads and row in stairs) for row in rows]
    return [
        label + f" at {row['speed']:g} m/s" * (labels.count(label) > 1) for label, row in zip(labels, rows, strict=True)
    ]


def measure_text(measure: type[Measure], row: Row) -> str:
    value = row.get(measure.name)
    mark = " !" * (measure.name == HOTTEST and is_over_rating(row))
    return "-" if value is None else f"{measure.factor * value:.{measure.digits}f}{mark}"


def shown_measures(rows: list[Row]) -> list[type[Measure]]:
    return [measure for measure in MEASURES.values() if any(map(measure.is_shown, rows))]


def _case_columns(rows: list[Row]) -> Columns:
    if any(row.get("ground") for row in rows):
        return _GROUND
    return (
        _MANOEUVRE if has_manoeuvres(rows) else _KIND if has_kinds(rows) else _STAIRS if has_stairs(rows) else _COMMAND
    )


def _count(outcome: str, row: Row) -> str:
    return str(row[outcome])


def cells(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    """The headings, and each row's texts."""
    failures = [name for name in OUTCOMES[1:] if name != "disobeyed" or any(row[name] for row in rows)]
    columns = _case_columns(rows) | _CROSSED
    columns |= {name.replace("_", "\n"): functools.partial(_count, name) for name in failures}
    columns |= {measure.heading: functools.partial(measure_text, measure) for measure in shown_measures(rows)}
    return list(columns), [[text(row) for text in columns.values()] for row in rows]


def brief_cells(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    """Few enough columns for a phone."""

    def failure(row: Row) -> str:
        outcome = main_failure(row)
        return f"{row[outcome]} {FAILURES[outcome]}" if outcome else "-"

    return ["case", "crossed", "main failure", "hottest motor, N·m"], [
        [name, _CROSSED["crossed"](row), failure(row), measure_text(MEASURES[HOTTEST], row)]
        for name, row in zip(names(rows), rows, strict=True)
    ]
