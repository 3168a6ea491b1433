"""A least-squares fit of a `MotorModel`, and how far each of its values is pinned down."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from shappy_lab.identification.recordings import Floats, Recording
from shappy_lab.identification.replay import MotorStand
from shappy_lab.scene.motor_model import MotorModel

NAMES = [field.name for field in fields(MotorModel)]
TOLERATED_ERROR = 1.05
"""A motor counts as fitting if its RMS error is within this factor of the best one's."""
_PINNED_WITHIN = 0.25
_HELD_OUT_EVERY, _HELD_OUT_SHARE = 3, 0.3
_STEP = 0.01
"""Of the finite differences, as a share of each value's usual size. Dry friction makes smaller steps noisy."""
_MOST_EVALUATIONS = 25


@dataclass(frozen=True)
class Split:
    """A recording, and which of its rows the fit may use. The others only test it."""

    recording: Recording
    fitted: NDArray[np.bool_]


@dataclass(frozen=True)
class Fit:
    motor: MotorModel
    ranges: dict[str, tuple[float, float]]
    """Over which each value can move, with the others adjusted, and still fit. It is a linear estimate."""
    splits: list[Split]

    @property
    def not_pinned_down(self) -> list[str]:
        """The values whose range reaches more than a quarter away from the best fit."""
        best = vars(self.motor)
        return [
            name
            for name, ends in self.ranges.items()
            if np.abs(np.subtract(ends, best[name])).max() > _PINNED_WITHIN * best[name]
        ]


def split(recordings: Sequence[Recording]) -> list[Split]:
    """Hold out every third file, or the second of two. Of a single file, hold out the end."""
    if len(recordings) == 1:
        rows = len(recordings[0].times)
        return [Split(recordings[0], np.arange(rows) < (1 - _HELD_OUT_SHARE) * rows)]
    return [
        Split(recording, np.full(len(recording.times), number % _HELD_OUT_EVERY != 1))
        for number, recording in enumerate(recordings)
    ]


def _residuals(stand: MotorStand, splits: list[Split], candidates: Floats) -> Floats:
    """Simulated less real angles: (candidates, samples)."""
    motors = [MotorModel(*values) for values in candidates.tolist()]
    parts = [
        (stand.replay(item.recording, motors) - item.recording.angles)[:, item.fitted].reshape(len(motors), -1)
        for item in splits
        if item.fitted.any()
    ]
    return np.concatenate(parts, axis=1)


def fit_motor(stand: MotorStand, recordings: Sequence[Recording]) -> Fit:
    splits = split(recordings)
    nominal = stand.nominal()
    limit = nominal.effort_limit
    # Sizes follow the torque limit, since a robot's file may give no armature or friction at all.
    first = MotorModel(0.01, 1.0, 1.0, nominal.armature or 5e-4 * limit, nominal.friction or 0.01 * limit, 0.7 * limit)
    sizes = np.array(astuple(first))
    low = np.array([0.0, 0.2, 0.1, 0.0, 0.0, 0.2])
    high = np.array([8.0, 3.0, 3.0, 30.0, 30.0, 2.0])

    def jacobian(values: Floats) -> Floats:
        candidates = np.vstack([values, values + _STEP * np.eye(len(values))])
        centre, *moved = _residuals(stand, splits, sizes * candidates)
        return (np.array(moved) - centre).T / _STEP

    result = least_squares(
        lambda values: _residuals(stand, splits, sizes * values[None])[0],
        np.ones(len(sizes)),
        jacobian,
        bounds=(low, high),
        method="dogbox",  # the default stalls when a value has no effect, as a torque limit that is never reached has
        ftol=2e-3,
        xtol=2e-3,
        max_nfev=_MOST_EVALUATIONS,
    )
    slack = (TOLERATED_ERROR**2 - 1) * 2 * result.cost
    curvature = result.jac.T @ result.jac
    reach = np.sqrt(slack * np.diag(np.linalg.inv(curvature + 1e-9 * np.eye(len(sizes)))))
    ends = sizes * np.clip([result.x - reach, result.x + reach], low, high)
    ranges = {name: (float(ends[0, number]), float(ends[1, number])) for number, name in enumerate(NAMES)}
    return Fit(MotorModel(*(sizes * result.x).tolist()), ranges, splits)
