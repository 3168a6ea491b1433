"""Does a robot start clear of the ground, stand, and survive random actions? All in plain MuJoCo, on a floor."""

from dataclasses import dataclass

import mujoco
import numpy as np

from shappy_lab.errors import ConfigError
from shappy_lab.scene import ArticulationCfg, TerrainGeneratorCfg
from shappy_lab.scene.feet import colliders, lowest
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.model import FLOOR_GEOM, build_spec, compile_spec
from shappy_lab.sim import SimulationCfg
from shappy_lab.sim.mujoco_backend import keep_warnings_out_of_files

_CONVERGED = SimulationCfg(dt=0.001, integrator="implicitfast", iterations=100, ls_iterations=50)
_STANDING_SECONDS = 2.0
_RANDOM_SECONDS = 6.0
_CONTROL_PERIOD = 0.02
_RANDOM_TARGETS = 0.4
"""The spread of the random targets, in rad."""
_HEIGHT_TOLERANCE = 0.02
_MOST_SAG = 0.35
_MOST_TILT = 0.35
_SETTLED_SPEED = 0.5
_MOST_SPEED = 200.0
_FINER_STEPS = "set env.sim.integrator=implicitfast, raise env.sim.iterations, or lower env.sim.dt"


@dataclass(frozen=True)
class Finding:
    name: str
    passed: bool
    detail: str
    advice: str
    """What to do if it has failed."""


class Stand:
    """One robot in its default pose on a level floor."""

    def __init__(self, robot: ArticulationCfg, sim: SimulationCfg) -> None:
        keep_warnings_out_of_files()
        self.model = compile_spec(build_spec(robot, TerrainGeneratorCfg(), sim, [], floor=0.0))
        self.data = mujoco.MjData(self.model)
        self.layout = RobotLayout(robot, self.model)
        self._rest = self.layout.default_joint_pos[self.layout.driven]
        self.reset()

    def reset(self) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:7] = [*self.layout.default_root_pos, 1, 0, 0, 0]
        self.data.qpos[self.layout.qpos_ids] = self.layout.default_joint_pos
        mujoco.mj_forward(self.model, self.data)

    def hold(self, seconds: float, offsets: np.ndarray | float = 0.0) -> None:
        self.data.ctrl[: len(self._rest)] = (self._rest + offsets).clip(*self.layout.target_limits.T)
        mujoco.mj_step(self.model, self.data, max(1, round(seconds / self.model.opt.timestep)))

    @property
    def height(self) -> float:
        return float(self.data.qpos[2])

    @property
    def tilt(self) -> float:
        return float(np.arccos(self.data.xmat[1, 8].clip(-1, 1)))

    @property
    def fastest_joint(self) -> float:
        """In rad/s. It is infinite once the engine has given up."""
        gave_up = self.data.warning.number[mujoco.mjtWarning.mjWARN_BADQPOS : mujoco.mjtWarning.mjWARN_BADCTRL].any()
        return np.inf if gave_up else float(np.abs(self.data.qvel[6:]).max())

    def on_floor(self) -> set[int]:
        return {int(max(pair)) for pair in self.data.contact.geom if min(pair) == FLOOR_GEOM}

    def names(self, geoms: set[int]) -> str:
        return ", ".join(self.model.geom(geom).name for geom in sorted(geoms))


def starts_clear(stand: Stand) -> Finding:
    stand.reset()
    model, data = stand.model, stand.data
    name = "it starts clear of the ground"
    slack = 0.01 * abs(stand.layout.standing_height)
    bottoms = {geom: lowest(model, data, geom) for geom in colliders(model)}
    if buried := {geom for geom, bottom in bottoms.items() if bottom < -slack}:
        detail = f"{stand.names(buried)} start up to {-1000 * min(bottoms.values()):.0f} mm inside it"
        return Finding(name, False, detail, "set init_state.pos=None, and check init_state.joint_pos and feet")
    if overlapping := {int(geom) for item in data.contact if item.dist < -slack for geom in item.geom}:
        detail = f"{stand.names(overlapping)} start inside each other"
        return Finding(name, False, detail, "set self_collisions=False, or change init_state.joint_pos")
    ties = data.efc_pos[data.efc_type == mujoco.mjtConstraint.mjCNSTR_EQUALITY]
    if np.abs(ties).max(initial=0) > 0.02:
        detail = f"the default pose breaks an equality constraint by {np.abs(ties).max():.3f}"
        return Finding(name, False, detail, "give init_state.joint_pos, or a keyframe home, that satisfies it")
    return Finding(name, True, f"its lowest point is {1000 * min(bottoms.values()):.0f} mm above it", "")


