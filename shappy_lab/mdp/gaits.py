"""After Walk These Ways: a gait clock with a commanded swing height, and the rewards that follow it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Fraction, NonNegativeRange, Positive, PositiveRange, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.managers import CommandTerm, CommandTermCfg, SceneEntityCfg
from shappy_lab.mdp.observations import foot_clearance
from shappy_lab.tensors import put, uniform

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


class SwingHeightCommand(CommandTerm):
    """The command is the swing height in m, the step frequency in Hz, and sin 2πφ of each foot's phase φ.

    A foot stands for φ in [0, 0.5) and swings for φ in [0.5, 1).
    """

    fixed_fields = ("phase_offsets",)

    def __init__(self, cfg: SwingHeightCommandCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        layout = env.scene.robot.layout
        offsets = cfg.phase_offsets or [0.5 * diagonal for diagonal in layout.foot_diagonals]
        if len(offsets) != len(layout.foot_ids):
            raise ConfigError(f"phase_offsets needs one value for each of {', '.join(layout.foot_names)}")
        self._offsets, self.clock = torch.tensor(offsets, device=env.device), env.sim.zeros()
        self.command = env.sim.zeros(2 + len(offsets))

    @property
    def phase(self) -> Tensor:
        return (self.clock[:, None] + self._offsets) % 1

    def mirror(self) -> tuple[list[int], list[float]]:
        layout = self._env.scene.robot.layout
        twins = [2 + layout.foot_ids.index(layout.mirrored_links()[foot]) for foot in layout.foot_ids]
        return [0, 1, *twins], [1.0] * (2 + len(twins))

    def stance(self) -> Tensor:
        """Whether each foot should stand, smoothed by a normal distribution at both ends."""

        def after(moment: float) -> Tensor:
            return torch.special.ndtr((self.phase - moment) / self.cfg.smoothing)

        return after(0.0) * (1 - after(0.5)) + after(1.0) * (1 - after(1.5))

    def reset(self, mask: Tensor) -> None:
        put(self.clock, mask, 0.0)

    def resample(self, mask: Tensor) -> None:
        drawn = [
            uniform(b, self.num_envs, device=self.device) for b in (self.cfg.height_range, self.cfg.frequency_range)
        ]
        put(self.command[:, :2], mask, torch.stack(drawn, dim=1))

    def record_step(self) -> None:
        self.clock.copy_((self.clock + self.command[:, 1] * self._env.step_dt) % 1)

    def update(self) -> None:
        self.command[:, 2:] = torch.sin(2 * math.pi * self.phase)

    def drive(self, velocity: Tensor) -> None:
        """On a course, the middle of both ranges."""
        self.command[:, 0], self.command[:, 1] = sum(self.cfg.height_range) / 2, sum(self.cfg.frequency_range) / 2
        self.update()


@configclass
class SwingHeightCommandCfg(CommandTermCfg):
    class_type: type[CommandTerm] = SwingHeightCommand
    height_range: NonNegativeRange = (0.03, 0.35)
    frequency_range: PositiveRange = (2.0, 4.0)
    phase_offsets: list[Fraction] | None = None
    """One for each foot. `None` is a trot."""
    smoothing: Positive = 0.07


def _gait(env: ManagerBasedRLEnv, command_name: str) -> SwingHeightCommand:
    term = env.command_manager.get_term(command_name)
    if not isinstance(term, SwingHeightCommand):
        raise ConfigError(f"the command '{command_name}' must be a swing height command")
    return term


def swing_height_l2(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """The sum, over swinging feet, of the squared error from a triangular lift above the ground under each."""
    gait = _gait(env, command_name)
    target = gait.command[:, :1] * (1 - (1 - 2 * (2 * gait.phase - 1).clamp(0, 1)).abs())
    return ((target - foot_clearance(env)).square() * (1 - gait.stance())).sum(dim=1)


def swing_force(env: ManagerBasedRLEnv, command_name: str, sensor_cfg: SceneEntityCfg, std: Positive = 10.0) -> Tensor:
    """The mean over feet of 1 − exp(−force² / std²), while each should swing. `sensor_cfg` names the feet."""
    force = env.scene[sensor_cfg.name].data.net_forces_w[:, sensor_cfg.body_ids].square().sum(dim=-1)
    return ((1 - _gait(env, command_name).stance()) * (1 - torch.exp(-force / std**2))).mean(dim=1)


def stance_velocity(env: ManagerBasedRLEnv, command_name: str, std: Positive = 10**0.5) -> Tensor:
    """The mean over feet of 1 − exp(−speed² / std²), while each should stand."""
    stance = _gait(env, command_name).stance()
    speed = env.scene.robot.data.body_lin_vel_w[:, -stance.shape[1] :].square().sum(dim=-1)
    return (stance * (1 - torch.exp(-speed / std**2))).mean(dim=1)
