"""What the scene asks of a sensor."""

from typing import TYPE_CHECKING

import mujoco
from torch import Tensor

from shappy_lab.config import EntryCfg, configclass

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene
    from shappy_lab.scene.layout import RobotLayout


class Sensor:
    def record_step(self) -> None:
        """Take in the physics step that has just run."""

    def tick(self, restart: bool = False) -> None:
        """Do any work that is due on the sensor's own clock. It runs after the step, outside of any recording."""

    def reset(self, mask: Tensor) -> None:
        """Forget the chosen environments' past."""


@configclass
class SensorCfg(EntryCfg):
    def prepare(self, name: str, spec: mujoco.MjSpec, model: mujoco.MjModel, layout: "RobotLayout") -> None:
        """Check this config against the robot, and add to `spec` what the sensor needs. `model` is `spec` so far."""

    def create(self, name: str, scene: "InteractiveScene") -> Sensor:
        raise NotImplementedError
