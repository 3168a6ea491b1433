"""Replaying a recording's commands through the robot's model, with its torso fixed and its legs hanging free."""

from collections.abc import Sequence

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from shappy_lab.identification.recordings import Floats, Recording
from shappy_lab.scene import ArticulationCfg
from shappy_lab.scene.actuators import position_bias
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.model import compile_spec
from shappy_lab.scene.motor_model import MotorModel
from shappy_lab.sim import SimulationCfg
from shappy_lab.sim.mujoco_backend import keep_warnings_out_of_files

DT = 0.002
"""That of the hardware protocol. An integrator's error looks like inertia, so a fit holds at its own time step."""


def _held_targets(recording: Recording, edges: Floats, delay: float) -> Floats:
    """The mean of the delayed commands over each physics step. Each command holds until the next.

    Unlike a sample of them, that mean changes smoothly with the delay.
    """
    times = np.concatenate([[recording.times[0] - 1], recording.times, [recording.times[-1] + 1]])
    values = np.concatenate([recording.angles[:1], recording.targets])
    integrals = np.pad((values * np.diff(times)[:, None]).cumsum(axis=0), ((1, 0), (0, 0)))
    at_edges = np.stack([np.interp(edges - delay, times, column) for column in integrals.T], axis=1)
    return np.diff(at_edges, axis=0) / DT


class MotorStand:
    def __init__(self, robot: ArticulationCfg) -> None:
        """A motor's own torque-speed curve stays as `robot` gives it."""
        keep_warnings_out_of_files()
        motors = {name: motor.replace(backlash=0.0) for name, motor in robot.actuators.items() if motor is not None}
        robot = robot.replace(actuators=motors, battery=None)
        self.layout = layout = RobotLayout.of(robot)
        spec = robot.load_spec()
        SimulationCfg(dt=DT).apply_to(spec)
        spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        spec.joints[0].parent.quat = [1, 0, 0, 0]
        spec.delete(spec.joints[0])
        self._model = model = compile_spec(spec)
        self._joints = np.array([model.joint(name).id for name in layout.actuators])
        self._back_emf = layout.damping + model.actuator_biasprm[: len(self._joints), 2]

    def nominal(self) -> MotorModel:
        """The motor of the robot's config, with no delay."""
        return MotorModel(
            delay=0.0,
            stiffness_scale=1.0,
            damping_scale=1.0,
            armature=float(self._model.dof_armature[self._joints].mean()),
            friction=float(self._model.dof_frictionloss[self._joints].mean()),
            effort_limit=float(self.layout.effort_limits.min()),
        )

    def _batch(self, recording: Recording, motors: Sequence[MotorModel]) -> Batch:
        def column(name: str) -> Floats:
            return np.array([getattr(motor, name) for motor in motors])[:, None]

        layout, servos = self.layout, slice(len(self._joints))
        batch = Batch(self._model, len(motors), torch.get_num_threads())
        stiffness = column("stiffness_scale") * (recording.stiffness or layout.stiffness)
        damping = column("damping_scale") * (layout.damping if recording.damping is None else recording.damping)
        limits = column("effort_limit") * layout.effort_limits / layout.effort_limits.min()
        batch.expand("actuator_gainprm")[:, servos, 0] = stiffness
        batch.expand("actuator_biasprm")[:, servos, 1] = position_bias(stiffness)
        batch.expand("actuator_biasprm")[:, servos, 2] = self._back_emf - damping
        batch.expand("jnt_actfrcrange")[:, self._joints] = np.stack([-limits, limits], axis=-1)
        batch.expand("dof_armature")[:, self._joints] = column("armature")
        batch.expand("dof_frictionloss")[:, self._joints] = column("friction")
        batch.set_const()
        return batch

    def replay(self, recording: Recording, motors: Sequence[MotorModel]) -> Floats:
        """The recorded joints' angles at the recording's times, for each of `motors`: (motors, times, joints)."""
        edges = np.arange(recording.times[0], recording.times[-1] + 2 * DT, DT)
        joints = self._joints[recording.motors]
        batch = self._batch(recording, motors)
        batch.qpos[:] = self.layout.default_joint_pos
        batch.qpos[:, joints] = recording.angles[0]
        controls = np.zeros((len(motors), len(edges) - 1, self._model.nu))
        controls[..., : len(self._joints)] = self.layout.default_joint_pos[self.layout.driven]
        controls[..., recording.motors] = [_held_targets(recording, edges, motor.delay) for motor in motors]
        angles = batch.rollout(len(edges) - 1, controls, record=("qpos",))["qpos"][..., joints]
        by_joint = angles.transpose(0, 2, 1)
        at_times = [[np.interp(recording.times, edges[1:], path) for path in paths] for paths in by_joint]
        return np.nan_to_num(np.array(at_times).transpose(0, 2, 1)).clip(-10, 10)
