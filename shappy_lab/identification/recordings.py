"""Reading recordings: the Pupper's CSV sweeps, and PACE's `.pt` files."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from shappy_lab.errors import ShappyError
from shappy_lab.scene.layout import RobotLayout

Floats = NDArray[np.float64]
_CSV_COLUMNS = ("time", "command (rad)", "motor_position (rad)")
_LEAST_SECONDS, _MOST_SECONDS, _LONGEST_PERIOD = 1.0, 600.0, 0.05
_LARGEST_ANGLE = 4 * np.pi


@dataclass(frozen=True)
class Recording:
    name: str
    times: Floats
    motors: list[int]
    """Those that were recorded, in the robot's order of motors. The others hold the default pose."""
    targets: Floats
    """(times, motors), in rad."""
    angles: Floats
    stiffness: float | None = None
    """The commanded gains, if the file gives them."""
    damping: float | None = None


def _numbers(path: Path, rows: list[tuple[int, list[str]]], columns: list[int]) -> Floats:
    values = []
    for line, row in rows:
        try:
            values.append([float(row[column].replace(",", ".")) for column in columns])
        except (ValueError, IndexError):
            raise ShappyError(f"{path}, line {line}: expected numbers, not {', '.join(row)[:80]}") from None
    return np.array(values).reshape(-1, len(columns))


def _read_csv(path: Path, robot: RobotLayout) -> Recording:
    """One motor follows a sweep. Its number and gains are in the file's name, and angles are from the default pose."""
    named = {key: re.search(rf"(?:^|_){key}_(\d+(?:\.\d+)?)", path.stem) for key in ("motor", "kp", "kd")}
    settings = {key: float(match[1]) for key, match in named.items() if match}
    if "motor" not in settings or not 0 <= settings["motor"] < len(robot.driven):
        raise ShappyError(f"the name of {path} must give a motor from 0 to {len(robot.driven) - 1}, as in motor_2_kp_5")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    start = next((number for number, line in enumerate(lines) if _CSV_COLUMNS[1] in line.lower()), None)
    if start is None:
        raise ShappyError(f"{path} must be UTF-8 text with the columns {', '.join(_CSV_COLUMNS)}")
    delimiter = max(",;\t", key=lines[start].count)
    header, *rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    names = [name.strip().lower() for name in header]
    columns = []
    for wanted in _CSV_COLUMNS:
        if not (found := [number for number, name in enumerate(names) if name.startswith(wanted)]):
            raise ShappyError(f"{path} has no column '{wanted}'")
        columns.append(found[0])
    columns += [number for number, name in enumerate(names) if name.startswith("freq")][:1]
    numbered = [(start + 2 + number, row) for number, row in enumerate(rows) if any(map(str.strip, row))]
    values = _numbers(path, numbered, columns)
    if len(columns) > len(_CSV_COLUMNS):
        values = values[values[:, -1] != 0]  # a sweep ends in idle rows, of frequency 0
    motor = int(settings["motor"])
    default = robot.default_joint_pos[robot.driven[motor]]
    targets, angles = default + values[:, 1:2], default + values[:, 2:3]
    return Recording(path.name, values[:, 0], [motor], targets, angles, settings.get("kp"), settings.get("kd"))


def _leg_by_leg(robot: RobotLayout) -> list[int]:
    """The motors in the order front left, front right, back left, back right, each leg from its hip outward."""
    places = robot.joint_anchors[robot.driven]
    legs = np.array_split(np.arange(len(places)), len(robot.foot_ids))
    middle = np.mean([places[leg[0], :2] for leg in legs], axis=0)
    legs.sort(key=lambda leg: tuple(places[leg[0], :2] < middle))
    return np.concatenate(legs).tolist()


def _read_pace(path: Path, robot: RobotLayout) -> Recording:
    try:
        data = torch.load(path, map_location="cpu", weights_only=True)
        times, targets, angles = (np.asarray(data[key], dtype=float) for key in ("time", "des_dof_pos", "dof_pos"))
    except Exception as error:
        raise ShappyError(
            f"{path} is not a dict of the tensors time, dof_pos and des_dof_pos ({type(error).__name__})"
        ) from None
    if not targets.shape == angles.shape == (times.size, len(robot.driven)):
        raise ShappyError(
            f"{path} has angles of shape {angles.shape} at {times.size} times, and the robot has "
            f"{len(robot.driven)} motors"
        )
    return Recording(path.name, times.ravel(), _leg_by_leg(robot), targets, angles)


def _check(path: Path, recording: Recording, robot: RobotLayout) -> None:
    times = recording.times
    if not all(np.isfinite(values).all() for values in (times, recording.targets, recording.angles)):
        raise ShappyError(f"{path} holds values that are not finite")
    if len(times) < 2 or np.diff(times).min() < 0:
        raise ShappyError(f"the times in {path} must rise from row to row")
    if not _LEAST_SECONDS <= np.ptp(times) <= _MOST_SECONDS or np.median(np.diff(times)) > _LONGEST_PERIOD:
        raise ShappyError(
            f"{path} has {len(times)} rows over {np.ptp(times):g} s. A recording must last from {_LEAST_SECONDS:g} to "
            f"{_MOST_SECONDS:g} s, at {1 / _LONGEST_PERIOD:g} Hz or more"
        )
    if np.abs(recording.angles).max() > _LARGEST_ANGLE:
        raise ShappyError(f"{path} has an angle of {np.abs(recording.angles).max():g}; angles are in radians")
    if np.ptp(recording.targets, axis=0).max() == 0:
        raise ShappyError(f"the command in {path} never changes, so it says nothing about the motor")
    limits = robot.joint_limits[robot.driven][recording.motors]
    typical = np.median(recording.angles, axis=0)
    for motor, angle, (low, high) in zip(recording.motors, typical, limits, strict=True):
        if not low - 0.1 <= angle <= high + 0.1:
            raise ShappyError(
                f"{path} has {list(robot.actuators)[motor]} at {angle:.2f} rad, outside this robot's range of "
                f"{low:.2f} to {high:.2f}. Is it a recording of another robot?"
            )


def read_recording(path: Path, robot: RobotLayout) -> Recording:
    readers = {".csv": _read_csv, ".pt": _read_pace}
    if not path.is_file():
        raise ShappyError(f"the recording {path} does not exist")
    if path.suffix.lower() not in readers:
        raise ShappyError(f"{path} is neither a .csv sweep nor a .pt file in PACE's format")
    recording = readers[path.suffix.lower()](path, robot)
    _check(path, recording, robot)
    return recording
