"""What a person does with the stick on stairs: steering loosely or not at all, stopping, backing off and turning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, get_args

import torch
from torch import Tensor

from shappy_lab.config import Fraction, NonNegative, Positive, PositiveRange, configclass
from shappy_lab.errors import ConfigError
from shappy_lab.managers import CommandTerm, Duration
from shappy_lab.mdp.commands import LaneVelocityCommandCfg, UniformVelocityCommand
from shappy_lab.rotations import wrap_to_pi
from shappy_lab.tensors import draw_categories, put, uniform

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

Manoeuvre = Literal["release", "back_off", "turn", "wander"]
_MANOEUVRES = get_args(Manoeuvre)
_ONWARD = len(_MANOEUVRES)
_WANDERING_SHARE = 0.5
"""Of the ranges for open ground."""


class OperatorVelocityCommand(UniformVelocityCommand):
    """On a tile with a lane: onward, with a manoeuvre now and then on the steps. On other tiles: uniform draws.

    Each manoeuvre lasts one resampling interval. After it, the operator turns the robot back and sends it onward.
    """

    cfg: OperatorVelocityCommandCfg
    fields_in_tensors = ("ranges", "manoeuvres", "manoeuvres_by_kind")

    def __init__(self, cfg: OperatorVelocityCommandCfg, env: ManagerBasedRLEnv) -> None:
        self._chances = env.sim.zeros(len(_MANOEUVRES) + 1)
        super().__init__(cfg, env)
        self._onward = env.sim.zeros(dtype=torch.bool)
        self._turning_back = env.sim.zeros(dtype=torch.bool)
        self._creeps = env.sim.zeros(dtype=torch.bool)
        self._speed = env.sim.zeros()
        self._slant = env.sim.zeros()
        self._gain = env.sim.zeros()

    def sync(self) -> None:
        super().sync()
        terrain = self._env.scene.terrain
        by_kind = [self.cfg.manoeuvres | self.cfg.manoeuvres_by_kind.get(kind, {}) for kind in terrain.kind_names]
        rows = [[chances.get(name, 0.0) for name in _MANOEUVRES] for chances in by_kind]
        if any(sum(row) > 1 for row in rows):
            raise ConfigError("the chances of a terrain kind's manoeuvres add up to more than 1")
        table = torch.tensor([[*row, 1 - sum(row)] for row in rows], device=self.device)
        self._chances.copy_(table[terrain.terrain_types])

    def sent_along_lane(self) -> Tensor:
        return self._onward & ~self._turning_back

    def lane_heading(self) -> Tensor:
        return self._slant

    def reset(self, mask: Tensor) -> None:
        cfg = self.cfg
        dice = torch.rand(self.num_envs, device=self.device)
        share = self._env.clock.between(*cfg.phase_in)
        slant = uniform((-cfg.max_slant, cfg.max_slant), self.num_envs, device=self.device)
        gain = cfg.lane_gain * uniform((0.5, 1.25), self.num_envs, device=self.device)
        terrain = self._env.scene.terrain
        has_room = terrain.lane_width / 2 > terrain.finish * slant.abs().tan() + self._env.scene.robot.layout.reach
        put(self._slant, mask, slant * (has_room & (dice < share * cfg.rel_slanted_envs)))
        put(self._gain, mask, gain * (dice < 1 - share * cfg.rel_unsteered_envs))
        put(self._onward, mask, False)
        put(self._creeps, mask, False)

    def _draw_manoeuvres(self) -> Tensor:
        """The command of each manoeuvre, and a placeholder for going onward: (num_envs, manoeuvres + 1, 3)."""
        zero = torch.zeros(self.num_envs, device=self.device)
        backward = -uniform(self.cfg.back_off_speed, self.num_envs, device=self.device)
        side = torch.randn_like(zero).sign()
        turning = side * uniform(self.cfg.turn_rate, self.num_envs, device=self.device)
        still = torch.stack([zero, zero, zero], dim=1)
        back_off = torch.stack([backward, zero, zero], dim=1)
        turn = torch.stack([zero, zero, turning], dim=1)
        return torch.stack([still, back_off, turn, _WANDERING_SHARE * self.command, still], dim=1)

    def _assign(self, mask: Tensor, drawn: Tensor) -> None:
        super()._assign(mask, drawn)
        scene = self._env.scene
        share = self._env.clock.between(*self.cfg.phase_in)
        allowed = torch.rand(self.num_envs, device=self.device) < share
        choice = torch.where(self._onward & scene.ground.uneven & allowed, draw_categories(self._chances), _ONWARD)
        manoeuvre = self._draw_manoeuvres().gather(1, choice[:, None, None].expand(-1, 1, 3))[:, 0]
        put(self.command, mask & scene.terrain.has_lane, manoeuvre)
        put(self._turning_back, mask, ~self._onward)
        put(self._onward, mask, scene.terrain.has_lane & (choice == _ONWARD))
        chance = share * self.cfg.rel_creeping
        if self.cfg.keeps_creeping is not None:
            chance = torch.where(self._creeps, self.cfg.keeps_creeping, chance)
        put(self._creeps, mask, torch.rand(self.num_envs, device=self.device) < chance)
        creeping_speed = uniform(self.cfg.creeping_speed, self.num_envs, device=self.device)
        put(self._speed, mask, torch.where(self._creeps, creeping_speed, drawn[:, 4]))
        # Whoever has turned the robot, or sent it sideways, steers it afterwards.
        put(self._gain, mask & (manoeuvre[:, 1:] != 0).any(dim=1), self.cfg.lane_gain)

    def bearing_error(self) -> Tensor:
        """From the robot's heading to the one that the operator wants, in rad."""
        to_centre = -torch.atan(self._robot.root_pos_w[:, 1] / self.cfg.lookahead)
        wanted = torch.where(self._slant == 0, to_centre * (self._gain > 0), self._slant)
        return wrap_to_pi(wanted - self._robot.heading_w)

    def update(self) -> None:
        super().update()
        error = self.bearing_error()
        limit = self.cfg.max_lane_yaw_rate
        yaw_rate = (self._gain * error).clamp(-limit, limit)
        # Only after a manoeuvre. Otherwise turning away from the stairs would earn the robot an easier command.
        self._turning_back &= (error.abs() > self.cfg.turn_first_above) & (self._gain > 0)
        forward = self._speed * ~self._turning_back
        put(self.command, self._onward, torch.stack([forward, torch.zeros_like(forward), yaw_rate], dim=1))


