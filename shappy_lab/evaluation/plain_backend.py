"""A policy file in plain MuJoCo, under a replica of its controller. None of the training environment is involved."""

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from shappy_lab.deploy.controllers import Floats, Ids, Replica, Sensed
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.backend import Reading, attitude
from shappy_lab.evaluation.course import Draws
from shappy_lab.evaluation.protocol import Protocol
from shappy_lab.rotations import quat_apply
from shappy_lab.scene import ArticulationCfg, Tile
from shappy_lab.scene.actuators import position_bias
from shappy_lab.scene.heights import spawn_height
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.model import FLOOR_GEOM, build_spec, compile_spec
from shappy_lab.sensors.contact import add_ground_force_sensor
from shappy_lab.sim import SimulationCfg


class PlainBackend:
    simulator = "plain MuJoCo, exported policy under the controller replica"
    batch_size, mixes_tiles = 512, False

    def __init__(self, replica: Replica, robot: ArticulationCfg, sim: SimulationCfg, protocol: Protocol) -> None:
        self.protocol = protocol.for_robot(robot)
        self._replica = replica
        self._robot = self.protocol.robot(robot)
        self.period, self.fade_seconds = replica.period, replica.fade_seconds
        self._sim = self.protocol.simulation(sim, self.period)
        self.layout = RobotLayout.of(self._robot)
        if sorted(replica.joint_names) != sorted(self.layout.actuators):
            raise ShappyError(
                f"the controller drives {', '.join(replica.joint_names)}, and this robot has other motors"
            )
        self._joints = [self.layout.joint_names.index(name) for name in replica.joint_names]
        """For each of the replica's joints, the model's."""
        self._of_motor = [replica.joint_names.index(name) for name in self.layout.actuators]
        """For each of the model's motors, the replica's joint."""

    def _build(self, tile: Tile) -> mujoco.MjModel:
        protocol = self.protocol
        spec = build_spec(self._robot, protocol.terrain(), self._sim, tile.boxes, tile.floor)
        model = compile_spec(spec)
        self.layout = RobotLayout(self._robot, model)
        for geom in (*self.layout.foot_geoms, *self.layout.torso_geoms):
            add_ground_force_sensor(spec, f"force{geom}", model.geom(geom).name)
        return compile_spec(spec)

    def _set_gains(self, stiffness: Floats, damping: Floats) -> None:
        stiffness, damping = stiffness[self._of_motor], damping[self._of_motor]
        hardware, servos = self.protocol.hardware, slice(len(self.layout.driven))
        back_emf = 0.0
        if hardware is not None:
            stiffness *= hardware.motor.stiffness_scale
            damping *= hardware.motor.damping_scale
            back_emf = hardware.stall_torque / hardware.no_load_speed
        self._batch.expand("actuator_gainprm")[:, servos, 0] = stiffness
        self._batch.expand("actuator_biasprm")[:, servos, 1:3] = np.stack(
            [position_bias(stiffness), back_emf - damping], 1
        )

    def start(self, tiles: list[Tile], variants: Ids, draws: Draws) -> None:
        tile = tiles[variants[0]]
        model, replica, count = self._build(tile), self._replica, len(draws.yaw)
        self._model = model
        self._batch = batch = Batch(model, count, torch.get_num_threads())
        self._body_pos = batch.bind("xpos")
        self._body_quat = batch.bind("xquat")
        batch.expand("geom_friction")[:, FLOOR_GEOM : FLOOR_GEOM + 1 + len(tile.boxes), 0] = draws.friction[:, None]
        batch.qpos[:, :7] = draws.start_poses(spawn_height(tile) + self.layout.default_root_pos[2])
        pose = self.layout.default_joint_pos.copy()
        pose[self._joints] = replica.default_pose
        batch.qpos[:, self.layout.qpos_ids] = pose
        batch.ctrl[:] = self._controls(pose[None, self.layout.driven])
        self._set_gains(*replica.idle_gains)
        batch.step(nstep=round(replica.idle_seconds / model.opt.timestep))
        self._set_gains(replica.stiffness, replica.damping)
        replica.start(count)
        self._substeps = round(self.period / model.opt.timestep)
        delay = round(self.protocol.action_delay / model.opt.timestep)
        self._ages = (delay + np.arange(self._substeps)[::-1]) // self._substeps
        """For each physics step, how many ticks old the targets are that act in it."""
        self._queue = np.repeat(batch.ctrl[:, None], 1 + self._ages[0], axis=1)
        self._imu = np.repeat(self._read_imu(np.arange(count))[:, None], 1 + self.protocol.imu_lag(self.period), axis=1)

    def _controls(self, targets: Floats) -> Floats:
        """A servo aims its encoder at the target. The back-EMF dampers, which come last, take no control."""
        dampers = self._model.nu - targets.shape[1]
        return np.pad(targets - self.layout.encoder_offsets[self.layout.driven], ((0, 0), (0, dampers)))

    def _read_imu(self, ids: Ids) -> Floats:
        """The gyro, and the direction of gravity."""
        return np.concatenate([self._batch.qvel[ids, 3:6], attitude(self._batch.qpos[ids])[1]], axis=1)

    def _feet(self, ids: Ids) -> Floats:
        bodies = ids[:, None], [foot.body for foot in self.layout.feet]
        offsets = torch.from_numpy(self.layout.link_offsets[self.layout.foot_ids])
        return self._body_pos[bodies] + quat_apply(torch.from_numpy(self._body_quat[bodies]), offsets).numpy()

    def step(self, ids: Ids, command: Floats, fade: float, kick: Floats) -> Reading:
        batch, layout = self._batch, self.layout
        batch.qvel[ids, :2] += kick
        gyro, gravity = np.split(_push(self._imu, ids, self._read_imu(ids))[:, -1], 2, axis=1)
        angles = batch.qpos[ids][:, layout.qpos_ids] + layout.encoder_offsets
        speeds = batch.qvel[ids][:, layout.dof_ids]
        sensed = Sensed(gyro, gravity, command, angles[:, self._joints], speeds[:, self._joints])
        targets = self._replica.tick(ids, sensed, fade)[:, self._of_motor].clip(*layout.target_limits.T)
        controls = np.ascontiguousarray(_push(self._queue, ids, self._controls(targets))[:, self._ages])
        record = batch.rollout(self._substeps, controls, record=("qvel", "qfrc_actuator", "sensordata"), ids=ids)
        vectors = record["sensordata"].reshape(len(ids), self._substeps, -1, 3)
        firsts = np.cumsum([0, *(len(foot.geoms) for foot in layout.feet)])
        on_feet = np.add.reduceat(vectors[:, :, : firsts[-1]], firsts[:-1], axis=2)
        motors = [layout.dof_ids[joint] for joint in layout.driven]
        return Reading(
            pose=batch.qpos[ids, :7],
            feet=self._feet(ids),
            velocity=record["qvel"][..., :6],
            torque=record["qfrc_actuator"][..., motors],
            foot_force=np.linalg.norm(on_feet, axis=-1),
            joint_speed=record["qvel"][..., motors],
            torso_force=np.linalg.norm(vectors[:, :, firsts[-1] :], axis=-1),
            foot_support=np.abs(on_feet[..., 2]),
        )


def _push(queue: Floats, ids: Ids, newest: Floats) -> Floats:
    """Add an entry to the front of these robots' queues, and return those."""
    queue[ids] = np.concatenate([newest[:, None], queue[ids, :-1]], axis=1)
    return queue[ids]
