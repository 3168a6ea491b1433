"""Protocols: the physics of an evaluation. They are fixed, so that results compare whatever a task trains on."""

import math
from dataclasses import dataclass, replace

from shappy_lab.deploy.controllers import CONTROLLERS, Hardware
from shappy_lab.errors import ShappyError
from shappy_lab.scene import ActuatorCfg, ArticulationCfg, TerrainGeneratorCfg
from shappy_lab.sim import SimulationCfg


@dataclass(frozen=True)
class Protocol:
    name: str
    solref: tuple[float, float]
    solimp: tuple[float, float, float]
    minor_colliders: bool
    action_delay: float
    kick_speed: float
    dt: float = 0.004
    hardware: Hardware | None = None
    """What was measured on the real robot. Without it, motors are ideal and torque-limited, and sensors are prompt."""

    def for_robot(self, cfg: ArticulationCfg) -> "Protocol":
        """The hardware protocol takes its figures from the robot's controller. The others suit any robot."""
        if self.name != "hardware" or self.hardware is not None:
            return self
        hardware = CONTROLLERS[cfg.controller].hardware if cfg.controller in CONTROLLERS else None
        if hardware is None:
            raise ShappyError("the hardware protocol needs a robot whose controller has measured hardware; use strict")
        return replace(self, hardware=hardware, action_delay=hardware.motor.delay)

    def imu_lag(self, period: float) -> int:
        """In control steps."""
        return 0 if self.hardware is None else round(self.hardware.imu_delay / period)

    @property
    def tilt_stop(self) -> float:
        return math.pi if self.hardware is None else self.hardware.tilt_stop

    def terrain(self) -> TerrainGeneratorCfg:
        return TerrainGeneratorCfg(solref=self.solref, solimp=self.solimp)

    def simulation(self, own: SimulationCfg, period: float) -> SimulationCfg:
        """A converged solver. The run's integrator and gravity stay, and so does a time step that it had to shorten."""
        dt = period / max(1, math.ceil(period / min(self.dt, own.dt) - 1e-6))
        return own.replace(
            dt=dt,
            iterations=100,
            ls_iterations=50,
            impratio=SimulationCfg().impratio,
            device="cpu",
            backend="mujoco",
            compile=False,
        )

    def motor(self, cfg: ActuatorCfg) -> ActuatorCfg:
        if self.hardware is None:
            return cfg.replace(velocity_limit=None, saturation_effort=None, backlash=0.0)
        return self.hardware.motor.apply_to(cfg).replace(
            velocity_limit=self.hardware.no_load_speed,
            saturation_effort=self.hardware.stall_torque,
            backlash=self.hardware.backlash,
        )

    def robot(self, cfg: ArticulationCfg) -> ArticulationCfg:
        motors = {name: self.motor(motor) for name, motor in cfg.actuators.items() if motor is not None}
        disabled = cfg.disabled_colliders + ([] if self.minor_colliders else cfg.minor_colliders)
        return cfg.replace(actuators=motors, battery=None, disabled_colliders=disabled)


_STRICT = Protocol("strict", (0.01, 1.0), (0.9, 0.95, 0.001), minor_colliders=True, action_delay=0.016, kick_speed=0.3)
PROTOCOLS = {
    # The standard contact is the mean of the official Pupper model's soft geoms and MuJoCo's default ground.
    "standard": Protocol(
        "standard", (0.02, 1.0), (0.4575, 0.975, 0.016), minor_colliders=False, action_delay=0.0, kick_speed=0.0
    ),
    "strict": _STRICT,
    "hardware": replace(_STRICT, name="hardware", dt=0.002),
}