@configclass
class OperatorVelocityCommandCfg(LaneVelocityCommandCfg):
    class_type: type[CommandTerm] = OperatorVelocityCommand
    manoeuvres: dict[Manoeuvre, Fraction] = {"release": 0.2}
    """The chance of each, whenever the command is redrawn for a robot that is going onward on the steps."""
    manoeuvres_by_kind: dict[str, dict[Manoeuvre, Fraction]] = {}
    """Other chances for some terrain kinds, where the field has them. Each kind has its own levels, so a hard manoeuvre
    then holds back no other kind."""
    phase_in: tuple[Duration, Duration] = ("0%", "0%")
    """Between these times manoeuvres, creeping, slants and the lack of steering grow from none to their full shares."""
    rel_creeping: Fraction = 0.2
    """The chance that an onward command has a `creeping_speed` in place of a `lane_speed`."""
    keeps_creeping: Fraction | None = None
    """That chance after one that had, if it differs. A robot that can wait for a faster one never creeps up a step."""
    creeping_speed: PositiveRange = (0.12, 0.3)
    back_off_speed: PositiveRange = (0.15, 0.45)
    turn_rate: PositiveRange = (0.6, 1.5)
    rel_unsteered_envs: Fraction = 0.3
    """The share of episodes in which the operator only holds the stick forward."""
    rel_slanted_envs: Fraction = 0.25
    """The share in which the operator holds a heading of up to `max_slant`, in rad, across the lane. Where the lane is
    too narrow for the heading that was drawn, the operator keeps to its middle."""
    max_slant: NonNegative = 0.65
    turn_first_above: Positive = 1.0
    """With a bearing error above this, in rad, after a manoeuvre, the operator turns the robot on the spot."""

    def check(self) -> None:
        if self.rel_unsteered_envs + self.rel_slanted_envs > 1:
            raise ConfigError("rel_unsteered_envs and rel_slanted_envs add up to more than 1")


def heading_error_l1(env: ManagerBasedRLEnv, command_name: str, cap: Positive = 0.6) -> Tensor:
    """How far, up to `cap` rad, a robot that is sent along its lane faces from where it is wanted.

    An unsteered robot is told nothing of this, and so learns to hold its heading and to square up to the steps.
    """
    command = env.command_manager.get_term(command_name)
    error = wrap_to_pi(command.lane_heading() - env.scene.robot.data.heading_w)
    return error.abs().clamp(max=cap) * command.sent_along_lane()
