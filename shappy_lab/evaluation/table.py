"""Results as a table, for the console and the report."""

from collections.abc import Callable
from typing import Any

Row = dict[str, Any]


def _measure(key: str, digits: int, factor: float = 1.0) -> Callable[[Row], str]:
    return lambda row: "-" if row[key] is None else f"{factor * row[key]:.{digits}f}"


_GROUND = {
    "rise\ncm": lambda row: f"{100 * row['rise']:g}",
    "tread\nmm": lambda row: f"{1000 * row['tread']:g}",
    "speed\nm/s": lambda row: f"{row['speed']:g}",
}
_KIND = {
    "kind": lambda row: row["kind"],
    "level": _measure("level", 0),
    "rise\ncm": lambda row: f"{100 * row['rise']:.1f}" if row["rise"] else "-",
    "speed\nm/s": _GROUND["speed\nm/s"],
}
_MANOEUVRE = {
    "operator": lambda row: row["manoeuvre"],
    **_GROUND,
    "stops in\ncm": _measure("stopping_distance", 1, 100),
    "joints\nrad/s": _measure("mean_joint_speed", 2),
}
_COMMAND = {
    "forward\nm/s": lambda row: f"{row['speed']:g}",
    "left\nm/s": lambda row: f"{row['lateral_speed']:g}",
    "yaw\nrad/s": lambda row: f"{row['yaw_rate']:g}",
    "velocity\nerror m/s": _measure("velocity_error", 2),
    "yaw error\nrad/s": _measure("yaw_rate_error", 2),
}
_OUTCOMES = {
    "crossed": lambda row: f"{row['crossed']}/{row['trials']}",
    "95%\ninterval": lambda row: "{:.1%}-{:.1%}".format(*row["crossed_interval"]),
    "fell": _measure("fell", 0),
    "stalled\nbefore": _measure("stalled_before", 0),
    "stalled\non": _measure("stalled_on", 0),
    "left\nlane": _measure("left_lane", 0),
    "dis-\nobeyed": _measure("disobeyed", 0),
    "hottest\nRMS N·m": _measure("hottest_joint_rms_torque", 2),
    "at limit\n% time": _measure("time_at_torque_limit", 1, 100),
    "peak down\nm/s": _measure("peak_downward_speed", 2),
    "peak foot\nN": _measure("peak_foot_force", 0),
    "peak torso\nN": _measure("peak_torso_force", 0),
    "peak tilt\nrad": _measure("peak_tilt", 2),
    "swing\nmm": _measure("front_swing_height", 0, 1000),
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
    return not (has_kinds(rows) or has_manoeuvres(rows)) and any(row["tread"] or row["rise"] for row in rows)


def cells(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    """The headings, and each row's texts."""
    if has_manoeuvres(rows):
        columns = _MANOEUVRE | _OUTCOMES
    else:
        columns = (_KIND if has_kinds(rows) else _GROUND if has_stairs(rows) else _COMMAND) | _OUTCOMES
        del columns["dis-\nobeyed"]
    return list(columns), [[text(row) for text in columns.values()] for row in rows]
