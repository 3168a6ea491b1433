"""Joint position targets."""

import math
from typing import TYPE_CHECKING, Annotated

import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import Bounds, Finite, configclass, match_names, values_by_name
from shappy_lab.errors import ConfigError
from shappy_lab.managers import ActionTerm, ActionTermCfg
from shappy_lab.tensors import as_index, put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

Delay = Annotated[float, Field(ge=0, le=1)]


class JointPositionAction(ActionTerm):
    """target = clip(offset + scale × action), reaching the motors after this episode's delay."""

    fixed_fields = ("joint_names", "preserve_order", "delay_range_s")
    fields_in_tensors = ("scale", "offset", "clip", "use_default_offset")

    def __init__(self, cfg: "JointPositionActionCfg", env: "ManagerBasedRLEnv") -> None:
        super().__init__(cfg, env)
        self._robot = env.scene[cfg.asset_name]
        layout, decimation = self._robot.layout, env.cfg.decimation
        self.motor_ids = match_names(cfg.joint_names, list(layout.actuators), "driven joint", cfg.preserve_order)
        self.joint_ids: list[int] = [layout.driven[motor] for motor in self.motor_ids]
        self.joint_names: list[str] = [layout.joint_names[joint] for joint in self.joint_ids]
        self.action_dim, self._motors = len(self.motor_ids), as_index(self.motor_ids, env.device)
        self._rest = self._robot.data.default_joint_pos[0, self.joint_ids].clone()
        self.scale = torch.ones_like(self._rest)
        self.offset = torch.zeros_like(self._rest)
        self.clip = torch.zeros(2, self.action_dim, device=env.device)
        """The lowest and the highest target of each joint."""
        self.sync()

        self._lag_range = [round(seconds / env.physics_dt) for seconds in cfg.delay_range_s]
        self.lag = env.sim.zeros(dtype=torch.long)
        """This episode's delay in physics steps."""
        self._queue = env.sim.zeros(math.ceil(self._lag_range[1] / decimation) + 1, self.action_dim)
        self._steps_left = torch.arange(decimation - 1, -1, -1, device=env.device)

    def sync(self) -> None:
        self.scale.copy_(torch.tensor(values_by_name(self.cfg.scale, self.joint_names, "joint", 1.0)))
        self.offset.copy_(torch.tensor(self.nominal_offset()))
        for side, unbounded in enumerate((-math.inf, math.inf)):
            bounds = {pattern: pair[side] for pattern, pair in (self.cfg.clip or {}).items()}
            self.clip[side] = torch.tensor(values_by_name(bounds, self.joint_names, "joint", unbounded))

    def nominal_offset(self) -> list[float]:
        if self.cfg.use_default_offset:
            return self._robot.layout.default_joint_pos[self.joint_ids].tolist()
        return [float(value) for value in values_by_name(self.cfg.offset, self.joint_names, "joint", 0.0)]

    @property
    def processed_actions(self) -> Tensor:
        """The newest targets, before the delay and the motors' own limits."""
        return self._queue[:, 0]

    def apply(self, actions: Tensor) -> None:
        targets = (self.offset + self.scale * actions).clamp(self.clip[0], self.clip[1])
        queue = torch.cat([targets[:, None], self._queue[:, :-1]], dim=1)
        self._queue.copy_(queue)
        age = (self.lag[:, None] + self._steps_left) // len(self._steps_left)
        self._robot.set_motor_targets(queue.gather(1, age[..., None].expand(-1, -1, self.action_dim)), self._motors)

    def reset(self, mask: Tensor) -> None:
        put(self._queue, mask, self._rest)
        put(self.lag, mask, torch.randint_like(self.lag, self._lag_range[0], self._lag_range[1] + 1))


@configclass
class JointPositionActionCfg(ActionTermCfg):
    class_type: type[ActionTerm] = JointPositionAction
    joint_names: str | list[str] = ".*"
    preserve_order: bool = False
    scale: Finite | dict[str, Finite] = 1.0
    use_default_offset: bool = True
    """Add the default pose, so that a zero action stands."""
    offset: Finite | dict[str, Finite] = 0.0
    """What is added in its place, with `use_default_offset=False`."""
    clip: dict[str, Bounds] | None = None
    """{pattern: (low, high)} for the targets, in rad."""
    delay_range_s: tuple[Delay, Delay] = (0.0, 0.0)
    """Drawn for each episode, in whole physics steps."""

    def check(self) -> None:
        if self.use_default_offset and self.offset:
            raise ConfigError("offset takes the place of the default pose, so it needs use_default_offset=False")
        if self.delay_range_s[0] > self.delay_range_s[1]:
            raise ConfigError(f"delay_range_s {self.delay_range_s} must have its lower bound first")
