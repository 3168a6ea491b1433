"""A fit's errors, its settings as randomisation, and a plot of real against simulated angles."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from shappy_lab.files import atomic_path, write_json, write_text
from shappy_lab.identification.fit import Fit, Split
from shappy_lab.identification.recordings import Floats
from shappy_lab.identification.replay import MotorStand
from shappy_lab.scene.motor_model import MotorModel

_PLOTTED_SECONDS = 1.5
_MOST_PLOTS = 24


def _rms(errors: Floats) -> float | None:
    return float(np.sqrt(np.square(errors).mean())) if errors.size else None


def _mean(files: list[dict[str, Any]], key: str) -> float | None:
    values = [file[key] for file in files if file[key] is not None]
    return float(np.mean(values)) if values else None


_EVENTS = """\"""Randomisation over the motors that fit the recordings.

Call `use_fitted_motors(self)` in a task's `__post_init__`. The robot's own gains stay as they are, because they are
what the real controller is told.
\"""

from shappy_lab import mdp
from shappy_lab.config.classes import children
from shappy_lab.managers import EventTermCfg


def use_fitted_motors(cfg):
    events = children(cfg.events)
    events["gains"] = EventTermCfg(
        func=mdp.randomize_actuator_gains,
        params={{"stiffness_distribution_params": {stiffness_scale}, "damping_distribution_params": {damping_scale}}},
        mode="reset",
    )
    events["joints"] = EventTermCfg(
        func=mdp.randomize_joint_parameters,
        params={{"friction_distribution_params": {friction}, "armature_distribution_params": {armature}}},
        mode="startup",
    )
    events["torque_limit"] = EventTermCfg(
        func=mdp.randomize_effort_limit, params={{"scale_range": {effort_limit}}}, mode="startup"
    )
    for action in children(cfg.actions).values():
        action.delay_range_s = {delay}
"""


def _events(fit: Fit, nominal: MotorModel) -> str:
    ranges = dict(fit.ranges)
    ranges["effort_limit"] = tuple(np.divide(ranges["effort_limit"], nominal.effort_limit))
    return _EVENTS.format(**{name: f"({low:.3g}, {high:.3g})" for name, (low, high) in ranges.items()})


def _draw(splits: list[Split], simulated: list[Floats]) -> Figure:
    """For each file a stretch of its busiest joint, from rows that were not fitted if it has any."""
    shown = sorted(zip(splits, simulated, strict=True), key=lambda pair: pair[0].fitted.all())[:_MOST_PLOTS]
    columns = min(3, len(shown))
    rows = math.ceil(len(shown) / columns)
    figure = Figure((max(8, 5 * columns), 0.8 + 2.2 * rows), layout="constrained")
    for number, (item, (configured, fitted)) in enumerate(shown):
        recording = item.recording
        joint = int(np.ptp(recording.targets, axis=0).argmax())
        pool = recording.times if item.fitted.all() else recording.times[~item.fitted]
        start = pool[len(pool) // 4]
        window = (recording.times >= start) & (recording.times < start + _PLOTTED_SECONDS)
        axes = figure.add_subplot(rows, columns, number + 1)
        curves = (
            (recording.targets, "command", "0.8", 1.0),
            (configured, "as configured, no delay", "tab:orange", 0.8),
            (recording.angles, "real", "black", 1.6),
            (fitted, "fitted", "tab:blue", 1.0),
        )
        for values, label, colour, width in curves:
            axes.plot(recording.times[window], values[window, joint], color=colour, linewidth=width, label=label)
        axes.set_title(f"{recording.name}\n{'fitted' if item.fitted.all() else 'not fitted'}", fontsize=7)
        axes.set(xlabel="time (s)", ylabel="angle (rad)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def write_fit(fit: Fit, stand: MotorStand, out: Path) -> dict[str, Any]:
    """Write `motor.json`, `events.py` and `fit.png` into `out`, and return what the first holds."""
    simulated = [stand.replay(item.recording, [stand.nominal(), fit.motor]) for item in fit.splits]
    files = []
    for item, (configured, fitted) in zip(fit.splits, simulated, strict=True):
        errors = fitted - item.recording.angles
        files.append(
            {
                "name": item.recording.name,
                "configured_error": _rms(configured - item.recording.angles),
                "fitted_error": _rms(errors[item.fitted]),
                "held_out_error": _rms(errors[~item.fitted]),
            }
        )
    result = {
        "motor": vars(fit.motor),
        "ranges": fit.ranges,
        "not_pinned_down": fit.not_pinned_down,
        **{key: _mean(files, key) for key in ("configured_error", "fitted_error", "held_out_error")},
        "files": files,
    }
    write_json(out / "motor.json", result)
    write_text(out / "events.py", _events(fit, stand.nominal()))
    with matplotlib.rc_context({"text.parse_math": False}), atomic_path(out / "fit.png") as scratch:
        _draw(fit.splits, simulated).savefig(scratch, dpi=90)
    return result
