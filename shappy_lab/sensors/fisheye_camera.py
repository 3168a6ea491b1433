"""A colour camera with an equidistant fisheye lens, in a world whose colours and light change with each episode."""

import math
from typing import TYPE_CHECKING, ClassVar, Self

import torch
from torch import Tensor

from shappy_lab.config import Fraction, NonNegative, NonNegativeRange, PositiveRange, configclass
from shappy_lab.sensors.camera import BLANK, Camera, CameraCfg
from shappy_lab.tensors import put, uniform

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene


@configclass
class FisheyeCameraCfg(CameraCfg):
    """A pixel's distance from the centre is proportional to its angle from the axis. Nothing has a texture."""

    horizontal_fov_range: PositiveRange = (160.0, 160.0)
    albedo_range: NonNegativeRange = (0.2, 0.9)
    """Of red, green and blue, for the floor and for the obstacles. This and the light are drawn for each episode."""
    box_variation: Fraction = 0.1
    """How much one box may be darker or lighter than the others."""
    ambient_range: NonNegativeRange = (0.2, 0.5)
    diffuse_range: NonNegativeRange = (0.3, 0.8)
    light_elevation_range: NonNegativeRange = (0.6, 1.5)
    """In rad. The light comes from any side."""
    noise_std: NonNegative = 0.01
    """As a share of full brightness."""

    input_name: ClassVar[str] = "image"
    widest_fov: ClassVar[float] = 250.0

    def nominal(self) -> Self:
        """Colours and light stay random, since a real room has no nominal ones."""
        return super().nominal().replace(noise_std=0.0)

    def create(self, name: str, scene: "InteractiveScene") -> "FisheyeCamera":
        return FisheyeCamera(name, self, scene)


class FisheyeCamera(Camera):
    """Its images are red, green and blue, each as brightness − 0.5."""

    def __init__(self, name: str, cfg: FisheyeCameraCfg, scene: "InteractiveScene") -> None:
        from shappy_lab.sensors.renderer import FisheyeRenderer

        super().__init__(name, cfg, scene, channels=3)
        self._renderer = FisheyeRenderer(cfg, scene)
        zeros = scene.sim.zeros
        self.colours = zeros(self._renderer.num_ground_geoms, 3)
        """Of the floor, and then of the boxes."""
        self.light = zeros(3, 3)
        """Its direction, its ambient colour and its diffuse colour."""

    def picture(self, index: int) -> Tensor:
        return self.images()[index].permute(1, 2, 0) + 0.5

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        cfg = self.cfg

        def draw(bounds: tuple[float, float], *shape: int) -> Tensor:
            return uniform(bounds, len(mask), *shape, device=mask.device)

        shades = 1 + draw((-cfg.box_variation, cfg.box_variation), self.colours.shape[1] - 1, 1)
        put(self.colours, mask, torch.cat([draw(cfg.albedo_range, 1, 3), draw(cfg.albedo_range, 1, 3) * shades], dim=1))
        azimuth = draw((-math.pi, math.pi))
        elevation = draw(cfg.light_elevation_range)
        level = elevation.cos()
        direction = torch.stack([level * azimuth.cos(), level * azimuth.sin(), -elevation.sin()], dim=1)
        tint = draw((0.85, 1.0), 3)
        ambient = tint * draw(cfg.ambient_range, 1)
        put(self.light, mask, torch.stack([direction, ambient, tint * draw(cfg.diffuse_range, 1)], dim=1))

    def _develop(self, qpos: Tensor) -> None:
        if self.covered:
            self._frames.fill_(BLANK)
            return
        self._renderer.paint(self.colours, *self.light.unbind(dim=1))
        frame = self._renderer.render(qpos, self.pos, self.pitch, self.horizontal_fov) - 0.5
        if self.cfg.noise_std:
            frame = (frame + self.cfg.noise_std * torch.randn_like(frame)).clamp(-0.5, 0.5)
        self._frames[:] = frame
