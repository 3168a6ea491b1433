"""Reading format 1. Its files are left as they are; what they hold is brought up to date in memory.

Format 1 kept no config in its checkpoints, and no copies of robot and terrain files.
"""

import math
import re
from typing import Any

import mujoco

from shappy_lab import mdp
from shappy_lab.config import entries
from shappy_lab.config.classes import walk
from shappy_lab.managers import ObservationTermCfg, TerminationTermCfg
from shappy_lab.runs.setup import Setup
from shappy_lab.scene import ArticulationCfg
from shappy_lab.scene.actuators import assign_actuators
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.model import compile_spec
from shappy_lab.scene.robot_file import read_robot, read_spec


def _keep_true_damping(robot: ArticulationCfg) -> None:
    """In format 1, damping under stall torque / no-load speed was read as a damping ratio. Keep what that gave."""
    motors = {name: motor for name, motor in robot.actuators.items() if motor is not None}
    if not any(motor.velocity_limit for motor in motors.values()):
        return
    spec = robot.load_spec()
    driven = assign_actuators(motors, [joint.name for joint in spec.joints[1:]])
    misread = [servo for servo in map(spec.actuator, driven) if servo.biasprm[2] > 0]
    if not misread:
        return
    for servo in misread:
        servo.biasprm[1] = -servo.gainprm[0]
    model = compile_spec(spec)
    for motor in motors.values():
        joints = [name for name in driven if driven[name] is motor]
        acting = {name: model.actuator_trnid[:, 0] == model.joint(name).id for name in joints}
        motor.damping = {name: float(-model.actuator_biasprm[acting[name], 2].sum()) for name in joints}


def _keep_torque_limits(robot: ArticulationCfg) -> None:
    """Format 1 took a joint's own limit, or else its first motor's `forcerange`, or else that one's `ctrlrange`."""
    spec = read_spec(robot.mjcf_path())
    limits = {joint.name: joint.actfrcrange[1] for joint in spec.joints if joint.actfrcrange[1] > 0}
    for own in spec.actuators:
        force = own.forcerange[1] or (own.biastype == mujoco.mjtBias.mjBIAS_NONE) * own.ctrlrange[1] * own.gainprm[0]
        if own.trntype == mujoco.mjtTrn.mjTRN_JOINT and force > 0:
            limits.setdefault(own.target, abs(force * own.gear[0]))
    today = read_robot(robot.mjcf_path()).effort_limits
    motors = {name: motor for name, motor in robot.actuators.items() if motor is not None}
    for joint, motor in assign_actuators(motors, [joint.name for joint in spec.joints[1:]]).items():
        if not isinstance(motor.effort_limit, int | float) and limits.get(joint) not in (None, today.get(joint)):
            motor.effort_limit = (motor.effort_limit or {}) | {re.escape(joint): float(limits[joint])}


def _keep_feet(robot: ArticulationCfg) -> None:
    """In format 1 each named geom was a foot of its own."""
    if robot.feet is not None:
        model = compile_spec(robot.load_spec())
        layout = RobotLayout(robot, model)
        if len(layout.foot_geoms) > len(layout.feet):
            robot.feet = {(name := model.geom(geom).name): re.escape(name) for geom in sorted(layout.foot_geoms)}


def migrate_robot(robot: ArticulationCfg) -> None:
    for motor in filter(None, robot.actuators.values()):
        for field in ("stiffness", "damping"):  # a joint that no pattern matched had none
            if isinstance(gains := getattr(motor, field), dict) and ".*" not in gains:
                setattr(motor, field, {".*": 0.0} | gains)
    if robot.mjcf_path().is_file():
        _keep_torque_limits(robot)
        _keep_true_damping(robot)
        _keep_feet(robot)


def migrate_setup(setup: Setup) -> None:
    """Make a format 1 config mean today what it meant then. A config class can add to that with `from_format_1`."""
    migrate_robot(setup.env.scene.robot)
    for _, node in walk(setup.env, "env"):
        if hasattr(node, "from_format_1"):
            node.from_format_1()
        if isinstance(node, ObservationTermCfg) and node.func is mdp.joint_pos:
            node.params["from_ref"] = False
    for term in entries(setup.env.terminations, TerminationTermCfg, "env.terminations").values():
        angle = term.params.get("limit_angle")
        if term.func is mdp.bad_orientation and isinstance(angle, int | float) and not 0 <= angle <= math.pi:
            term.params["limit_angle"] = math.acos(math.cos(angle))


def migrate_infos(infos: dict[str, Any], iteration: int, max_iterations: int) -> None:
    """Add to a format 1 checkpoint's training state what format 2 keeps."""
    if "env" in infos:
        infos["env"]["progress"] = min(1.0, (iteration + 1) / max_iterations)
        infos["steps"] = int(infos["env"]["total_steps"])
        infos["first_progress"] = 0.0
