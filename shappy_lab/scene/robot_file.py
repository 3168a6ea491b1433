"""Reading a maker's file: the robot alone, and what the file says of its pose and its motors."""

import math
from dataclasses import dataclass
from pathlib import Path

import mujoco

from shappy_lab.errors import ConfigError
from shappy_lab.scene.urdf import collision_meshes, is_urdf, read_urdf

GROUND_BIT = 1 << 29
"""A geom with this `conaffinity` and no `contype` collides with the ground alone."""

_JOINT = mujoco.mjtJoint
_QPOS_WIDTH = {_JOINT.mjJNT_FREE: 7, _JOINT.mjJNT_BALL: 4}
_FEWEST_JOINTS_OF_A_ROBOT = 8


@dataclass
class RobotFile:
    spec: mujoco.MjSpec
    """The robot, with everything named, and without actuators, sensors and keyframes."""
    keyframes: dict[str, dict[str, float]]
    """Each keyframe's angles, by joint."""
    actuated: list[str]
    """The joints that the file's actuators drive."""
    effort_limits: dict[str, float]
    gains: dict[str, tuple[float, float]]
    """The stiffness and damping of the joints that have a position servo."""
    left_out: list[str]
    """The names of what the file holds beside the robot."""


def included_files(path: Path) -> list[Path]:
    """What reading the file also reads."""
    if is_urdf(path):
        return collision_meshes(path)
    return [file for file in map(Path, mujoco.mju_getXMLDependencies(str(path.absolute()))) if file.is_file()]


def read_spec(path: Path) -> mujoco.MjSpec:
    """The whole file, with a name on every body, geom and joint."""
    if not path.is_file():
        raise ConfigError(f"the robot's mjcf file {path} does not exist")
    try:
        spec = read_urdf(path) if is_urdf(path) else mujoco.MjSpec.from_file(str(path))
    except (ValueError, KeyError, IndexError) as error:
        raise ConfigError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    for index, body in enumerate(spec.bodies):
        body.name = body.name or f"body{index}"
        for kind, items in (("geom", body.geoms), ("joint", body.joints)):
            for number, item in enumerate(items):
                item.name = item.name or f"{body.name}_{kind}{number}"
    return spec


def _torso(spec: mujoco.MjSpec, path: Path) -> mujoco.MjsBody:
    """Of the bodies in the world, the one with the most joints under it."""
    joints = {body.name: body.find_all("joint") for body in spec.worldbody.bodies}
    names = sorted(joints, key=lambda name: -len(joints[name]))
    if len(names) > 1 and len(joints[names[1]]) >= _FEWEST_JOINTS_OF_A_ROBOT:
        raise ConfigError(f"{path} must hold one robot, and holds '{names[0]}' and '{names[1]}'")
    kinds = [joint.type for joint in joints[names[0]]] if names else []
    if kinds.count(_JOINT.mjJNT_FREE) != 1 or _JOINT.mjJNT_BALL in kinds:
        raise ConfigError(f"{path} must hold one robot: a free joint, then only hinge and slide joints")
    return spec.body(names[0])


def _keyframes(spec: mujoco.MjSpec) -> dict[str, dict[str, float]]:
    addresses = {}
    address = 0
    for joint in spec.joints:
        if joint.type not in _QPOS_WIDTH:
            addresses[joint.name] = address
        address += _QPOS_WIDTH.get(joint.type, 1)
    return {
        key.name or f"key{number}": {name: key.qpos[at] for name, at in addresses.items() if at < len(key.qpos)}
        for number, key in enumerate(spec.keys)
        if len(key.qpos)
    }


def _bound(limited: int, limits: list[float]) -> float:
    """The magnitude that a MuJoCo range allows to both sides."""
    applies = limited == mujoco.mjtLimited.mjLIMITED_TRUE or (
        limited == mujoco.mjtLimited.mjLIMITED_AUTO and limits[0] < limits[1]
    )
    return min(-limits[0], limits[1]) if applies else math.inf


def _joint_motors(spec: mujoco.MjSpec) -> list[mujoco.MjsActuator]:
    on_joint = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
    return [motor for motor in spec.actuators if motor.trntype in on_joint]


def _effort_limits(spec: mujoco.MjSpec) -> dict[str, float]:
    """The most torque that MuJoCo would let each joint's actuators give, where that is finite."""
    totals: dict[str, float] = {}
    for motor in _joint_motors(spec):
        force = _bound(motor.forcelimited, motor.forcerange)
        if motor.biastype == mujoco.mjtBias.mjBIAS_NONE and motor.gaintype == mujoco.mjtGain.mjGAIN_FIXED:
            force = min(force, abs(motor.gainprm[0]) * _bound(motor.ctrllimited, motor.ctrlrange))
        totals[motor.target] = totals.get(motor.target, 0.0) + force * abs(motor.gear[0])
    limits = {
        joint.name: min(totals.get(joint.name, math.inf), _bound(joint.actfrclimited, joint.actfrcrange))
        for joint in spec.joints
    }
    return {name: float(limit) for name, limit in limits.items() if 0 < limit < math.inf}


def _gains(spec: mujoco.MjSpec) -> dict[str, tuple[float, float]]:
    servos = [motor for motor in _joint_motors(spec) if motor.biastype == mujoco.mjtBias.mjBIAS_AFFINE]
    biases = [motor.biasprm for motor in servos]
    if any(bias[2] > 0 for bias in biases):  # a damping ratio, which only compiling turns into a damping
        model = spec.compile()
        biases = [model.actuator_biasprm[motor.id] for motor in servos]
    totals: dict[str, tuple[float, float]] = {}
    for motor, bias in zip(servos, biases, strict=True):
        stiffness, damping = totals.get(motor.target, (0.0, 0.0))
        square = motor.gear[0] ** 2
        totals[motor.target] = float(stiffness - square * bias[1]), float(damping - square * bias[2])
    return {name: gains for name, gains in totals.items() if gains[0] > 0}


def _keep_ground_pairs(spec: mujoco.MjSpec, own: set[str]) -> None:
    """A geom that is paired with the file's ground collides with ours."""
    for pair in list(spec.pairs):
        names = {pair.geomname1, pair.geomname2}
        if not names <= own:
            for name in names & own:
                spec.geom(name).conaffinity |= GROUND_BIT
            spec.delete(pair)


def _holds_to_world(equality: mujoco.MjsEquality) -> bool:
    ties_bodies = equality.type in (mujoco.mjtEq.mjEQ_WELD, mujoco.mjtEq.mjEQ_CONNECT)
    return ties_bodies and bool({equality.name1, equality.name2} & {"", "world"})


def read_robot(path: Path) -> RobotFile:
    """Read an MJCF or URDF file."""
    spec = read_spec(path)
    torso = _torso(spec, path)
    own_joints = {joint.name for joint in torso.find_all("joint")}
    others = [body for body in spec.worldbody.bodies if body.name != torso.name]
    found = RobotFile(
        spec=spec,
        keyframes=_keyframes(spec),
        actuated=[motor.target for motor in _joint_motors(spec) if motor.target in own_joints],
        effort_limits=_effort_limits(spec),
        gains=_gains(spec),
        left_out=[item.name for item in (*spec.worldbody.geoms, *others)],
    )
    _keep_ground_pairs(spec, {geom.name for geom in torso.find_all("geom")})
    anchors = [equality for equality in spec.equalities if _holds_to_world(equality)]
    for item in (*anchors, *spec.keys, *spec.sensors, *spec.actuators, *spec.worldbody.geoms, *others):
        spec.delete(item)
    for key in list(spec.keys):  # deleting a body brings them back
        spec.delete(key)
    return found
