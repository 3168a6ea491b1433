"""What is measured in every trial. A registered measure appears in the JSON, the tables and `compare --rank_by`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.evaluation.backend import Reading
from shappy_lab.evaluation.course import Case
from shappy_lab.evaluation.drivers import Driver
from shappy_lab.scene.layout import RobotLayout

CONTACT_FORCE = 1.0
_SETTLING_SECONDS = 1.0


@dataclass(frozen=True)
class Batch:
    """Trials that run together."""

    case: Case
    driver: Driver
    robot: RobotLayout
    period: float
    standing: Reading
    """Of all its robots, just before the command."""


class Measure:
    """One number for each trial. Subclass it and implement `sample`; a row gives the median over its trials."""

    name: str
    """Its key in a row."""
    heading: str
    """For a table: a few words, and the unit on a second line."""
    meaning: str
    digits = 2
    factor = 1.0
    """From the value to the heading's unit."""
    over_all_trials = False
    """Otherwise only the trials that got across count."""
    higher_is_better = False

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def sample(self, ids: Ids, now: Reading) -> Floats | None:
        """What one control step shows of the robots `ids`, with the robot first."""
        return None

    def reduce(self, robot: int, samples: Floats) -> Any:
        """The trial's value from all its samples, or `None` if it has none."""
        return samples.mean()

    @classmethod
    def is_shown(cls, row: dict[str, Any]) -> bool:
        """Whether it says something about this row."""
        return True


MEASURES: dict[str, type[Measure]] = {}


def register_measure[M: type[Measure]](measure: M) -> M:
    MEASURES[measure.name] = measure
    return measure


class Peak(Measure):
    def reduce(self, robot: int, samples: Floats) -> float:
        return max(0.0, samples.max())


@register_measure
class JointRmsTorque(Measure):
    name = "joint_rms_torque"
    heading = ""
    meaning = "Each motor's root-mean-square torque."

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return np.square(now.torque).mean(axis=1)

    def reduce(self, robot: int, samples: Floats) -> Any:
        return np.sqrt(samples.mean(axis=0))

    @classmethod
    def is_shown(cls, row: dict[str, Any]) -> bool:
        return False


@register_measure
class HottestJoint(Measure):
    name = "hottest_joint_rms_torque"
    heading = "hottest\nRMS N·m"
    meaning = "The largest root-mean-square torque of any motor, which is what heats it. ! marks one over its rating."
    sample = JointRmsTorque.sample

    def reduce(self, robot: int, samples: Floats) -> float:
        return np.sqrt(samples.mean(axis=0).max())


@register_measure
class TimeAtLimit(Measure):
    name = "time_at_torque_limit"
    heading = "at limit\n% time"
    meaning = "The share of the time in which any motor gives all the torque that it can."
    digits = 1
    factor = 100.0

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return (np.abs(now.torque) > 0.999 * self.batch.robot.effort_limits).any(axis=2).mean(axis=1)


@register_measure
class DownwardSpeed(Peak):
    name = "peak_downward_speed"
    heading = "peak down\nm/s"
    meaning = "The fastest that the torso drops."

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return -now.velocity[..., 2].min(axis=1)


@register_measure
class FootForce(Peak):
    name = "peak_foot_force"
    heading = "peak foot\nN"
    meaning = "The hardest that a foot strikes the ground."
    digits = 0

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return now.foot_force.max(axis=(1, 2))


@register_measure
class RiserStrikes(Measure):
    name = "riser_strikes"
    heading = "riser\nstrikes"
    meaning = "How often a foot meets a wall: a force over a sixth of the robot's weight, within 30° of the horizontal."
    digits = 0

    def sample(self, ids: Ids, now: Reading) -> Floats:
        is_hard = now.foot_force > self.batch.robot.mass * 9.81 / 6
        return (is_hard & (now.foot_support < now.foot_force / 2)).any(axis=1).astype(float)

    def reduce(self, robot: int, samples: Floats) -> float:
        return float((np.diff(samples, axis=0, prepend=0) > 0).sum())

    @classmethod
    def is_shown(cls, row: dict[str, Any]) -> bool:
        return bool(row["rise"]) and not row["manoeuvre"]


