"""From the trials of a case to one row of results."""

import math
from collections import Counter
from typing import Any

import numpy as np
import torch

from shappy_lab.evaluation.backend import EvaluationBackend
from shappy_lab.evaluation.course import Case
from shappy_lab.evaluation.judge import CROSSED, DISOBEYED, OUTCOMES
from shappy_lab.evaluation.measures import MEASURES
from shappy_lab.evaluation.trials import Trial
from shappy_lab.scene.heights import tile_heights

Row = dict[str, Any]
DETAILS = ("gait", "failure", "outcomes", "joint_rms_torque")
"""The keys that hold more than a figure."""
_DRAWN_POSES = 40
_PROFILE_POINTS = 240


def wilson_interval(successes: int, trials: int, z: float = 1.96) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    centre = (successes + z * z / 2) / (trials + z * z)
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def _median(values: list[Any]) -> Any:
    values = [value for value in values if value is not None and np.isfinite(value).all()]
    return np.median(values, axis=0).round(4).tolist() if values else None


def _profile(trial: Trial, path: np.ndarray, reach: float) -> list[list[float]]:
    """Distances along the lane, and the height of the ground there, up to a little past where the robot got."""
    tile = trial.tile
    corners = np.array(tile.route or [(0, 0, 0), (1, 0, 0)])
    marks = np.concatenate([[0], np.linalg.norm(np.diff(corners[:, :2], axis=0), axis=1).cumsum()])
    along = np.linspace(min(0.0, path[:, 3].min()), path[:, 3].max() + 2 * reach, _PROFILE_POINTS)
    points = [np.interp(along, marks, corners[:, axis]) for axis in (0, 1)] if tile.route else [along, 0 * along]
    overhead = math.inf if tile.spawn_level is None else float(path[:, 2].max()) + 2 * reach
    overhead = min([overhead, *(opening.height - 1e-3 for opening in tile.openings)])  # a bar is not ground
    heights = tile_heights(tile, torch.from_numpy(np.stack(points, axis=1)), overhead).double().numpy()
    return [along.round(3).tolist(), heights.clip(min=tile.hole_below).round(3).tolist()]


def _example(trial: Trial, backend: EvaluationBackend) -> Row:
    """One trial, for the report to draw."""
    layout = backend.layout
    path = np.nan_to_num(trial.path.astype(float), posinf=0.0, neginf=0.0)
    drawn = path[np.unique(np.linspace(0, len(path) - 1, _DRAWN_POSES).astype(int))]
    feet = zip(layout.foot_names, trial.contacts.T.astype(int), strict=True)
    return {
        "outcome": OUTCOMES[trial.outcome],
        "period": backend.period,
        "contacts": {foot: "".join(map(str, flags)) for foot, flags in feet},
        "torso": drawn[:, [3, 2, 4]].round(3).tolist(),
        "torso_length": round(layout.stance_length, 3),
        "ground": _profile(trial, path, layout.stance_length),
    }


def summarise(trials: list[Trial], case: Case, backend: EvaluationBackend) -> Row:
    """Measures are medians over the trials that got across, and `None` if none did."""
    outcomes = Counter(trial.outcome for trial in trials)
    finished = [trial for trial in trials if trial.outcome in (CROSSED, DISOBEYED)]
    measures = {
        name: _median([trial.measures[name] for trial in (trials if measure.over_all_trials else finished)])
        for name, measure in MEASURES.items()
    }
    measures["joint_rms_torque"] = dict(zip(backend.layout.actuators, measures["joint_rms_torque"] or (), strict=False))
    typical = max(trials, key=lambda trial: (trial.outcome != CROSSED, outcomes[trial.outcome]))
    good = min(trials, key=lambda trial: trial.outcome != CROSSED)
    return {
        **vars(case),
        "label": case.label,
        "trials": len(trials),
        **{name: outcomes[code] for code, name in enumerate(OUTCOMES)},
        "crossed_interval": [round(bound, 4) for bound in wilson_interval(outcomes[CROSSED], len(trials))],
        "rated_torque": backend.layout.rated_effort,
        **measures,
        "outcomes": [OUTCOMES[trial.outcome] for trial in trials],
        "gait": _example(good, backend),
        "failure": None if typical.outcome == CROSSED else _example(typical, backend),
    }
