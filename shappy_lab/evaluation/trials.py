"""Running trials, and judging each one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.evaluation.course import Case, Course, Draws, Protocol
from shappy_lab.evaluation.rig import Reading, Rig, attitude
from shappy_lab.scene import Tile

OUTCOMES = ("crossed", "fell", "stalled_before", "stalled_on", "left_lane")
CROSSED, FELL, STALLED_BEFORE, STALLED_ON, LEFT_LANE = range(len(OUTCOMES))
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
    swing_height: float
    """The 95th percentile, over control steps, of how far a front foot is above where it last touched."""
    mean_velocity: Floats
    """Forward, leftward and yaw, after the first second."""
    contacts: NDArray[np.bool_]
    """(control steps, feet)."""


class _Recorder:
    """Judges a batch of robots as they go."""

    def __init__(self, rig: Rig, tiles: list[Tile], standing: Reading, ticks: int) -> None:
        """`tiles` has one for each robot."""
        self._rig, (count, feet, _) = rig, standing.feet.shape
        self._front = rig.layout.default_link_pos[rig.layout.foot_ids, 0].argsort()[-2:]
        bounds = np.array([(tile.start, tile.finish, tile.lane_width / 2, tile.hole_below) for tile in tiles])
        self._start, self._finish, self._half_lane, holes = bounds.T
        self._pit = np.where(holes > -math.inf, np.maximum(holes, -rig.layout.stance_length), holes)
        self.outcome, self._ticks = np.full(count, _RUNNING), np.zeros(count, dtype=int)
        self._squares, self._velocity = np.zeros((count, standing.torque.shape[-1])), np.zeros((count, 3))
        self._at_limit, self._downward, self._force, self._settled = np.zeros((4, count))
        self._past_first, self._lying = np.zeros((2, count), dtype=bool)
        self._footing = standing.feet[:, self._front, 2]
        self._lift, self._contacts = np.zeros((count, ticks, 2)), np.zeros((count, ticks, feet), dtype=bool)

    def add(self, ids: Ids, tick: int, now: Reading, heading: Floats, gravity: Floats) -> None:
        self._ticks[ids] += 1
        self._squares[ids] += np.square(now.torque).mean(axis=1)
        self._at_limit[ids] += (np.abs(now.torque) > 0.999 * self._rig.layout.effort_limits).any(axis=2).mean(axis=1)
        self._downward[ids] = np.maximum(self._downward[ids], -now.velocity[..., 2].min(axis=1))
        force = now.foot_force.max(axis=1)
        self._force[ids] = np.maximum(self._force[ids], force.max(axis=1))
        self._contacts[ids, tick] = touching = force > _CONTACT_FORCE
        front = now.feet[:, self._front]
        self._footing[ids] = np.where(touching[:, self._front], front[..., 2], self._footing[ids])
        self._lift[ids, tick] = front[..., 2] - self._footing[ids]
        if tick * self._rig.period >= _SETTLING_SECONDS:
            mean = now.velocity.mean(axis=1)
            level = (mean[:, 0] + 1j * mean[:, 1]) * np.exp(-1j * heading)
            self._velocity[ids] += np.stack([level.real, level.imag, mean[:, 5]], axis=1)
            self._settled[ids] += 1

        self._past_first[ids] |= front[..., 0].min(axis=1) > self._start[ids]
        self._lying[ids] = np.maximum(gravity[:, 0], np.abs(gravity[:, 1])) > math.sin(_LYING_TILT)
        fell = ~(-gravity[:, 2] >= math.cos(_FALLEN_TILT)) | (now.pose[:, 2] < self._pit[ids])
        left = np.abs(now.feet[..., 1]).max(axis=1) > self._half_lane[ids]
        crossed = now.feet[..., 0].min(axis=1) > self._finish[ids]
        self.outcome[ids] = np.select([fell, left, crossed], [FELL, LEFT_LANE, CROSSED], _RUNNING)

    def finish(self) -> list[Trial]:
        """Judge those whose time ran out, and return all trials."""
        upright = np.select([self._finish == math.inf, self._past_first], [CROSSED, STALLED_ON], STALLED_BEFORE)
        outcomes = np.where(self.outcome == _RUNNING, np.where(self._lying, FELL, upright), self.outcome)
        return [
            Trial(
                outcome=int(outcomes[robot]),
                seconds=ticks * self._rig.period,
                rms_torque=np.sqrt(self._squares[robot] / ticks),
                share_at_limit=self._at_limit[robot] / ticks,
                peak_downward_speed=self._downward[robot],
                peak_foot_force=self._force[robot],
                swing_height=float(np.percentile(self._lift[robot, :ticks], 95)),
                mean_velocity=self._velocity[robot] / max(self._settled[robot], 1),
                contacts=self._contacts[robot, :ticks],
            )
            for robot, ticks in enumerate(self._ticks.tolist())
        ]


def _run_batch(
    rig: Rig, course: Course, case: Case, tiles: list[Tile], numbers: range, seed: int, kick_speed: float
) -> list[Trial]:
    ids, variants = np.arange(len(numbers)), np.array(numbers) % len(tiles)
    seconds = np.array([course.time_limit(case, tile) for tile in tiles])[variants]
    draws, limits = Draws.of(seed, numbers, seconds.max()), np.round(seconds / rig.period).astype(int)
    rig.start(tiles, variants, draws)
    fade_ticks, ticks = round(rig.fade_seconds / rig.period), limits.max()
    for tick in range(fade_ticks):
        now = rig.step(ids, np.zeros((len(ids), 3)), tick / fade_ticks, np.zeros((len(ids), 2)))
    recorder = _Recorder(rig, [tiles[variant] for variant in variants], now, ticks)
    position, heading = now.pose[:, :3], attitude(now.pose)[0]
    kick_ticks = np.round(draws.kick_times / rig.period)
    for tick in range(ticks):
        kick = kick_speed * (draws.kicks[ids] * (kick_ticks[ids] == tick)[..., None]).sum(axis=1)
        now = rig.step(ids, course.command(case, position, heading), 1.0, kick)
        heading, gravity = attitude(now.pose)
        recorder.add(ids, tick, now, heading, gravity)
        running = (recorder.outcome[ids] == _RUNNING) & (tick + 1 < limits[ids])
        ids, position, heading = ids[running], now.pose[running, :3], heading[running]
        if not len(ids):
            break
    return recorder.finish()


def run_trials(rig: Rig, course: Course, case: Case, protocol: Protocol, count: int, seed: int) -> list[Trial]:
    trials: dict[int, Trial] = {}
    tiles = [course.tile(case, variant) for variant in range(course.variants)]
    stride = 1 if rig.mixes_tiles else len(tiles)
    for numbers in (range(start, count, stride) for start in range(stride)):
        for first in range(0, len(numbers), rig.batch_size):
            batch = numbers[first : first + rig.batch_size]
            trials.update(
                zip(batch, _run_batch(rig, course, case, tiles, batch, seed, protocol.kick_speed), strict=True)
            )
    return [trials[number] for number in range(count)]


def wilson_interval(successes: int, trials: int, z: float = 1.96) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    centre = (successes + z * z / 2) / (trials + z * z)
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def _median(values: list[Any]) -> Any:
    return np.median(values, axis=0).round(4).tolist() if values else None


def summarise(trials: list[Trial], case: Case, rig: Rig) -> dict[str, Any]:
    """One row of results. Measures are medians over the crossed trials, and `None` if there are none.

    The swing height is over all trials, because it is most telling when the robot refuses to climb.
    """
    outcomes, crossed = [trial.outcome for trial in trials], [trial for trial in trials if trial.outcome == CROSSED]
    errors = [trial.mean_velocity - [case.speed, case.lateral_speed, case.yaw_rate] for trial in crossed]
    layout, example = rig.layout, (crossed or trials)[0]
    ratings = [motor.rated_effort for motor in layout.actuators.values() if motor.rated_effort]
    return {
        **vars(case),
        "label": case.label,
        "trials": len(trials),
        **{name: outcomes.count(code) for code, name in enumerate(OUTCOMES)},
        "crossed_interval": [round(bound, 4) for bound in wilson_interval(len(crossed), len(trials))],
        "hottest_joint_rms_torque": _median([trial.rms_torque.max() for trial in crossed]),
        "rated_torque": min(ratings, default=None),
        "time_at_torque_limit": _median([trial.share_at_limit for trial in crossed]),
        "peak_downward_speed": _median([trial.peak_downward_speed for trial in crossed]),
        "peak_foot_force": _median([trial.peak_foot_force for trial in crossed]),
        "front_swing_height": _median([trial.swing_height for trial in trials if math.isfinite(trial.swing_height)]),
        "seconds": _median([trial.seconds for trial in crossed]),
        "velocity_error": _median([np.hypot(*error[:2]) for error in errors]),
        "yaw_rate_error": _median([abs(error[2]) for error in errors]),
        "joint_rms_torque": dict(zip(layout.actuators, _median([t.rms_torque for t in crossed]) or (), strict=False)),
        "outcomes": [OUTCOMES[outcome] for outcome in outcomes],
        "gait": {
            "period": rig.period,
            "contacts": {
                foot: "".join(map(str, row.astype(int)))
                for foot, row in zip(layout.foot_names, example.contacts.T, strict=True)
            },
        },
    }
