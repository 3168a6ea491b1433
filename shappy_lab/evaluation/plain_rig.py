"""A policy file in plain MuJoCo, under a replica of its controller. None of the training environment is involved."""

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from shappy_lab.deploy.controllers import Floats, Ids, Replica
from shappy_lab.evaluation.course import Draws, Protocol
from shappy_lab.evaluation.rig import Reading, attitude
from shappy_lab.scene import ArticulationCfg, Tile
from shappy_lab.scene.heights import spawn_height
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.model import FLOOR_GEOM, build_spec, compile_spec
from shappy_lab.sensors.contact import add_ground_force_sensor


class PlainRig:
    simulator = "plain MuJoCo, exported policy under the controller replica"
    batch_size, mixes_tiles = 1024, False

    def __init__(self, replica: Replica, robot: ArticulationCfg, protocol: Protocol) -> None:
        self._replica, self._robot, self._protocol = replica, protocol.robot(robot), protocol
        self.period, self.fade_seconds = replica.period, replica.fade_seconds
        self.layout = RobotLayout.of(self._robot)

    def _build(self, tile: Tile) -> mujoco.MjModel:
        protocol = self._protocol
        spec = build_spec(self._robot, protocol.terrain(), protocol.simulation(), tile.boxes, tile.floor)
        model = compile_spec(spec)
        self.layout = RobotLayout(self._robot, model)
        for number, geom in enumerate(self.layout.foot_geoms):
            add_ground_force_sensor(spec, f"foot{number}", model.geom(geom).name)
        return compile_spec(spec)

    def _set_gains(self, stiffness: float, damping: float) -> None:
        self._batch.expand("actuator_gainprm")[..., 0] = stiffness
        self._batch.expand("actuator_biasprm")[..., 1:3] = -stiffness, -damping

    def start(self, tiles: list[Tile], variants: Ids, draws: Draws) -> None:
        tile = tiles[variants[0]]
        model, replica, count = self._build(tile), self._replica, len(draws.yaw)
        self._batch = batch = Batch(model, count, torch.get_num_threads())
        self._geom_pos = batch.bind("geom_xpos")
        batch.expand("geom_friction")[:, FLOOR_GEOM : FLOOR_GEOM + 1 + len(tile.boxes), 0] = draws.friction[:, None]
        batch.qpos[:, :7] = draws.start_poses(spawn_height(tile) + self.layout.default_root_pos[2])
        batch.qpos[:, self.layout.qpos_ids] = batch.ctrl[:] = replica.default_pose
        self._set_gains(*replica.idle_gains)
        batch.step(nstep=round(replica.idle_seconds / model.opt.timestep))
        self._set_gains(replica.stiffness, replica.damping)
        replica.start(count)
        self._substeps = round(self.period / model.opt.timestep)
        self._late = np.arange(self._substeps)[:, None] < round(self._protocol.action_delay / model.opt.timestep)
        self._targets = batch.ctrl.copy()

    def step(self, ids: Ids, command: Floats, fade: float, kick: Floats) -> Reading:
        batch, layout = self._batch, self.layout
        batch.qvel[ids, :2] += kick
        qpos = batch.qpos[ids]
        targets = self._replica.tick(
            ids, batch.qvel[ids, 3:6], attitude(qpos)[1], command, qpos[:, layout.qpos_ids], fade
        )
        targets = targets.clip(*layout.target_limits.T)
        controls = np.where(self._late, self._targets[ids, None], targets[:, None])
        self._targets[ids] = targets
        record = batch.rollout(self._substeps, controls, record=("qvel", "qfrc_actuator", "sensordata"), ids=ids)
        forces = record["sensordata"].reshape(len(ids), self._substeps, -1, 3)
        return Reading(
            pose=batch.qpos[ids, :7],
            feet=self._geom_pos[ids[:, None], layout.foot_geoms],
            velocity=record["qvel"][..., :6],
            torque=record["qfrc_actuator"][..., [layout.dof_ids[joint] for joint in layout.driven]],
            foot_force=np.sqrt(np.einsum("...i,...i", forces, forces)),
        )
