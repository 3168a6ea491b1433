"""Events that randomise the model. Every draw starts from the nominal value, so none builds on the last."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import NonNegativeRange, Positive, PositiveRange, Range
from shappy_lab.errors import ConfigError
from shappy_lab.managers import EventTermCfg, ManagerTermBase, SceneEntityCfg
from shappy_lab.mdp.events import BodyEvent, draw_axes
from shappy_lab.mdp.observations import ROBOT
from shappy_lab.scene.actuators import position_bias
from shappy_lab.tensors import as_index, index_list, put, put_columns, uniform

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

Operation = Literal["add", "scale", "abs"]
Contact = tuple[Positive, Positive, Positive, Positive]


def _combine(nominal: Tensor, draw: Tensor | float, operation: Operation) -> Tensor:
    return nominal * draw if operation == "scale" else nominal * (operation == "add") + draw


class randomize_rigid_body_material(ManagerTermBase):
    """Draw one coefficient of friction between the robot and the ground.

    The last three parameters are Isaac Lab's and have no effect: MuJoCo has no separate dynamic friction and no
    restitution, and every environment gets a draw of its own.
    """

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._friction = env.sim.field("geom_friction")

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        static_friction_range: PositiveRange,
        asset_cfg: SceneEntityCfg = ROBOT,
        dynamic_friction_range: PositiveRange | None = None,
        restitution_range: tuple[Annotated[float, Field(ge=0, le=0)], Annotated[float, Field(ge=0, le=0)]] = (0, 0),
        num_buckets: int = 0,
    ) -> None:
        friction = uniform(static_friction_range, env.num_envs, 1, device=env.device)
        put_columns(self._friction[..., 0], mask, env.scene.terrain.geoms, friction)


class randomize_contact_stiffness(ManagerTermBase):
    """Draw the ground's softness on the line from `hard` to `soft`.

    Each is MuJoCo's time constant (solref[0]) followed by the first three values of solimp.
    """

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._solref, self._solimp = env.sim.field("geom_solref"), env.sim.field("geom_solimp")

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor, hard: Contact, soft: Contact) -> None:
        share, ground = torch.rand(env.num_envs, 1, device=env.device), env.scene.terrain.geoms
        values = torch.stack([a + (b - a) * share for a, b in zip(hard, soft, strict=True)], dim=-1)
        put_columns(self._solref[..., :1], mask, ground, values[..., :1])
        put_columns(self._solimp[..., :3], mask, ground, values[..., 1:])


class randomize_rigid_body_mass(BodyEvent):
    """Draw each body's mass, and scale its inertia to match."""

    changes_inertia = True
    rereads = ("mass_distribution_params", "operation")

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self.bodies = self.bodies[env.sim.nominal("body_mass")[self.bodies] > 0]
        self._mass, self._inertia = env.sim.field("body_mass"), env.sim.field("body_inertia")
        self._nominal_mass = env.sim.nominal("body_mass")[self.bodies]
        self._nominal_inertia = env.sim.nominal("body_inertia")[self.bodies]
        self.sync()

    def sync(self) -> None:
        bounds = self.cfg.params["mass_distribution_params"]
        if (_combine(self._nominal_mass, bounds[0], self.cfg.params["operation"]) <= 0).any():
            raise ConfigError(f"mass_distribution_params {bounds} can make a mass zero or negative")

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        mass_distribution_params: Range,
        operation: Operation,
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        draw = uniform(mass_distribution_params, env.num_envs, len(self.bodies), device=env.device)
        mass = _combine(self._nominal_mass, draw, operation)
        put_columns(self._mass, mask, self.bodies, mass)
        put_columns(self._inertia, mask, self.bodies, self._nominal_inertia * (mass / self._nominal_mass)[..., None])
        env.sim.model_changed |= mask


class randomize_rigid_body_com(BodyEvent):
    """Shift each body's centre of mass, in m and in its own frame."""

    changes_inertia = True

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._centre, self._nominal = env.sim.field("body_ipos"), env.sim.nominal("body_ipos")[self.bodies]

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        com_range: dict[Literal["x", "y", "z"], Range],
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        shift = draw_axes(env, com_range, len(self.bodies), axes=3)  # type: ignore[arg-type]
        put_columns(self._centre, mask, self.bodies, self._nominal + shift)
        env.sim.model_changed |= mask


