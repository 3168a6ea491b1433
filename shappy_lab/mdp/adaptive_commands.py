"""After Margolis: velocity commands that spread outward from what the robot can already track."""

from typing import TYPE_CHECKING, Annotated

import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import Fraction, NonNegative, Positive, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.managers import CommandTerm
from shappy_lab.mdp.commands import UniformVelocityCommand, UniformVelocityCommandCfg
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


class GridAdaptiveVelocityCommand(UniformVelocityCommand):
    """Forward speed and yaw rate come from a weighted grid of cells. A well-tracked cell opens its neighbours."""

    checkpointed = (*UniformVelocityCommand.checkpointed, "weights")

    fixed_fields = ("limits", "num_bins", "neighbourhood", "ranges")

    def __init__(self, cfg: "GridAdaptiveVelocityCommandCfg", env: "ManagerBasedRLEnv") -> None:
        super().__init__(cfg, env)
        self._limits = torch.tensor(cfg.limits, device=env.device)
        self._width = 2 * self._limits / cfg.num_bins
        centres = (torch.arange(cfg.num_bins, device=env.device)[:, None] + 0.5) * self._width - self._limits
        start = self.ranges[[0, 2]]
        inside = (centres >= start[:, 0]) & (centres <= start[:, 1])
        self.weights = torch.outer(inside[:, 0].float(), inside[:, 1].float())
        """(forward speed, yaw rate)."""
        if not self.weights.any():
            raise ConfigError("ranges.lin_vel_x and ranges.ang_vel_z, the cells that start open, hold no cell's centre")
        self._reach = [int(cfg.neighbourhood / width) for width in self._width.tolist()]
        self._cell, self._tracked = env.sim.zeros(dtype=torch.long), env.sim.zeros(2)

    def record_step(self) -> None:
        self._tracked += torch.exp(-(self.metrics() / self.cfg.tracking_std).square()).nan_to_num()

    def _judge(self, mask: Tensor) -> None:
        # Dividing by the whole window makes a fall, or any early end, a failure.
        linear, yaw = (self._tracked * self._env.step_dt / self.cfg.resampling_time_range[1]).unbind(1)
        success = mask & (linear > self.cfg.thresholds[0]) & (yaw > self.cfg.thresholds[1])
        hits = torch.zeros_like(self.weights).view(-1).index_add_(0, self._cell, success.float()).view_as(self.weights)
        window = [2 * reach + 1 for reach in self._reach]
        around = torch.nn.functional.avg_pool2d(hits[None], window, 1, self._reach, divisor_override=1)[0]
        self.weights.copy_((self.weights + self.cfg.increment * (hits + around)).clamp(max=1))
        put(self._tracked, mask, 0.0)

    def reset(self, mask: Tensor) -> None:
        self._judge(mask)

    def resample(self, mask: Tensor) -> None:
        self._judge(mask)
        total, bins = self.weights.flatten().cumsum(0), self.cfg.num_bins
        dice = torch.rand(3, self.num_envs, device=self.device)
        cell = torch.searchsorted(total, dice[0] * total[-1], right=True).clamp(max=bins**2 - 1)
        speed, rate = ((torch.stack([cell // bins, cell % bins]) + dice[1:]).T * self._width - self._limits).unbind(1)
        put(self._cell, mask, cell)
        put(self.command, mask, torch.stack([speed, self._draw()[:, 1], rate], dim=1))


@configclass
class GridAdaptiveVelocityCommandCfg(UniformVelocityCommandCfg):
    """`ranges` gives the cells that start open, and the sideways speed."""

    class_type: type[CommandTerm] = GridAdaptiveVelocityCommand
    limits: tuple[Positive, Positive] = (10.0, 10.0)
    """The grid spans ± these, in forward speed and in yaw rate."""
    num_bins: Annotated[int, Field(gt=0, le=1001)] = 51
    tracking_std: Positive = 0.5
    thresholds: tuple[Fraction, Fraction] = (0.8, 0.5)
    """A command is a success if exp(−error² / tracking_std²), averaged over its window, exceeds these: linear, yaw."""
    increment: Fraction = 0.2
    neighbourhood: NonNegative = 0.5
    """A success raises its own cell, and then every cell within this on both axes."""

    def check(self) -> None:
        if self.heading_command or self.rel_standing_envs or self.zero_axis_probability or self.dead_band:
            raise ConfigError(
                "the grid decides the command, so it takes no heading, standing, zero-axis or dead-band setting"
            )
        if self.resampling_time_range[0] != self.resampling_time_range[1]:
            raise ConfigError(
                "resampling_time_range must be one value, because it is the window that success is judged over"
            )
