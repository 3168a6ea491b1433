"""Running trials, and judging each one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.evaluation.backend import EvaluationBackend, Reading, attitude
from shappy_lab.evaluation.course import Case, Course, Draws
from shappy_lab.evaluation.drivers import Driver, Effort
from shappy_lab.scene import Tile

OUTCOMES = ("crossed", "fell", "stalled_before", "stalled_on", "left_lane", "disobeyed")
CROSSED, FELL, STALLED_BEFORE, STALLED_ON, LEFT_LANE, DISOBEYED = range(len(OUTCOMES))
_RUNNING = -1

_FALLEN_TILT = 1.2
_LYING_TILT = 0.6
_CONTACT_FORCE = 1.0
_SETTLING_SECONDS = 1.0


@dataclass
class Trial:
    """One robot's attempt. Measures cover the time from the command to the outcome."""

    outcome: int
    seconds: float
    rms_torque: Floats
    """Of each motor, over all physics steps."""
    share_at_limit: float
    """The share of physics steps in which any motor is at its torque limit."""
    peak_downward_speed: float
    peak_foot_force: float
    peak_torso_force: float
    peak_tilt: float
    mean_joint_speed: float
    stopping_distance: float | None
    swing_height: float
    """The 95th percentile, over control steps, of how far a front foot is above where it last touched."""
    mean_velocity: Floats
    """Forward, leftward and yaw, after the first second."""
    contacts: NDArray[np.bool_]
    """(control steps, feet)."""


