"""The report's figures."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shappy_lab.evaluation.table import Row, has_kinds, has_manoeuvres, has_stairs, series

Axis = tuple[str, Callable[[Row], Any]]
_RISE: Axis = ("rise (cm)", lambda row: 100 * row["rise"])
_TREAD: Axis = ("tread (mm)", lambda row: 1000 * row["tread"])
_LEVEL: Axis = ("level", lambda row: row["level"])
_KIND: Axis = ("", lambda row: row["kind"])
_MANOEUVRE: Axis = ("", lambda row: row["manoeuvre"])


def _axes(width: float = 7.0, height: float = 3.6) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _case(row: Row) -> str:
    return f"{100 * row['rise']:g} cm on {1000 * row['tread']:g} mm treads at {row['speed']:g} m/s"


def _showcase(rows: list[Row]) -> Row:
    """The hardest case that was mostly crossed, or else the most often crossed."""
    return max(rows, key=lambda row: (min(row["crossed"] / row["trials"], 0.5), row["rise"], row["speed"]))


def crossings(runs: dict[str, list[Row]]) -> Figure:
    figure, axes = _axes(9.0, 4.2)
    handles = {}
    for label, rows in runs.items():
        settings = sorted({(row["tread"], row["speed"]) for row in rows})
        for tread, speed in settings:
            line = sorted((r for r in rows if (r["tread"], r["speed"]) == (tread, speed)), key=lambda r: r["rise"])
            rises, shares = [100 * r["rise"] for r in line], np.array([100 * r["crossed"] / r["trials"] for r in line])
            spread = np.abs(100 * np.transpose([row["crossed_interval"] for row in line]) - shares)
            name = label + f", {1000 * tread:g} mm, {speed:g} m/s" * (len(settings) > 1)
            handles[f" {name}"] = axes.errorbar(rises, shares, spread, marker="o", capsize=3).lines[0]
    axes.set(xlabel="rise (cm)", ylabel="crossed (%)", ylim=(-3, 103))
    figure.legend(handles.values(), handles, loc="outside lower center", frameon=False, fontsize="small")
    return figure


def crossing_map(rows: list[Row], across: Axis, up: Axis) -> Figure:
    xs, ys = (sorted({value(row) for row in rows}) for _, value in (across, up))
    totals = np.zeros((2, len(ys), len(xs)))
    for row in rows:
        totals[:, ys.index(up[1](row)), xs.index(across[1](row))] += row["crossed"], row["trials"]
    shares = np.ma.masked_where(totals[1] == 0, 100 * totals[0] / np.maximum(totals[1], 1))
    figure, axes = _axes(7.0, 1.0 + 0.45 * len(ys))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, origin="lower", aspect="auto")
    for (y, x), share in np.ma.ndenumerate(shares):
        axes.text(x, y, f"{share:.0f}", ha="center", va="center", color="white" if share > 55 else "black")
    axes.set_xticks(range(len(xs)), [f"{x:g}" for x in xs])
    axes.set_yticks(range(len(ys)), [y if isinstance(y, str) else f"{y:g}" for y in ys])
    axes.set(xlabel=across[0], ylabel=up[0])
    return figure


def gait(row: Row) -> Figure:
    figure, axes = _axes(7.0, 2.0)
    contacts, period = row["gait"]["contacts"], row["gait"]["period"]
    down = np.array([[flag == "1" for flag in flags] for flags in contacts.values()])
    extent = (0, down.shape[1] * period, len(down) - 0.5, -0.5)
    axes.imshow(down, cmap="Blues", vmin=0, vmax=1.2, aspect="auto", interpolation="nearest", extent=extent)
    axes.set_yticks(range(len(down)), list(contacts))
    axes.set_xlabel("time from the command (s)")
    return figure


def torques(row: Row) -> Figure:
    figure, axes = _axes(7.0, 3.2)
    axes.barh(list(row["joint_rms_torque"]), list(row["joint_rms_torque"].values()))
    if row["rated_torque"]:
        axes.axvline(row["rated_torque"], color="firebrick", linestyle="--", label="continuous rating")
        figure.legend(loc="outside upper right", frameon=False)
    axes.invert_yaxis()
    axes.set_xlabel("RMS torque (N·m)")
    return figure


def figures(rows: list[Row]) -> Iterator[tuple[str | None, str, Figure]]:
    """Each figure with its series (`None` if it compares them all) and its caption."""
    runs, stairs = series(rows), has_stairs(rows)
    if stairs:
        yield None, "Crossings against rise, with 95% Wilson intervals", crossings(runs)
    for label, own in runs.items():
        row = _showcase(own)
        case = _case(row) if stairs else row["label"]
        if stairs:
            yield label, "Crossings (%) by rise and tread, over all speeds", crossing_map(own, _RISE, _TREAD)
        if has_kinds(rows):
            yield label, "Crossings (%) by terrain kind and level", crossing_map(own, _LEVEL, _KIND)
        if has_manoeuvres(rows):
            yield label, "Trials (%) that did what the operator asked, by rise", crossing_map(own, _RISE, _MANOEUVRE)
        yield label, f"Gait of one trial, {case}. Dark is ground contact.", gait(row)
        if row["joint_rms_torque"]:
            yield label, f"Torque per joint, {case}", torques(row)


def seed_scores(summary: Row) -> Iterator[tuple[None, str, Figure]]:
    """For a comparison: each group's mean as a bar, and each of its seeds as a dot."""
    groups = summary["groups"][::-1]
    figure = Figure(figsize=(7, 1 + 0.3 * len(groups)), layout="constrained")
    axes = figure.subplots()
    means = [100 * np.mean(group["scores"]) for group in groups]
    axes.barh(range(len(groups)), means, color="#b9cbe3", tick_label=[group["name"] for group in groups])
    for place, group in enumerate(groups):
        axes.plot(100 * np.array(group["scores"]), [place] * len(group["scores"]), "o", color="#1c2430", clip_on=False)
    axes.set(xlim=(0, 100), xlabel="crossed, % over all rows")
    yield None, "Each agent's mean, and its seeds", figure
