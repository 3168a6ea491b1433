"""Joints that the file's equality constraints tie to others. A reset must not pull them apart."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np


@dataclass(frozen=True)
class Coupling:
    """One joint's angle as a polynomial of another's. Both are indices among the robot's joints."""

    follower: int
    leader: int
    coefficients: tuple[float, ...]
    leader_ref: float

    def follow(self, leader_angle: Any) -> Any:
        change = leader_angle - self.leader_ref
        return sum(coefficient * change**power for power, coefficient in enumerate(self.coefficients))


def _active(model: mujoco.MjModel, *kinds: int) -> list[int]:
    return np.flatnonzero(model.eq_active0 & np.isin(model.eq_type, list(map(int, kinds)))).tolist()


def find_couplings(model: mujoco.MjModel, joints: list[int]) -> list[Coupling]:
    found = []
    for equality in _active(model, mujoco.mjtEq.mjEQ_JOINT):
        follower, leader = model.eq_obj1id[equality], model.eq_obj2id[equality]
        constant, *others = model.eq_data[equality, :5].tolist()
        if leader < 0:  # it is held at one angle
            leader, others = follower, []
        refs = model.qpos0[model.jnt_qposadr[[follower, leader]]].tolist()
        found.append(Coupling(joints.index(follower), joints.index(leader), (refs[0] + constant, *others), refs[1]))
    return found


def _ancestors(model: mujoco.MjModel, body: int) -> set[int]:
    return {body} | _ancestors(model, model.body_parentid[body]) if body else set()


def looped_joints(model: mujoco.MjModel, joints: list[int]) -> list[int]:
    """Those in a closed chain or on a constrained tendon, where no formula gives one angle from another."""
    bodies: set[int] = set()
    for equality in _active(model, mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD):
        ends = [model.eq_obj1id[equality], model.eq_obj2id[equality]]
        if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
            ends = model.site_bodyid[ends].tolist()
        bodies |= _ancestors(model, ends[0]) ^ _ancestors(model, ends[1])
    for equality in _active(model, mujoco.mjtEq.mjEQ_TENDON):
        for tendon in {model.eq_obj1id[equality], model.eq_obj2id[equality]} - {-1}:
            for wrap in range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon]):
                if model.wrap_type[wrap] == mujoco.mjtWrap.mjWRAP_JOINT:
                    bodies.add(model.jnt_bodyid[model.wrap_objid[wrap]])
                elif model.wrap_type[wrap] == mujoco.mjtWrap.mjWRAP_SITE:
                    bodies |= _ancestors(model, model.site_bodyid[model.wrap_objid[wrap]])
    return [index for index, joint in enumerate(joints) if model.jnt_bodyid[joint] in bodies]
