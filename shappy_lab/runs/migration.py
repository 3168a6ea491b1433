"""Reading format 1. Its files are left as they are; what they hold is brought up to date in memory.

Format 1 kept no config in its checkpoints, and no copies of robot and terrain files.
"""

import math
from typing import Any

from shappy_lab import mdp
from shappy_lab.config import entries
from shappy_lab.managers import TerminationTermCfg
from shappy_lab.runs.setup import Setup
from shappy_lab.scene import ArticulationCfg
from shappy_lab.scene.actuators import assign_actuators
from shappy_lab.scene.model import compile_spec


def _keep_true_damping(robot: ArticulationCfg) -> None:
    """In format 1, damping under stall torque / no-load speed was read as a damping ratio. Keep what that gave."""
    motors = {name: motor for name, motor in robot.actuators.items() if motor is not None}
    if not any(motor.velocity_limit for motor in motors.values()) or not robot.mjcf_path().is_file():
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


def migrate_setup(setup: Setup) -> None:
    """Make a format 1 config mean today what it meant then."""
    _keep_true_damping(setup.env.scene.robot)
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