class _Recorder:
    """Judges a batch of robots as they go."""

    def __init__(self, backend: EvaluationBackend, tiles: list[Tile], standing: Reading, ticks: int) -> None:
        """`tiles` has one for each robot."""
        self._backend, (count, feet, _) = backend, standing.feet.shape
        self._front = backend.layout.default_link_pos[backend.layout.foot_ids, 0].argsort()[-2:]
        bounds = np.array([(tile.start, tile.finish, tile.lane_width / 2, tile.hole_below) for tile in tiles])
        self._start, self._finish, self._half_lane, holes = bounds.T
        self._pit = np.where(holes > -math.inf, np.maximum(holes, -backend.layout.stance_length), holes)
        self.outcome, self._ticks = np.full(count, _RUNNING), np.zeros(count, dtype=int)
        self._squares, self._velocity = np.zeros((count, standing.torque.shape[-1])), np.zeros((count, 3))
        self._at_limit, self._downward, self._force, self._settled = np.zeros((4, count))
        self._torso_force, self._tilt, self._joint_speed = np.zeros((3, count))
        self._fallen_tilt = min(_FALLEN_TILT, backend.protocol.tilt_stop)
        self._past_first, self._lying = np.zeros((2, count), dtype=bool)
        self._footing = standing.feet[:, self._front, 2]
        self._lift, self._contacts = np.zeros((count, ticks, 2)), np.zeros((count, ticks, feet), dtype=bool)

    def add(self, ids: Ids, tick: int, now: Reading, heading: Floats, gravity: Floats) -> None:
        self._ticks[ids] += 1
        self._squares[ids] += np.square(now.torque).mean(axis=1)
        self._at_limit[ids] += (
            (np.abs(now.torque) > 0.999 * self._backend.layout.effort_limits).any(axis=2).mean(axis=1)
        )
        self._downward[ids] = np.maximum(self._downward[ids], -now.velocity[..., 2].min(axis=1))
        force = now.foot_force.max(axis=1)
        self._force[ids] = np.maximum(self._force[ids], force.max(axis=1))
        self._torso_force[ids] = np.maximum(self._torso_force[ids], now.torso_force.max(axis=(1, 2), initial=0))
        self._joint_speed[ids] += np.abs(now.joint_speed).mean(axis=(1, 2))
        self._tilt[ids] = np.maximum(self._tilt[ids], np.arccos(-gravity[:, 2].clip(-1, 1)))
        self._contacts[ids, tick] = touching = force > _CONTACT_FORCE
        front = now.feet[:, self._front]
        self._footing[ids] = np.where(touching[:, self._front], front[..., 2], self._footing[ids])
        self._lift[ids, tick] = front[..., 2] - self._footing[ids]
        if tick * self._backend.period >= _SETTLING_SECONDS:
            mean = now.velocity.mean(axis=1)
            level = (mean[:, 0] + 1j * mean[:, 1]) * np.exp(-1j * heading)
            self._velocity[ids] += np.stack([level.real, level.imag, mean[:, 5]], axis=1)
            self._settled[ids] += 1

        self._past_first[ids] |= front[..., 0].min(axis=1) > self._start[ids]
        self._lying[ids] = np.maximum(gravity[:, 0], np.abs(gravity[:, 1])) > math.sin(_LYING_TILT)
        fell = ~(-gravity[:, 2] >= math.cos(self._fallen_tilt)) | (now.pose[:, 2] < self._pit[ids])
        left = np.abs(now.feet[..., 1]).max(axis=1) > self._half_lane[ids]
        crossed = now.feet[..., 0].min(axis=1) > self._finish[ids]
        self.outcome[ids] = np.select([fell, left, crossed], [FELL, LEFT_LANE, CROSSED], _RUNNING)

    def _trial(self, robot: int, outcome: int, driver: Driver) -> Trial:
        ticks = int(self._ticks[robot])
        rms_torque = np.sqrt(self._squares[robot] / ticks)
        effort = Effort(self._joint_speed[robot] / ticks, rms_torque.max())
        return Trial(
            outcome=DISOBEYED if outcome == CROSSED and not driver.obeyed(robot, effort) else outcome,
            seconds=ticks * self._backend.period,
            rms_torque=rms_torque,
            share_at_limit=self._at_limit[robot] / ticks,
            peak_downward_speed=self._downward[robot],
            peak_foot_force=self._force[robot],
            peak_torso_force=self._torso_force[robot],
            peak_tilt=self._tilt[robot],
            mean_joint_speed=effort.mean_joint_speed,
            stopping_distance=driver.stopping_distance(robot),
            swing_height=float(np.percentile(self._lift[robot, :ticks], 95)),
            mean_velocity=self._velocity[robot] / max(self._settled[robot], 1),
            contacts=self._contacts[robot, :ticks],
        )

    def finish(self, driver: Driver) -> list[Trial]:
        """Judge those whose time ran out, and return all trials."""
        upright = np.select([self._finish == math.inf, self._past_first], [CROSSED, STALLED_ON], STALLED_BEFORE)
        outcomes = np.where(self.outcome == _RUNNING, np.where(self._lying, FELL, upright), self.outcome)
        return [self._trial(robot, outcome, driver) for robot, outcome in enumerate(outcomes.tolist())]


def _run_batch(
    backend: EvaluationBackend, course: Course, case: Case, tiles: list[Tile], numbers: range, seed: int
) -> list[Trial]:
    ids, variants = np.arange(len(numbers)), np.array(numbers) % len(tiles)
    seconds = np.array([course.time_limit(case, tile) for tile in tiles])[variants]
    draws, limits = Draws.of(seed, numbers, seconds.max()), np.round(seconds / backend.period).astype(int)
    if course.starts_centred(case):
        draws = replace(draws, offset=0 * draws.offset, yaw=0 * draws.yaw)
    backend.start(tiles, variants, draws)
    fade_ticks, ticks = round(backend.fade_seconds / backend.period), limits.max()
    for tick in range(fade_ticks):
        now = backend.step(ids, np.zeros((len(ids), 3)), tick / fade_ticks, np.zeros((len(ids), 2)))
    recorder = _Recorder(backend, [tiles[variant] for variant in variants], now, ticks)
    position, heading = now.pose[:, :3], attitude(now.pose)[0]
    driver = course.driver(case, tiles[variants[0]])
    driver.start(len(ids), backend.period)
    kick_speed = backend.protocol.kick_speed * course.has_kicks(case)
    kick_ticks = np.round(draws.kick_times / backend.period)
    for tick in range(ticks):
        kick = kick_speed * (draws.kicks[ids] * (kick_ticks[ids] == tick)[..., None]).sum(axis=1)
        now = backend.step(ids, driver.command(ids, position, heading), 1.0, kick)
        heading, gravity = attitude(now.pose)
        recorder.add(ids, tick, now, heading, gravity)
        running = (recorder.outcome[ids] == _RUNNING) & (tick + 1 < limits[ids])
        ids, position, heading = ids[running], now.pose[running, :3], heading[running]
        if not len(ids):
            break
    return recorder.finish(driver)


