"""A depth camera on the robot, with its own frame rate, latency, noise and randomised mounting."""

import math
from typing import TYPE_CHECKING, Annotated, Self

import mujoco
import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import Fraction, NonNegative, NonNegativeRange, Positive, PositiveRange, configclass, match_names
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
class DepthCameraCfg(SensorCfg):
    """Depth is measured along the optical axis. A miss, a dropped pixel and anything too far read as the far clip."""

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
    num_frames: Annotated[int, Field(gt=0, le=16)] = 1
    """How many of the latest frames are stacked, newest first."""
    clipping_range: NonNegativeRange = (0.0, 2.0)
    noise_std: NonNegative = 0.01
    """In m."""
    dropout_probability: Fraction = 0.01
    max_boxes: Annotated[int, Field(gt=0, le=4096)] = 256
    """Of a tile with more boxes than this, the nearest are shown."""

    def check(self) -> None:
        if self.horizontal_fov_range[1] >= 170 or self.horizontal_fov_range[0] < 5:
            raise ConfigError(f"horizontal_fov_range {self.horizontal_fov_range} must be from 5 to 170 degrees")
        if max(abs(self.pitch), self.pitch_error) > math.pi:
            raise ConfigError("pitch and pitch_error are in radians, and at most π")
        if self.clipping_range[0] == self.clipping_range[1]:
            raise ConfigError("clipping_range must end beyond its start")
        if self.latency_range[1] > 2:
            raise ConfigError(f"latency_range {self.latency_range} goes over 2; it is in seconds")

    def nominal(self) -> Self:
        """This camera without noise, and in the middle of every range."""
        fov, latency = sum(self.horizontal_fov_range) / 2, sum(self.latency_range) / 2
        quiet = dict.fromkeys(("pos_error", "pitch_error", "noise_std", "dropout_probability"), 0.0)
        return self.replace(horizontal_fov_range=(fov, fov), latency_range=(latency, latency), **quiet)

    def body(self, layout: "RobotLayout") -> int:
        """Its body in the model."""
        links = [0] if self.body_name is None else match_names(self.body_name, layout.body_names, "body")
        if len(links) > 1:
            raise ConfigError(f"body_name '{self.body_name}' matches {len(links)} bodies, and a camera sits on one")
        return int(layout.link_bodies[links[0]])

    def prepare(self, name: str, spec: mujoco.MjSpec, model: mujoco.MjModel, layout: "RobotLayout") -> None:
        self.body(layout)

    def create(self, name: str, scene: "InteractiveScene") -> "DepthCamera":
        steps = self.update_period / scene.step_dt
        if abs(steps - round(steps)) > 1e-6 or round(steps) < 1:
            raise ConfigError(
                f"env.scene.{name}: update_period {self.update_period:g} is not a multiple of the control period, "
                f"{scene.step_dt:g} s"
            )
        return DepthCamera(self, scene)


class DepthCamera(Sensor):
    """All robots get a frame in the same step, so nothing is rendered in the others.

    Latency is a render of the pose that the robot had that long ago. A new episode is blind until the next frame.
    """

    def __init__(self, cfg: DepthCameraCfg, scene: "InteractiveScene") -> None:
        from shappy_lab.sensors.depth_renderer import DepthRenderer

        self.cfg, self._sim, self._step_dt, zeros = cfg, scene.sim, scene.step_dt, scene.sim.zeros
        self.period = round(cfg.update_period / scene.step_dt)
        """In control steps."""
        self.captures = 0
        self.covered = False
        """Set it to blank every later frame, and see whether a policy needs them."""
        self.blind = ~zeros(dtype=torch.bool)
        """The robots that have had no frame in this episode."""
        self.pos, self.pitch, self.horizontal_fov = zeros(3), zeros(), zeros()
        self._lag, self._age = zeros(dtype=torch.long), zeros(dtype=torch.long)
        self._past = zeros(1 + round(cfg.latency_range[1] / scene.step_dt), scene.sim.model.nq)
        self._frames = zeros(cfg.num_frames, cfg.height, cfg.width) + BLANK
        self._nominal_pos = torch.tensor(cfg.pos, device=scene.device)
        self._renderer, self._wait = DepthRenderer(cfg, scene), 0

    def images(self) -> Tensor:
        """The latest frames, as depth / far clip − 0.5: (num_envs, frames, height, width)."""
        return torch.where(self.blind[:, None, None, None], BLANK, self._frames)

    @property
    def depth(self) -> Tensor:
        """The newest frame in m: (num_envs, height, width)."""
        return (self.images()[:, 0] + 0.5) * self.cfg.clipping_range[1]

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
        cfg, (near, far) = self.cfg, self.cfg.clipping_range
        lag = torch.minimum(self._lag, self._age - 1).clamp(min=0)
        past = self._past.gather(1, lag[:, None, None].expand(-1, 1, self._past.shape[2]))[:, 0]
        qpos = torch.where(lag[:, None] == 0, self._sim.qpos.float(), past)
        depth = self._renderer.render(qpos, self.pos, self.pitch, self.horizontal_fov)
        missing = ~(depth > 0) | self.covered  # the renderer's miss is 0
        if cfg.dropout_probability:
            missing |= torch.rand_like(depth) < cfg.dropout_probability
        if cfg.noise_std:
            depth = depth + cfg.noise_std * torch.randn_like(depth)
        frame = (depth.clamp(near, far) / far - 0.5).masked_fill_(missing, BLANK)
        if cfg.num_frames > 1:
            self._frames[:, 1:] = self.images()[:, :-1]
        self._frames[:, 0] = frame
        self.blind.zero_()
        self.captures += 1
