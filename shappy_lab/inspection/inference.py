"""From a maker's file to a robot and solver settings that pass the checks. The file's own values come first."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import mujoco

from shappy_lab.errors import ConfigError
from shappy_lab.inspection.checks import check_build, check_solver
from shappy_lab.inspection.pose import standing_pose
from shappy_lab.scene import ActuatorCfg, ArticulationCfg
from shappy_lab.scene.couplings import find_couplings
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.model import compile_spec
from shappy_lab.scene.robot_file import RobotFile, read_robot
from shappy_lab.sim import SimulationCfg

_GRAVITY = 9.81
# These three are shares of weight × standing height. They give an A1 and a Go2 about their usual gains.
_STIFFNESS = 0.55
_EFFORT_LIMIT = 0.8
_ARMATURE = 2e-4
_DAMPING_SECONDS_AT_ONE_METRE = 0.036
_STIFFENINGS = (1.0, 1.5, 2.25, 3.4)
_MOST_SAG = 0.16
_SOLVERS = (
    SimulationCfg(dt=0.005),
    SimulationCfg(dt=0.005, iterations=10, ls_iterations=20),
    SimulationCfg(dt=0.0025, iterations=10, ls_iterations=20),
    SimulationCfg(dt=0.001, iterations=30, ls_iterations=30),
)
"""The cheapest first."""


@dataclass(frozen=True)
class InferredRobot:
    robot: ArticulationCfg
    sim: SimulationCfg
    sources: dict[str, str]
    """Where each part of the description came from."""


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _by_joint(values: Mapping[str, float]) -> float | dict[str, float]:
    """As an `ActuatorCfg` takes them."""
    distinct = set(values.values())
    return distinct.pop() if len(distinct) == 1 else {re.escape(name): value for name, value in values.items()}


def _pose(file: RobotFile, model: mujoco.MjModel) -> tuple[dict[str, float], str]:
    joints = [model.joint(joint).name for joint in range(1, model.njnt)]
    for name in sorted(file.keyframes, key=lambda name: name != "home"):
        if re.search("home|stand|default|init|nominal", name.lower()) and set(joints) <= set(file.keyframes[name]):
            return {joint: float(file.keyframes[name][joint]) for joint in joints}, f"the file's keyframe '{name}'"
    return standing_pose(model), "inferred: each foot under its hip, with the knee bent"


def _driven_joints(file: RobotFile, model: mujoco.MjModel) -> list[str]:
    """Those with an actuator. In a file with none, all but one of each pair that is tied together."""
    names = [model.joint(joint).name for joint in range(1, model.njnt)]
    followers = {names[coupling.follower] for coupling in find_couplings(model, list(range(1, model.njnt)))}
    return [name for name in names if (name in file.actuated if file.actuated else name not in followers)]


def _motors(file: RobotFile, model: mujoco.MjModel, layout: RobotLayout, stiffening: float) -> ActuatorCfg:
    joints = list(layout.actuators)
    torque = layout.mass * _GRAVITY * layout.standing_height
    stiffness = _rounded(_STIFFNESS * stiffening * torque)
    damping = _rounded(stiffness * _DAMPING_SECONDS_AT_ONE_METRE * math.sqrt(layout.standing_height))
    gains = {name: file.gains.get(name, (stiffness, damping)) for name in joints}
    limits = {name: file.effort_limits.get(name, _rounded(_EFFORT_LIMIT * torque)) for name in joints}
    motor = ActuatorCfg(
        joint_names_expr=[".*"] if joints == layout.joint_names else list(map(re.escape, joints)),
        stiffness=_by_joint({name: pair[0] for name, pair in gains.items()}),
        damping=_by_joint({name: pair[1] for name, pair in gains.items()}),
        effort_limit=_by_joint(limits),
    )
    if not file.gains and layout.passive_damping.max() > damping:
        motor.passive_damping = 0.0
    if not model.dof_armature.any():
        heaviest_damping = max(pair[1] for pair in gains.values())
        motor.armature = _rounded(max(_ARMATURE * torque, _SOLVERS[0].dt * heaviest_damping))
    return motor


def _solvers(robot: ArticulationCfg) -> list[SimulationCfg]:
    """In the order in which they are tried.

    Implicit damping is stable, but the contact solver does not see it. Where it outweighs the joints' inertia, feet
    creep by an amount that depends on the time step, and a policy learns to rely on that. Then explicit steps go first.
    """
    model = compile_spec(robot.load_spec())
    layout = RobotLayout(robot, model)
    armature = model.dof_armature[layout.dof_ids][layout.driven]
    is_light = (_SOLVERS[0].dt * (layout.damping + layout.passive_damping) <= armature / 2).all()
    integrators = ["implicitfast"] if is_light else ["euler", "implicitfast"]
    return [sim.replace(integrator=integrator) for integrator in integrators for sim in _SOLVERS]


def _sources(file: RobotFile, robot: ArticulationCfg, pose: str) -> dict[str, str]:
    motor = robot.actuators["legs"]

    def source(own: Mapping[str, object]) -> str:
        return "the file's" if own else "inferred from its weight and height"

    found = {
        "pose": pose,
        "feet": "inferred: what each leg stands on",
        "gains": source(file.gains),
        "torque limits": source(file.effort_limits),
        "solver": "inferred: the cheapest that passes the tests",
        "self-collisions": "left out, for speed",
    }
    if motor.passive_damping is not None:
        found["passive damping"] = "the file's is removed, because it stands in for the motor's"
    if motor.armature is not None:
        found["armature"] = "inferred, because the file has none"
    if file.left_out:
        found["left out"] = ", ".join(file.left_out)
    return found


def _infer(path: Path) -> InferredRobot:
    file = read_robot(path)
    model = compile_spec(file.spec)
    pose, pose_source = _pose(file, model)
    joints = list(map(re.escape, _driven_joints(file, model)))
    robot = ArticulationCfg(
        mjcf=str(path),
        init_state=ArticulationCfg.InitialStateCfg(joint_pos={re.escape(name): angle for name, angle in pose.items()}),
        actuators={"legs": ActuatorCfg(joint_names_expr=joints, stiffness=0.0, damping=0.0, effort_limit=1.0)},
        self_collisions=False,
    )
    posed = compile_spec(robot.load_spec())
    layout = RobotLayout(robot, posed)
    if len(layout.feet) != 4:
        raise ConfigError(
            f"it stands on {len(layout.feet)} feet, and a quadruped has 4. Its torso's frame needs x forward and z up, "
            "and each lower leg needs a collision geom"
        )
    robot.feet = {foot.name: [re.escape(posed.geom(geom).name) for geom in foot.geoms] for foot in layout.feet}
    for stiffening in _STIFFENINGS:
        robot.actuators = {"legs": _motors(file, model, layout, stiffening)}
        findings, height = check_build(robot)
        holds_up = all(finding.passed for finding in findings) and height > (1 - _MOST_SAG) * layout.standing_height
        if holds_up or file.gains:
            break
    solvers = _solvers(robot)
    passing = (sim for sim in solvers if all(finding.passed for finding in check_solver(robot, sim, height)))
    return InferredRobot(robot, next(passing, solvers[-1]), _sources(file, robot, pose_source))


def infer_robot(path: str | Path) -> InferredRobot:
    """Describe the quadruped in an MJCF or URDF file. If no try passes the checks, it is the last one."""
    try:
        return _infer(Path(path))
    except ConfigError as error:
        raise ConfigError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
