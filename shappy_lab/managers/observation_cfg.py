"""Describing observations."""

from typing import Annotated, Literal, Self

import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import Bounds, Cfg, EntryCfg, Finite, NonNegative, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.managers.term import ManagerTermBaseCfg

Steps = Annotated[int, Field(ge=0, le=1000)]


@configclass
class NoiseCfg(Cfg):
    def apply(self, value: Tensor) -> Tensor:
        raise NotImplementedError


@configclass
class UniformNoiseCfg(NoiseCfg):
    n_min: Finite = -1.0
    n_max: Finite = 1.0

    def apply(self, value: Tensor) -> Tensor:
        return value + self.n_min + (self.n_max - self.n_min) * torch.rand_like(value)


@configclass
class GaussianNoiseCfg(NoiseCfg):
    mean: Finite = 0.0
    std: NonNegative = 1.0

    def apply(self, value: Tensor) -> Tensor:
        return value + self.mean + self.std * torch.randn_like(value)


@configclass
class ObservationTermCfg(ManagerTermBaseCfg):
    """A term's value passes through noise, clip, scale, delay and history, in that order."""

    noise: NoiseCfg | None = None
    clip: Bounds | None = None
    scale: Finite | tuple[Finite, ...] | None = None
    delay_range: tuple[Steps, Steps] = (0, 0)
    """Control steps of delay, drawn for each episode. Terms of a group with the same range share the draw."""
    history_length: Steps = 0
    """Frames to stack, unless the group sets a length."""
    history_fill: Finite | tuple[Finite, ...] | None = None
    """What frames from before the episode hold. `None` repeats the episode's first frame."""

    def check(self) -> None:
        if self.delay_range[0] > self.delay_range[1]:
            raise ConfigError(f"delay_range {self.delay_range} must have its lower bound first")


@configclass
class ObservationGroupCfg(EntryCfg):
    """Subclass it and add terms as fields. The group is their concatenation, in declaration order."""

    enable_corruption: bool = False
    """Whether the terms' noise is applied."""
    concatenate_terms: Literal[True] = True
    history_length: Steps | None = None
    history_layout: Literal["by_term", "by_frame"] = "by_term"
    """`by_term` is Isaac Lab's: each term's frames together, oldest first. `by_frame` is whole frames, newest first."""

    def with_terms(self, **terms: ObservationTermCfg) -> Self:
        """A copy with these terms added, for a group that needs no class of its own."""
        return self.replace(**terms)


@configclass
class ImageGroupCfg(EntryCfg):
    """A camera's latest image as a group of its own: (num_envs, channels, height, width)."""

    sensor_name: str = "camera"