class randomize_actuator_gains(ManagerTermBase):
    """Draw the motors' stiffness and damping: for each joint, or with `per_joint=False` one draw for all.

    A draw from `strength_range` multiplies both, and so the torque below its limit.
    """

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        robot = env.scene.robot
        joints = index_list(cfg.params["asset_cfg"].joint_ids, robot.num_joints)
        self._motors = as_index([m for m, joint in enumerate(robot.layout.driven) if joint in joints], env.device)
        self._gain, self._bias = env.sim.field("actuator_gainprm"), env.sim.field("actuator_biasprm")
        self._stiffness, self._damping = (
            robot.stiffness[0, self._motors].clone(),
            robot.damping[0, self._motors].clone(),
        )
        # The part of the damping that sits in the back-EMF damper stays there.
        self._back_emf = self._damping + env.sim.nominal("actuator_biasprm")[self._motors, 2]

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        stiffness_distribution_params: NonNegativeRange = (1.0, 1.0),
        damping_distribution_params: NonNegativeRange = (1.0, 1.0),
        operation: Literal["scale"] = "scale",
        per_joint: bool = True,
        strength_range: NonNegativeRange | None = None,
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        shape, robot = (env.num_envs, len(self._stiffness) if per_joint else 1), env.scene.robot
        kp = self._stiffness * uniform(stiffness_distribution_params, *shape, device=env.device)
        kd = self._damping * uniform(damping_distribution_params, *shape, device=env.device)
        if strength_range is not None:
            strength = uniform(strength_range, *shape, device=env.device)
            kp, kd = strength * kp, strength * kd
        put_columns(robot.stiffness, mask, self._motors, kp)
        put_columns(robot.damping, mask, self._motors, kd)
        put_columns(self._gain[..., 0], mask, self._motors, kp)
        put_columns(
            self._bias[..., 1:3], mask, self._motors, torch.stack([position_bias(kp), self._back_emf - kd], dim=-1)
        )


class randomize_joint_parameters(ManagerTermBase):
    """Draw the joints' dry friction and armature: for each joint, or with `per_joint=False` one draw for all."""

    changes_inertia = True
    rereads = ("friction_distribution_params", "armature_distribution_params", "operation")

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        robot = env.scene.robot
        dofs = [
            robot.layout.dof_ids[joint] for joint in index_list(cfg.params["asset_cfg"].joint_ids, robot.num_joints)
        ]
        self._dofs = as_index(dofs, env.device)
        self._fields = [env.sim.field(name) for name in ("dof_frictionloss", "dof_armature")]
        self._nominal = [env.sim.nominal(name)[self._dofs] for name in ("dof_frictionloss", "dof_armature")]
        self.sync()

    def sync(self) -> None:
        for name, nominal in zip(("friction", "armature"), self._nominal, strict=True):
            bounds = self.cfg.params[f"{name}_distribution_params"]
            if bounds is not None and (_combine(nominal, bounds[0], self.cfg.params["operation"]) < 0).any():
                raise ConfigError(f"{name}_distribution_params {bounds} can make the {name} negative")

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        friction_distribution_params: Range | None = None,
        armature_distribution_params: Range | None = None,
        operation: Operation = "abs",
        per_joint: bool = True,
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        ranges = (friction_distribution_params, armature_distribution_params)
        for field, nominal, bounds in zip(self._fields, self._nominal, ranges, strict=True):
            if bounds is not None:
                draw = uniform(bounds, env.num_envs, len(nominal) if per_joint else 1, device=env.device)
                put_columns(field, mask, self._dofs, _combine(nominal, draw, operation))
        env.sim.model_changed |= mask


class randomize_encoder_offset(ManagerTermBase):
    """Add a draw, in rad, to each encoder's configured offset."""

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._nominal = env.scene.robot.data.encoder_offset[0, cfg.params["asset_cfg"].joint_ids].clone()

    def __call__(
        self, env: ManagerBasedRLEnv, mask: Tensor, offset_range: Range, asset_cfg: SceneEntityCfg = ROBOT
    ) -> None:
        draw = uniform(offset_range, env.num_envs, len(self._nominal), device=env.device)
        put_columns(env.scene.robot.data.encoder_offset, mask, asset_cfg.joint_ids, self._nominal + draw)


class randomize_effort_limit(ManagerTermBase):
    """Multiply all of a robot's torque limits by one draw."""

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        layout = env.scene.robot.layout
        self._joints = as_index([layout.joints[joint] for joint in layout.driven], env.device)
        self._ranges = env.sim.field("jnt_actfrcrange")
        self._nominal = env.scene.robot.effort_limits[0].clone()

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor, scale_range: PositiveRange) -> None:
        limits = self._nominal * uniform(scale_range, env.num_envs, 1, device=env.device)
        put(env.scene.robot.effort_limits, mask, limits)
        put_columns(self._ranges, mask, self._joints, torch.stack([-limits, limits], dim=-1))
