"""A pinhole depth camera, with noise and dropped pixels."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import Fraction, NonNegative, NonNegativeRange, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.sensors.camera import BLANK, Camera, CameraCfg

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene


@configclass
class DepthCameraCfg(CameraCfg):
    """Depth is measured along the optical axis. A miss, a dropped pixel and anything too far read as the far clip."""

    num_frames: Annotated[int, Field(gt=0, le=16)] = 1
    """How many of the latest frames are stacked, newest first."""
    clipping_range: NonNegativeRange = (0.0, 2.0)
    noise_std: NonNegative = 0.01
    """In m."""
    dropout_probability: Fraction = 0.01

    input_name: ClassVar[str] = "depth"
    widest_fov: ClassVar[float] = 170.0

    def check(self) -> None:
        super().check()
        if self.clipping_range[0] == self.clipping_range[1]:
            raise ConfigError("clipping_range must end beyond its start")

    def nominal(self) -> Self:
        return super().nominal().replace(noise_std=0.0, dropout_probability=0.0)

    def pixel_meaning(self) -> dict[str, Any]:
        return {"far_clip": self.clipping_range[1]}

    def create(self, name: str, scene: "InteractiveScene") -> "DepthCamera":
        return DepthCamera(name, self, scene)


class DepthCamera(Camera):
    """Its images are the latest frames, as depth / far clip − 0.5."""

    def __init__(self, name: str, cfg: DepthCameraCfg, scene: "InteractiveScene") -> None:
        from shappy_lab.sensors.renderer import DepthRenderer

        super().__init__(name, cfg, scene, cfg.num_frames)
        self._renderer = DepthRenderer(cfg, scene)

    @property
    def depth(self) -> Tensor:
        """The newest frame in m: (num_envs, height, width)."""
        return (self.images()[:, 0] + 0.5) * self.cfg.clipping_range[1]

    def picture(self, index: int) -> Tensor:
        """Near things are bright."""
        return (0.5 - self.images()[index, 0, ..., None]).expand(-1, -1, 3)

    def _develop(self, qpos: Tensor) -> None:
        cfg = self.cfg
        near, far = cfg.clipping_range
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
