"""Position-controlled motors, built from MuJoCo's own parts so that they act at every physics step."""

import math
from collections.abc import Mapping
from typing import Any

import mujoco
import torch
from torch import Tensor

from shappy_lab.config import (
    MISSING,
    Cfg,
    EntryCfg,
    Finite,
    NonNegative,
    Positive,
    configclass,
    match_names,
    values_by_name,
)
from shappy_lab.errors import ConfigError

BACKLASH_SUFFIX = "/backlash"


@configclass
class ActuatorCfg(EntryCfg):
    """Motors with torque = stiffness × (target − angle) − damping × speed, within limits."""

    joint_names_expr: list[str] = [".*"]
    stiffness: NonNegative | dict[str, NonNegative] = MISSING
    """N·m/rad: a number, or {pattern: number} for all of its joints."""
    damping: NonNegative | dict[str, NonNegative] = MISSING
    """N·m·s/rad, given in the same way."""
    effort_limit: Positive | dict[str, Positive] | None = None
    """Largest torque in N·m: a number or {pattern: number}. Other joints get what the file's own actuators can give."""
    velocity_limit: Positive | None = None
    """No-load speed in rad/s. If set, driving torque falls in a line from `saturation_effort` at rest to 0 here."""
    saturation_effort: Positive | None = None
    """Stall torque in N·m. `None` takes `effort_limit`."""
    rated_effort: Positive | None = None
    """Torque that the motor can hold without overheating, in N·m. Reports compare RMS torque with it."""
    backlash: NonNegative = 0.0
    """Play to each side, in rad, between the motor and its link. The encoder does not see it."""
    target_margin: NonNegative | None = None
    """If set, targets stay this far inside the joint's range, in rad."""
    passive_damping: NonNegative | None = None
    """Replaces the joints' own damping, which adds to `damping`. Some files make it large to stand in for a motor's."""
    armature: NonNegative | dict[str, NonNegative] | None = None
    """The rotor's inertia at the joint, in kg·m²: a number or {pattern: number}. Other joints keep the file's."""
    friction: NonNegative | dict[str, NonNegative] | None = None
    """Dry friction in N·m, given in the same way."""
    encoder_offset: Finite | dict[str, Finite] = 0.0
    """What the encoder reads above the true angle, in rad. The servo and the policy both go by the encoder."""


@configclass
class BatteryCfg(Cfg):
    """A limit on the power that all motors draw together.

    It is applied once per control step, from the joint speeds and torque demands at the start of that step.
    """

    max_power: Positive = MISSING
    """W."""
    loss_per_torque_squared: NonNegative = 0.0
    """Copper loss in W per (N·m)²: winding resistance over the squared torque constant at the joint."""

    def torque_share(self, torque: Tensor, speed: Tensor) -> Tensor:
        """The factor, at most 1, on all torques (num_envs, joints) that brings their power to the limit."""
        work = (torque * speed).clamp(min=0).sum(dim=1)
        heat = self.loss_per_torque_squared * torque.square().sum(dim=1)
        # The positive root of heat s² + work s = max_power.
        root = 2 * self.max_power / (work + torch.sqrt(work.square() + 4 * heat * self.max_power)).clamp(min=1e-9)
        return root.clamp(max=1)


def assign_actuators(actuators: Mapping[str, ActuatorCfg], joint_names: list[str]) -> dict[str, ActuatorCfg]:
    """Each driven joint's config, in the model's joint order."""
    found: dict[str, ActuatorCfg] = {}
    for cfg in actuators.values():
        for name in (joint_names[index] for index in match_names(cfg.joint_names_expr, joint_names, "joint")):
            if name in found:
                raise ConfigError(f"joint '{name}' is driven by two entries of the robot's actuators")
            found[name] = cfg
    if not found:
        raise ConfigError("the robot has no actuators")
    return {name: found[name] for name in joint_names if name in found}


def joint_setting(driven: Mapping[str, ActuatorCfg], joint: str, field: str, default: float) -> float:
    """A joint's value of a field that may be a number, {pattern: number} or `None`."""
    cfg = driven[joint]
    group = [other for other in driven if driven[other] is cfg]
    value = getattr(cfg, field)
    return default if value is None else values_by_name(value, group, "joint", default)[group.index(joint)]


