"""On-robot controllers. A robot's package registers one, with its file format and a replica of its behaviour."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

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


class Replica(Protocol):
    """A policy file running under its controller's rules, on a batch of robots. Joints are in the model's order."""

    period: float
    """Seconds between ticks."""
    stiffness: float
    damping: float
    default_pose: Floats
    idle_seconds: float
    """At start-up the robot holds the default pose for this long, with `idle_gains`."""
    idle_gains: tuple[float, float]
    fade_seconds: float
    """Then the actions fade in over this long."""

    def start(self, count: int) -> None:
        """Activate the controller on `count` robots."""

    def tick(self, ids: Ids, gyro: Floats, gravity: Floats, command: Floats, angles: Floats, fade: float) -> Floats:
        """Joint targets for the robots `ids`, from their readings."""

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

    @abstractmethod
    def export(self, policy: "TrainedPolicy") -> dict[str, Any]:
        """The contents of the controller's JSON file. Raises `ExportRefused`, with the reason."""

    @abstractmethod
    def load(self, document: dict[str, Any]) -> Replica:
        """Read such a file as the controller would. Raises `ShappyError` where it would fail or misbehave."""


CONTROLLERS: dict[str, Controller] = {}


def register_controller(controller: Controller) -> None:
    CONTROLLERS[controller.name] = controller


def get_controller(name: str) -> Controller:
    if name not in CONTROLLERS:
        raise ShappyError(unknown_name("controller", name, CONTROLLERS))
    return CONTROLLERS[name]
