"""On-robot controllers. A robot's package registers one, with its file format and a replica of its behaviour."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from shappy_lab.errors import ShappyError, unknown_name
from shappy_lab.scene import ArticulationCfg
from shappy_lab.scene.motor_model import MotorModel

if TYPE_CHECKING:
    from torch import Tensor

    from shappy_lab.runs.policy import TrainedPolicy

Floats = NDArray[np.float64]
Ids = NDArray[np.intp]


class ExportRefused(ShappyError):
    """The format cannot express this policy, or its reader would misread it."""


Files = dict[str, bytes]
"""What a controller reads, by its place in the export's folder."""


@dataclass(frozen=True)
class Sensed:
    """What some robots measure in one tick, and the stick's command."""

    gyro: Floats
    gravity: Floats
    command: Floats
    angles: Floats
    speeds: Floats


class Replica(Protocol):
    """A policy's files running under their controller's rules, on a batch of robots."""

    joint_names: list[str]
    """The order of all its values for joints."""
    period: float
    """Seconds between ticks."""
    stiffness: Floats
    damping: Floats
    default_pose: Floats
    idle_seconds: float
    """At start-up the robot holds the default pose for this long, with `idle_gains`."""
    idle_gains: tuple[Floats, Floats]
    fade_seconds: float
    """Then the policy runs without a command for this long. A controller may fade its actions in meanwhile."""

    def start(self, count: int) -> None:
        """Activate the controller on `count` robots."""

    def tick(self, ids: Ids, sensed: Sensed, fade: float) -> Floats:
        """Joint targets for the robots `ids`."""

    def infer(self, observations: "Tensor") -> "Tensor":
        """The network's next output for all robots, from whole observation vectors."""


@dataclass(frozen=True)
class Hardware:
    """What is known of the real robot. The hardware protocol simulates it."""

    motor: MotorModel
    stall_torque: float
    no_load_speed: float
    backlash: float
    """Play to each side, in rad."""
    imu_delay: float
    """In s. It is rounded to whole control steps."""
    tilt_stop: float
    """The tilt, in rad, at which the controller switches the motors off."""


class Controller(ABC):
    name: str
    """Also the name of its export format."""
    robot: ArticulationCfg
    """The robot that a policy file is judged on when it comes without a run."""
    hardware: Hardware | None = None
    filenames: tuple[str, ...]

    @abstractmethod
    def export(self, policy: "TrainedPolicy") -> Files:
        """The controller's files. Raises `ExportRefused`, with the reason."""

    @abstractmethod
    def load(self, files: Files) -> Replica:
        """Read them as the controller would. Raises `ShappyError` where it would fail or misbehave."""

    def read(self, path: Path) -> Files:
        """From an export's folder, or from the file itself if the controller has only one."""
        if len(self.filenames) == 1 and not path.is_dir():
            return {self.filenames[0]: path.read_bytes()}
        for name in self.filenames:
            if not (path / name).is_file():
                raise ShappyError(f"the {self.name} controller reads a folder with {name}, which this is not")
        return {name: (path / name).read_bytes() for name in self.filenames}


CONTROLLERS: dict[str, Controller] = {}


def register_controller(controller: Controller) -> None:
    CONTROLLERS[controller.name] = controller


def get_controller(name: str) -> Controller:
    if name not in CONTROLLERS:
        raise ShappyError(unknown_name("controller", name, CONTROLLERS))
    return CONTROLLERS[name]