def add_actuators(spec: mujoco.MjSpec, actuators: Mapping[str, ActuatorCfg], own_limits: Mapping[str, float]) -> None:
    """Add one servo for each driven joint, in joint order, and after them the back-EMF dampers.

    With stall torque S and slope c = S / no-load speed, the torque-speed limit clip(pd, −S − cω, S − cω) equals
    clip(pd + cω, ±S) − cω. That is a servo with c less damping, plus a damper. The joint then clips their sum to the
    effort limit.
    """
    driven = assign_actuators(actuators, [joint.name for joint in spec.joints[1:]])
    dampers = {}
    for name, cfg in driven.items():
        kp = joint_setting(driven, name, "stiffness", math.nan)
        kd = joint_setting(driven, name, "damping", math.nan)
        for field, gain in (("stiffness", kp), ("damping", kd)):
            if math.isnan(gain):
                raise ConfigError(f"the actuators drive joint '{name}', but no pattern of their {field} matches it")
        limit = joint_setting(driven, name, "effort_limit", own_limits.get(name, math.nan))
        if math.isnan(limit):
            raise ConfigError(
                f"the robot's file gives joint '{name}' no torque limit, so its actuators need effort_limit"
            )
        stall = cfg.saturation_effort or limit
        slope = stall / cfg.velocity_limit if cfg.velocity_limit else 0.0
        _add_affine(spec, name, name, kp, kd - slope, stall)
        if slope:
            dampers[name] = slope
        joint = spec.joint(name)
        joint.actfrclimited, joint.actfrcrange = True, [-limit, limit]
        joint.armature = joint_setting(driven, name, "armature", joint.armature)
        joint.frictionloss = joint_setting(driven, name, "friction", joint.frictionloss)
        if cfg.passive_damping is not None:
            joint.damping[0] = cfg.passive_damping
        if cfg.backlash:
            _add_backlash(spec, joint, cfg.backlash)
    for name, slope in dampers.items():
        _add_affine(spec, f"{name}/back_emf", name, 0.0, slope, None)


def position_bias(stiffness: Any) -> Any:
    """A servo's `biasprm[1]`, for a number or an array: a hair more than −stiffness.

    Where it is exactly −`gainprm[0]`, MuJoCo reads a positive `biasprm[2]` as a damping ratio. Ours is positive
    whenever the back-EMF damper alone gives more than the configured damping.
    """
    return -(1 + 1e-6) * stiffness - 1e-9


def _add_affine(spec: mujoco.MjSpec, name: str, joint: str, kp: float, kd: float, limit: float | None) -> None:
    # Every field is set, because a new actuator inherits the defaults of the robot's file.
    actuator = spec.add_actuator(name=name, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, gear=[1, 0, 0, 0, 0, 0])
    actuator.dyntype, actuator.gaintype = mujoco.mjtDyn.mjDYN_NONE, mujoco.mjtGain.mjGAIN_FIXED
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.gainprm[0], actuator.biasprm[:3] = kp, [0.0, position_bias(kp), -kd]
    actuator.ctrllimited, actuator.inheritrange = False, 0.0
    actuator.forcelimited, actuator.forcerange = limit is not None, [-(limit or 0.0), limit or 0.0]


def _add_backlash(spec: mujoco.MjSpec, joint: mujoco.MjsJoint, play: float) -> None:
    bound = play * (180 / mujoco.mjPI if spec.compiler.degree else 1)
    joint.parent.add_joint(
        name=joint.name + BACKLASH_SUFFIX,
        type=joint.type,
        pos=joint.pos,
        axis=joint.axis,
        limited=True,
        range=[-bound, bound],
        armature=1e-4,
        damping=0.0,
        frictionloss=0.0,
        stiffness=0.0,
        solref_limit=[0.008, 1.0],
        solimp_limit=[0.99, 0.999, 0.001, 0.5, 2.0],
    )
