"""One policy's results in sentences: what it manages, how it fails beyond that, and whether the motors hold."""

import itertools

from shappy_lab.evaluation.rows import Row
from shappy_lab.evaluation.table import HOTTEST, has_kinds, has_stairs, is_over_rating, main_failure, names

PASSING_SHARE = 0.9
_MOST_NAMED = 4
_FAILS_BY = {
    "fell": "falls",
    "stalled_before": "stalls before the first step",
    "stalled_on": "stalls on the way",
    "left_lane": "leaves the lane",
    "disobeyed": "does not do what the stick asks",
}


def passes(row: Row) -> bool:
    return row["crossed"] >= PASSING_SHARE * row["trials"]


def highest_passed(ladder: list[Row]) -> tuple[Row | None, Row | None]:
    """Of rows from the easiest up: the last before any fails, and that first failing one."""
    passed = list(itertools.takewhile(passes, ladder))
    return passed[-1] if passed else None, ladder[len(passed)] if len(passed) < len(ladder) else None


def _how_it_fails(row: Row) -> str:
    outcome = main_failure(row)
    assert outcome is not None
    return f"it crosses {row['crossed']} of {row['trials']}, and {_FAILS_BY[outcome]} in {row[outcome]}"


def _climbing(ladder: list[Row]) -> str:
    best, failed = highest_passed(sorted(ladder, key=lambda row: row["rise"]))
    where = f"On {1000 * ladder[0]['tread']:g} mm treads at {ladder[0]['speed']:g} m/s"
    if best is None:
        assert failed is not None
        return f"{where} it does not climb {failed['label']}, the lowest rise tried: {_how_it_fails(failed)}."
    climbs = f"{where} it climbs {best['label']}, in {best['crossed']} of {best['trials']} trials"
    if failed is None:
        return f"{climbs}. No higher rise was tried."
    return f"{climbs}. At {failed['label']} {_how_it_fails(failed)}."


def _levels(ladder: list[Row]) -> str:
    best, failed = highest_passed(sorted(ladder, key=lambda row: row["level"]))
    passed = f"passes level {best['level']}" if best else "passes no level"
    beyond = f" At level {failed['level']} {_how_it_fails(failed)}." if failed else ""
    return f"On {ladder[0]['kind']} at {ladder[0]['speed']:g} m/s it {passed}.{beyond}"


def _cases(rows: list[Row]) -> list[str]:
    failed = [(name, row) for name, row in zip(names(rows), rows, strict=True) if not passes(row)]
    if len(rows) == 1:
        counts = f"it crosses {rows[0]['crossed']} of {rows[0]['trials']}"
        return [f"On {rows[0]['label']} {_how_it_fails(rows[0]) if main_failure(rows[0]) else counts}."]
    failed.sort(key=lambda pair: (-pair[1]["fell"], pair[1]["crossed"]))
    lines = [f"It passes {len(rows) - len(failed)} of the {len(rows)} cases."]
    lines += [f"At {name} {_how_it_fails(row)}." for name, row in failed[:_MOST_NAMED]]
    return lines + [f"{len(failed) - _MOST_NAMED} more cases fail."] * (len(failed) > _MOST_NAMED)


def motor_verdict(rows: list[Row]) -> str:
    measured = [(name, row) for name, row in zip(names(rows), rows, strict=True) if row[HOTTEST] is not None]
    if not measured:
        return "No trial got across, so nothing is known of the motors' load."
    name, row = max(measured, key=lambda pair: pair[1][HOTTEST])
    hottest = f"the hottest gives {row[HOTTEST]:.2f} N·m RMS, at {name}"
    if not row["rated_torque"]:
        return f"The motors have no rated_effort to compare with; {hottest}."
    if not is_over_rating(row):
        return f"The motors stay within their rating of {row['rated_torque']:g} N·m: {hottest}."
    over = sum(is_over_rating(row) for _, row in measured)
    return (
        f"The motors are over their rating of {row['rated_torque']:g} N·m in {over} of {len(rows)} cases, and would "
        f"overheat if that lasted: {hottest}."
    )


def sentences(rows: list[Row]) -> list[str]:
    """For the rows of one policy and seed."""
    if not (has_stairs(rows) or has_kinds(rows)):
        return [*_cases(rows), motor_verdict(rows)]
    ladders: dict[tuple[object, float], list[Row]] = {}
    for row in rows:
        ladders.setdefault((row["kind"] or row["tread"], row["speed"]), []).append(row)
    return [*map(_levels if has_kinds(rows) else _climbing, ladders.values()), motor_verdict(rows)]
