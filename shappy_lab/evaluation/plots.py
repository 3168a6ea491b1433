"""The report's figures. Each is drawn at a phone's width, so that its text stays legible there."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shappy_lab.evaluation.rows import Row
from shappy_lab.evaluation.table import FAILURES, HOTTEST, has_kinds, has_stairs, names, series
from shappy_lab.evaluation.verdicts import passes

Axis = tuple[str, Callable[[Row], Any]]
Captioned = tuple[str | None, str, Figure]
"""A figure after its series, or `None` if it compares them all, and its caption."""

_RISE: Axis = ("rise (cm)", lambda row: round(100 * row["rise"], 3))
_TREAD: Axis = ("tread (mm)", lambda row: round(1000 * row["tread"], 3))
_LEVEL: Axis = ("level", lambda row: row["level"])
_KIND: Axis = ("", lambda row: row["kind"])
_WIDTH = 4.2
_INK, _GROUND, _WARNING = "#1d4f91", "#c9d1dc", "firebrick"


def _axes(height: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _tail(text: str, width: int) -> str:
    return text if len(text) <= width else "…" + text[1 - width :]


def crossings(runs: dict[str, list[Row]]) -> Figure:
    lines: dict[str, list[Row]] = {}
    for label, rows in runs.items():
        for row in sorted(rows, key=lambda row: row["rise"]):
            setting = f"{1000 * row['tread']:g} mm, {row['speed']:g} m/s"
            lines.setdefault(f"{_tail(label, 44)}\n{setting}" if len(runs) > 1 else setting, []).append(row)
    figure, axes = _axes(2.6 + 0.2 * sum(1 + name.count("\n") for name in lines))
    handles = []
    for line in lines.values():
        shares = np.array([100 * row["crossed"] / row["trials"] for row in line])
        spread = np.abs(100 * np.transpose([row["crossed_interval"] for row in line]) - shares)
        handles.append(
            axes.errorbar([100 * row["rise"] for row in line], shares, spread, marker="o", capsize=3).lines[0]
        )
    axes.set(xlabel="rise (cm)", ylabel="crossed (%)", ylim=(-3, 103))
    figure.legend(handles, [f" {name}" for name in lines], loc="outside lower left", frameon=False)
    return figure


def crossing_map(rows: list[Row], across: Axis, up: Axis) -> Figure:
    xs, ys = (sorted({value(row) for row in rows}) for _, value in (across, up))
    totals = np.zeros((2, len(ys), len(xs)))
    for row in rows:
        totals[:, ys.index(up[1](row)), xs.index(across[1](row))] += row["crossed"], row["trials"]
    shares = np.ma.masked_where(totals[1] == 0, 100 * totals[0] / np.maximum(totals[1], 1))
    figure, axes = _axes(0.8 + 0.35 * len(ys))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, origin="lower", aspect="auto")
    for (y, x), share in np.ma.ndenumerate(shares):
        axes.text(x, y, f"{share:.0f}", ha="center", va="center", color="white" if share > 55 else "black")
    axes.set_xticks(range(len(xs)), [f"{x:g}" for x in xs])
    axes.set_yticks(range(len(ys)), [y if isinstance(y, str) else f"{y:g}" for y in ys])
    axes.set(xlabel=across[0], ylabel=up[0])
    return figure


def trial(example: Row) -> Figure:
    """From the side, over its gait."""
    figure = Figure((_WIDTH, 3.4), layout="constrained")
    side, gait = figure.subplots(2, 1, height_ratios=[3, 2])
    along, height, pitch = np.transpose(example["torso"])
    half = example["torso_length"] / 2 * np.array([[-1], [1]])
    places, ground = example["ground"]
    side.fill_between(places, ground, min(ground) - example["torso_length"] / 3, color=_GROUND, linewidth=0)
    xs, zs = along + half * np.sqrt(1 - pitch.clip(-1, 1) ** 2), height + half * pitch
    side.plot(xs[:, :-1], zs[:, :-1], color=_INK, alpha=0.35, linewidth=1.5)
    side.plot(xs[:, -1], zs[:, -1], color=_INK if example["outcome"] == "crossed" else _WARNING, linewidth=3)
    side.set(xlabel="along the lane (m)", ylabel="height (m)")
    side.set_aspect("equal", adjustable="datalim")
    side.spines[["top", "right"]].set_visible(False)

    down = np.array([[flag == "1" for flag in flags] for flags in example["contacts"].values()])
    extent = (0, down.shape[1] * example["period"], len(down) - 0.5, -0.5)
    gait.imshow(down, cmap="Blues", vmin=0, vmax=1.2, aspect="auto", interpolation="nearest", extent=extent)
    gait.set_yticks(range(len(down)), [_tail(name, 14) for name in example["contacts"]])
    gait.set_xlabel("time from the command (s)")
    return figure


def torques(row: Row) -> Figure:
    values, rating = row["joint_rms_torque"], row["rated_torque"]
    figure, axes = _axes(1.0 + 0.2 * len(values))
    colours = [_WARNING if rating and value > rating else _INK for value in values.values()]
    axes.barh(range(len(values)), list(values.values()), color=colours, tick_label=[_tail(name, 22) for name in values])
    if rating:
        axes.axvline(rating, color="black", linestyle="--", label="continuous rating")
        figure.legend(loc="outside upper right", frameon=False)
    axes.invert_yaxis()
    axes.set_xlabel("RMS torque (N·m)")
    return figure


def _examples(rows: list[Row]) -> Iterator[tuple[str, Figure]]:
    """The hardest case that was mostly crossed, the first that was failed, and the hottest."""
    cases = list(zip(names(rows), rows, strict=True))
    name, row = max(cases, key=lambda pair: (min(pair[1]["crossed"] / pair[1]["trials"], 0.5), pair[1]["rise"]))
    if row["crossed"]:
        yield f"A good trial: {name}", trial(row["gait"])
    if failed := [(name, row) for name, row in cases if row["failure"]]:
        name, row = min(failed, key=lambda pair: (passes(pair[1]), not pair[1]["fell"], pair[1]["rise"]))
        yield f"A failed trial: {name}, {FAILURES[row['failure']['outcome']]}", trial(row["failure"])
    name, row = max(cases, key=lambda pair: pair[1][HOTTEST] or 0.0)
    if row["joint_rms_torque"]:
        yield f"Torque per joint in the hottest case: {name}", torques(row)


def figures(rows: list[Row]) -> Iterator[Captioned]:
    runs = series(rows)
    if has_stairs(rows):
        yield None, "Crossings against rise, with 95% intervals", crossings(runs)
    for label, own in runs.items():
        if has_stairs(own) and len({row["tread"] for row in own}) > 1:
            yield label, "Crossings (%) by rise and tread, over all speeds", crossing_map(own, _RISE, _TREAD)
        if has_kinds(own):
            yield label, "Crossings (%) by terrain kind and level", crossing_map(own, _LEVEL, _KIND)
        for caption, figure in _examples(own):
            yield label, caption, figure


def seed_scores(summary: Row) -> Iterator[Captioned]:
    """For a comparison: each group's mean as a bar, and each of its seeds as a dot."""
    groups = [group for group in summary["groups"][::-1] if None not in group["scores"]]
    labels = [textwrap.fill(_tail(group["name"], 60), 22) for group in groups]
    figure, axes = _axes(0.9 + sum(0.2 * (1.6 + label.count("\n")) for label in labels))
    factor = summary["score"]["factor"]
    means = [factor * np.mean(group["scores"]) for group in groups]
    axes.barh(range(len(groups)), means, color="#b9cbe3", tick_label=labels)
    for place, group in enumerate(groups):
        axes.plot(factor * np.array(group["scores"]), [place] * len(group["scores"]), "o", color=_INK, clip_on=False)
    axes.set(xlabel=summary["score"]["heading"], xlim=(0, 100 if summary["score"]["heading"].endswith(" %") else None))
    yield None, "Each group's mean, and its seeds", figure