def stands_on_feet(stand: Stand) -> Finding:
    """It leaves `stand` at rest."""
    stand.reset()
    stand.hold(_STANDING_SECONDS)
    layout, touching = stand.layout, stand.on_floor()
    sag = 1 - stand.height / layout.standing_height
    lifted = [foot.name for foot in layout.feet if not touching & set(foot.geoms)]
    faults = {
        f"it rests on {stand.names(touching - set(layout.foot_geoms))}": bool(touching - set(layout.foot_geoms)),
        f"it tips over by {stand.tilt:.2f} rad": stand.tilt > _MOST_TILT,
        f"it sinks to {stand.height:.3f} m of {layout.standing_height:.3f}": sag > _MOST_SAG,
        f"{', '.join(lifted)} do not reach the ground": len(lifted) > 1,
    }
    fault = next((text for text, found in faults.items() if found), None)
    detail = fault or f"at {stand.height:.3f} m, {sag:.0%} under its unloaded height"
    advice = "raise the actuators' stiffness or effort_limit, or give a taller pose in init_state.joint_pos"
    return Finding("it stands on its feet alone", fault is None, detail, advice)


def stands_as_converged(stand: Stand, converged_height: float) -> Finding:
    stand.reset()
    stand.hold(_STANDING_SECONDS)
    agrees = abs(stand.height - converged_height) <= _HEIGHT_TOLERANCE * abs(stand.layout.standing_height)
    detail = f"{stand.height:.3f} m, against {converged_height:.3f} with 1 ms steps and a converged solver"
    if stand.fastest_joint > _SETTLED_SPEED:
        agrees, detail = False, f"it does not come to rest: a joint moves at {stand.fastest_joint:.3g} rad/s"
    return Finding("it stands at the height that plain MuJoCo gives", agrees, detail, _FINER_STEPS)


def survives_random_actions(stand: Stand) -> Finding:
    stand.reset()
    rng = np.random.default_rng(0)
    fastest = highest = 0.0
    for _ in range(round(_RANDOM_SECONDS / _CONTROL_PERIOD)):
        stand.hold(_CONTROL_PERIOD, _RANDOM_TARGETS * rng.standard_normal(len(stand.layout.driven)))
        fastest = max(fastest, stand.fastest_joint)
        highest = max(highest, stand.height)
        if fastest > _MOST_SPEED:
            break
    passed = fastest <= _MOST_SPEED and highest < 10 * stand.layout.reach
    detail = f"joints reach {fastest:.0f} rad/s, and the torso {highest:.2f} m"
    return Finding("it survives random actions", passed, detail, _FINER_STEPS)


def check_build(
    robot: ArticulationCfg, gravity: tuple[float, float, float] = _CONVERGED.gravity
) -> tuple[list[Finding], float]:
    """What no solver setting can cure. Also returns the height at which it stands."""
    stand = Stand(robot, _CONVERGED.replace(gravity=gravity))
    return [starts_clear(stand), stands_on_feet(stand)], stand.height


def check_solver(robot: ArticulationCfg, sim: SimulationCfg, converged_height: float) -> list[Finding]:
    stand = Stand(robot, sim)
    return [stands_as_converged(stand, converged_height), survives_random_actions(stand)]


def check_robot(robot: ArticulationCfg, sim: SimulationCfg) -> list[Finding]:
    """A robot that need not stand is spared the two tests of standing."""
    (clear, standing), height = check_build(robot, sim.gravity)
    steady, survives = check_solver(robot, sim, height)
    return [clear, standing, steady, survives] if robot.must_stand else [clear, survives]


def require_sound(robot: ArticulationCfg, sim: SimulationCfg) -> None:
    for finding in check_robot(robot, sim):
        if not finding.passed:
            raise ConfigError(f"the robot fails the test that {finding.name}: {finding.detail}. So {finding.advice}")


def damping_note(robot: ArticulationCfg) -> list[str]:
    """A line, if the file's passive damping outweighs the motors' without the config having said so."""
    layout = RobotLayout.of(robot)
    for (name, motor), passive, own in zip(
        layout.actuators.items(), layout.passive_damping, layout.damping, strict=True
    ):
        if motor.passive_damping is None and passive > own > 0:
            return [
                f"The robot's file adds a passive damping of {passive:g} to the actuators' {own:g}, at '{name}' for "
                "one. Their passive_damping=0 removes it"
            ]
    return []