def run_trials(backend: EvaluationBackend, course: Course, case: Case, count: int, seed: int) -> list[Trial]:
    trials: dict[int, Trial] = {}
    tiles = [course.tile(case, variant) for variant in range(course.variants)]
    stride = 1 if backend.mixes_tiles else len(tiles)
    for numbers in (range(start, count, stride) for start in range(stride)):
        for first in range(0, len(numbers), backend.batch_size):
            batch = numbers[first : first + backend.batch_size]
            trials.update(zip(batch, _run_batch(backend, course, case, tiles, batch, seed), strict=True))
    return [trials[number] for number in range(count)]


def wilson_interval(successes: int, trials: int, z: float = 1.96) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    centre = (successes + z * z / 2) / (trials + z * z)
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def _median(values: list[Any]) -> Any:
    return np.median(values, axis=0).round(4).tolist() if values else None


def summarise(trials: list[Trial], case: Case, backend: EvaluationBackend) -> dict[str, Any]:
    """One row of results. Measures are medians over the trials that got across, and `None` if none did.

    The swing height is over all trials, because it is most telling when the robot refuses to climb.
    """
    outcomes, crossed = [trial.outcome for trial in trials], [trial for trial in trials if trial.outcome == CROSSED]
    finished = [trial for trial in trials if trial.outcome in (CROSSED, DISOBEYED)]
    stops = [trial.stopping_distance for trial in trials if trial.stopping_distance is not None]
    errors = [trial.mean_velocity - [case.speed, case.lateral_speed, case.yaw_rate] for trial in finished]
    layout, example = backend.layout, (finished or trials)[0]
    return {
        **vars(case),
        "label": case.label,
        "trials": len(trials),
        **{name: outcomes.count(code) for code, name in enumerate(OUTCOMES)},
        "crossed_interval": [round(bound, 4) for bound in wilson_interval(len(crossed), len(trials))],
        "hottest_joint_rms_torque": _median([trial.rms_torque.max() for trial in finished]),
        "rated_torque": layout.rated_effort,
        "time_at_torque_limit": _median([trial.share_at_limit for trial in finished]),
        "peak_downward_speed": _median([trial.peak_downward_speed for trial in finished]),
        "peak_foot_force": _median([trial.peak_foot_force for trial in finished]),
        "peak_torso_force": _median([trial.peak_torso_force for trial in finished]),
        "peak_tilt": _median([trial.peak_tilt for trial in finished]),
        "mean_joint_speed": _median([trial.mean_joint_speed for trial in finished]),
        "stopping_distance": _median(stops),
        "front_swing_height": _median([trial.swing_height for trial in trials if math.isfinite(trial.swing_height)]),
        "seconds": _median([trial.seconds for trial in finished]),
        "velocity_error": _median([np.hypot(*error[:2]) for error in errors]),
        "yaw_rate_error": _median([abs(error[2]) for error in errors]),
        "joint_rms_torque": dict(zip(layout.actuators, _median([t.rms_torque for t in finished]) or (), strict=False)),
        "outcomes": [OUTCOMES[outcome] for outcome in outcomes],
        "gait": {
            "period": backend.period,
            "contacts": {
                foot: "".join(map(str, row.astype(int)))
                for foot, row in zip(layout.foot_names, example.contacts.T, strict=True)
            },
        },
    }