@register_measure
class TorsoForce(Peak):
    name = "peak_torso_force"
    heading = "peak torso\nN"
    meaning = "The hardest that the torso strikes the ground."
    digits = 0

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return now.torso_force.max(axis=(1, 2), initial=0)


@register_measure
class Tilt(Peak):
    name = "peak_tilt"
    heading = "peak tilt\nrad"
    meaning = "The furthest that the torso leans from upright."

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return np.arccos(-now.gravity[:, 2].clip(-1, 1))


@register_measure
class SwingHeight(Measure):
    name = "front_swing_height"
    heading = "swing\nmm"
    meaning = "The 95th percentile of a front foot's height above its last footing. A low one is the sign of refusing."
    digits = 0
    factor = 1000.0
    over_all_trials = True
    higher_is_better = True

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._footing = batch.standing.feet[:, batch.robot.front_feet, 2]

    def sample(self, ids: Ids, now: Reading) -> Floats:
        front = self.batch.robot.front_feet
        heights = now.feet[:, front, 2]
        self._footing[ids] = np.where(now.foot_force.max(axis=1)[:, front] > CONTACT_FORCE, heights, self._footing[ids])
        return heights - self._footing[ids]

    def reduce(self, robot: int, samples: Floats) -> float:
        return float(np.percentile(samples, 95))


@register_measure
class JointSpeed(Measure):
    name = "mean_joint_speed"
    heading = "joints\nrad/s"
    meaning = "The mean speed of the joints."

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return np.abs(now.joint_speed).mean(axis=(1, 2))

    @classmethod
    def is_shown(cls, row: dict[str, Any]) -> bool:
        return not row["speed"] and bool(row["manoeuvre"])


@register_measure
class StoppingDistance(Measure):
    name = "stopping_distance"
    heading = "stops in\ncm"
    meaning = "The farthest that the torso gets from where the stick was released."
    digits = 1
    factor = 100.0
    over_all_trials = True

    def reduce(self, robot: int, samples: Floats) -> float | None:
        return self.batch.driver.stopping_distance(robot)

    @classmethod
    def is_shown(cls, row: dict[str, Any]) -> bool:
        return row.get(cls.name) is not None


@register_measure
class Seconds(Measure):
    name = "seconds"
    heading = "time\ns"
    meaning = "From the command to the outcome."
    digits = 1

    def reduce(self, robot: int, samples: Floats) -> float:
        return len(samples) * self.batch.period


class _TrackingError(Measure):
    def reduce(self, robot: int, samples: Floats) -> float:
        settled = samples[min(round(_SETTLING_SECONDS / self.batch.period), len(samples) - 1) :]
        return float(np.abs(settled.mean()))

    @classmethod
    def is_shown(cls, row: dict[str, Any]) -> bool:
        return not (row["tread"] or row["kind"] or row["manoeuvre"] or row.get("ground"))


@register_measure
class VelocityError(_TrackingError):
    name = "velocity_error"
    heading = "velocity\nerror m/s"
    meaning = "How far the mean velocity, after the first second, is from the command."

    def sample(self, ids: Ids, now: Reading) -> Floats:
        level = (now.velocity[..., :2].mean(axis=1) @ [1, 1j]) * np.exp(-1j * now.heading)
        return level - complex(self.batch.case.speed, self.batch.case.lateral_speed)


@register_measure
class YawRateError(_TrackingError):
    name = "yaw_rate_error"
    heading = "yaw error\nrad/s"
    meaning = "How far the mean yaw rate, after the first second, is from the command."

    def sample(self, ids: Ids, now: Reading) -> Floats:
        return now.velocity[..., 5].mean(axis=1) - self.batch.case.yaw_rate
