"""Running the trials of a case: its ground, under its driver, with every measure."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.evaluation.backend import EvaluationBackend
from shappy_lab.evaluation.course import Case, Course, Draws
from shappy_lab.evaluation.judge import CROSSED, DISOBEYED, RUNNING, Judge
from shappy_lab.evaluation.measures import CONTACT_FORCE, MEASURES, Batch
from shappy_lab.scene import Tile


@dataclass
class Trial:
    """One robot's attempt, from the command to the outcome."""

    outcome: int
    measures: dict[str, Any]
    tile: Tile
    contacts: NDArray[np.bool_]
    """(control steps, feet)."""
    path: Floats
    """In each control step: the torso's x, y and z, its distance along the lane, and the sine of its pitch."""


class _Tape:
    """A value for each robot and control step."""

    def __init__(self, count: int, ticks: int) -> None:
        self._shape = count, ticks
        self._values: NDArray[Any] = np.zeros((count, ticks, 0))

    def write(self, ids: Ids, tick: int, values: NDArray[Any] | None) -> None:
        if values is None:
            return
        if tick == 0:
            self._values = np.zeros((*self._shape, *values.shape[1:]), dtype=values.dtype)
        self._values[ids, tick] = values

    def read(self, robot: int, ticks: int) -> NDArray[Any]:
        return self._values[robot, :ticks]


def _draws(course: Course, case: Case, numbers: range, seed: int, seconds: float) -> Draws:
    draws = Draws.of(seed, numbers, seconds)
    friction = (
        course.usual_friction() * draws.friction if course.friction is None else 0 * draws.friction + course.friction
    )
    centred = course.starts_centred(case)
    return replace(draws, friction=friction, offset=draws.offset * (not centred), yaw=draws.yaw * (not centred))


def _run_batch(
    backend: EvaluationBackend, course: Course, case: Case, tiles: list[Tile], numbers: range, seed: int
) -> list[Trial]:
    count = len(numbers)
    ids = np.arange(count)
    variants = np.array(numbers) % len(tiles)
    seconds = np.array([course.time_limit(case, tile) for tile in tiles])[variants]
    limits = np.round(seconds / backend.period).astype(int)
    draws = _draws(course, case, numbers, seed, seconds.max())
    backend.start(tiles, variants, draws)
    fade_ticks = round(backend.fade_seconds / backend.period)
    for tick in range(fade_ticks):
        now = backend.step(ids, np.zeros((count, 3)), tick / fade_ticks, np.zeros((count, 2)))

    judge = Judge([tiles[variant] for variant in variants], backend.layout, backend.protocol.tilt_stop)
    driver = course.driver(case, tiles[variants[0]])
    driver.start(count, backend.period)
    batch = Batch(case, driver, backend.layout, backend.period, now)
    measures = {name: measure(batch) for name, measure in MEASURES.items()}
    tapes = {name: _Tape(count, limits.max()) for name in measures}
    contacts, paths = _Tape(count, limits.max()), _Tape(count, limits.max())
    lasted = np.zeros(count, dtype=int)
    kick_speed = backend.protocol.kick_speed * course.has_kicks(case)
    kick_ticks = np.round(draws.kick_times / backend.period)
    position, heading = now.pose[:, :3], now.heading
    for tick in range(limits.max()):
        kick = kick_speed * (draws.kicks[ids] * (kick_ticks[ids] == tick)[..., None]).sum(axis=1)
        now = backend.step(ids, driver.command(ids, position, heading), 1.0, kick)
        lasted[ids] += 1
        judge.watch(ids, now)
        for name, measure in measures.items():
            tapes[name].write(ids, tick, measure.sample(ids, now))
        contacts.write(ids, tick, now.foot_force.max(axis=1) > CONTACT_FORCE)
        paths.write(
            ids,
            tick,
            np.column_stack([now.pose[:, :3], judge.distance(ids, now), -now.gravity[:, 0]]).astype(np.float32),
        )
        running = (judge.outcome[ids] == RUNNING) & (tick + 1 < limits[ids])
        ids, position, heading = ids[running], now.pose[running, :3], now.heading[running]
        if not len(ids):
            break

    trials = []
    for robot, outcome in enumerate(judge.final_outcomes().tolist()):
        ticks = lasted[robot]
        values = {name: measure.reduce(robot, tapes[name].read(robot, ticks)) for name, measure in measures.items()}
        if outcome == CROSSED and not driver.obeyed(robot, values):
            outcome = DISOBEYED
        records = (tape.read(robot, ticks).copy() for tape in (contacts, paths))
        trials.append(Trial(outcome, values, tiles[variants[robot]], *records))
    return trials


def run_trials(backend: EvaluationBackend, course: Course, case: Case, count: int, seed: int) -> list[Trial]:
    trials: dict[int, Trial] = {}
    tiles = [course.tile(case, variant) for variant in range(course.variants)]
    stride = 1 if backend.mixes_tiles else len(tiles)
    for numbers in (range(start, count, stride) for start in range(stride)):
        for first in range(0, len(numbers), backend.batch_size):
            batch = numbers[first : first + backend.batch_size]
            trials.update(zip(batch, _run_batch(backend, course, case, tiles, batch, seed), strict=True))
    return [trials[number] for number in range(count)]
