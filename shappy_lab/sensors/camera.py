"""What all cameras on the robot share: a frame rate of their own, latency and randomised mounting."""

import math
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import mujoco
import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import NonNegative, NonNegativeRange, Positive, PositiveRange, configclass, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.sensors.sensor import Sensor, SensorCfg
from shappy_lab.tensors import put, uniform

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene
    from shappy_lab.scene.layout import RobotLayout

Pixels = Annotated[int, Field(gt=0, le=1024)]
BLANK = 0.5
"""The value of a pixel that shows nothing."""


@configclass
class CameraCfg(SensorCfg):
    body_name: str | None = None
    """What it is fixed to, and does not see. `None` is the torso."""
    pos: tuple[float, float, float] = (0.0, 0.0, 0.0)
    pitch: float = 0.0
    """How far down from the body's x axis it looks, in rad."""
    width: Pixels = 48
    height: Pixels = 48
    horizontal_fov_range: PositiveRange = (87.0, 87.0)
    """In degrees. This, the latency and the errors of mounting are drawn for each episode."""
    pos_error: NonNegative = 0.0
    """Up to this much along each axis, in m."""
    pitch_error: NonNegative = 0.0
    update_period: Positive = 0.1
    """Seconds between frames: a whole number of control steps."""
    latency_range: NonNegativeRange = (0.1, 0.1)
    """How old a frame is when it arrives, in s, rounded to control steps."""
    max_boxes: Annotated[int, Field(gt=0, le=4096)] = 256
    """Of a tile with more boxes than this, the nearest are shown."""

    input_name: ClassVar[str]
    """Of its image in an exported policy."""
    widest_fov: ClassVar[float]

    def check(self) -> None:
        if self.horizontal_fov_range[1] >= self.widest_fov or self.horizontal_fov_range[0] < 5:
            fov = self.horizontal_fov_range
            raise ConfigError(f"horizontal_fov_range {fov} must be from 5 to {self.widest_fov:g} degrees")
        if max(abs(self.pitch), self.pitch_error) > math.pi:
            raise ConfigError("pitch and pitch_error are in radians, and at most π")
        if self.latency_range[1] > 2:
            raise ConfigError(f"latency_range {self.latency_range} goes over 2; it is in seconds")

    def nominal(self) -> Self:
        """This camera without noise, and in the middle of every range."""
        fov, latency = sum(self.horizontal_fov_range) / 2, sum(self.latency_range) / 2
        ranges = {"horizontal_fov_range": (fov, fov), "latency_range": (latency, latency)}
        return self.replace(pos_error=0.0, pitch_error=0.0, **ranges)

    def pixel_meaning(self) -> dict[str, Any]:
        """The settings that decide what a pixel's value stands for."""
        return {}

    def body(self, layout: "RobotLayout") -> int:
        """Its body in the model."""
        links = [0] if self.body_name is None else match_names(self.body_name, layout.body_names, "body")
        if len(links) > 1:
            raise ConfigError(f"body_name '{self.body_name}' matches {len(links)} bodies, and a camera sits on one")
        return int(layout.link_bodies[links[0]])

    def prepare(self, name: str, spec: mujoco.MjSpec, model: mujoco.MjModel, layout: "RobotLayout") -> None:
        self.body(layout)


class Camera(Sensor):
    """All robots get a frame in the same step, so nothing is rendered in the others.

    Latency is a render of the pose that the robot had that long ago. A new episode is blind until the next frame.
    """

    def __init__(self, name: str, cfg: CameraCfg, scene: "InteractiveScene", channels: int) -> None:
        self.cfg: Any = cfg
        self._sim = scene.sim
        self._step_dt = scene.step_dt
        zeros = scene.sim.zeros
        self.period = round(cfg.update_period / scene.step_dt)
        """In control steps."""
        if abs(cfg.update_period / scene.step_dt - self.period) > 1e-6 or self.period < 1:
            raise ConfigError(
                f"env.scene.{name}: update_period {cfg.update_period:g} is not a multiple of the control period, "
                f"{scene.step_dt:g} s"
            )
        self.shape = channels, cfg.height, cfg.width
        self.captures = 0
        self.covered = False
        """Set it to blank every later frame, and see whether a policy needs them."""
        self.blind = ~zeros(dtype=torch.bool)
        """The robots that have had no frame in this episode."""
        self.pos, self.pitch, self.horizontal_fov = zeros(3), zeros(), zeros()
        self._lag, self._age = zeros(dtype=torch.long), zeros(dtype=torch.long)
        self._past = zeros(1 + round(cfg.latency_range[1] / scene.step_dt), scene.sim.model.nq)
        self._frames = zeros(*self.shape) + BLANK
        self._nominal_pos = torch.tensor(cfg.pos, device=scene.device)
        self._wait = 0

    def images(self) -> Tensor:
        """What a policy is given, from −0.5 to 0.5: (num_envs, channels, height, width)."""
        return torch.where(self.blind[:, None, None, None], BLANK, self._frames)

    def picture(self, index: int) -> Tensor:
        """One robot's newest frame for the eye, in RGB from 0 to 1: (height, width, 3)."""
        raise NotImplementedError

    def record_step(self) -> None:
        self._past.copy_(torch.cat([self._sim.qpos[:, None].float(), self._past[:, :-1]], dim=1))
        self._age += 1

    def reset(self, mask: Tensor) -> None:
        cfg, count, device = self.cfg, len(mask), mask.device
        put(self.pos, mask, self._nominal_pos + uniform((-cfg.pos_error, cfg.pos_error), count, 3, device=device))
        put(self.pitch, mask, cfg.pitch + uniform((-cfg.pitch_error, cfg.pitch_error), count, device=device))
        put(self.horizontal_fov, mask, uniform(cfg.horizontal_fov_range, count, device=device))
        put(self._lag, mask, (uniform(cfg.latency_range, count, device=device) / self._step_dt).round().long())
        put(self._age, mask, 0)
        self.blind |= mask

    def tick(self, restart: bool = False) -> None:
        self._wait = 0 if restart else self._wait - 1
        if self._wait <= 0:
            self._wait = self.period
            self._capture()

    def _capture(self) -> None:
        lag = torch.minimum(self._lag, self._age - 1).clamp(min=0)
        past = self._past.gather(1, lag[:, None, None].expand(-1, 1, self._past.shape[2]))[:, 0]
        self._develop(torch.where(lag[:, None] == 0, self._sim.qpos.float(), past))
        self.blind.zero_()
        self.captures += 1

    def _develop(self, qpos: Tensor) -> None:
        """Render the robots at `qpos` into `_frames`."""
        raise NotImplementedError
