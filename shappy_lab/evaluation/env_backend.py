"""A policy that the robot cannot run, on the same course in the training environment, with the protocol's physics."""

import re

import numpy as np
import torch
from torch import Tensor

from shappy_lab import mdp
from shappy_lab.config.classes import children
from shappy_lab.deploy.controllers import Floats, Ids
from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.envs.side import field_of_tiles, no_terms, side_cfg
from shappy_lab.evaluation.backend import Reading
from shappy_lab.evaluation.course import Draws
from shappy_lab.evaluation.protocol import Protocol
from shappy_lab.managers import ObservationTermCfg
from shappy_lab.rl.networks.models import Policy, groups_read
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.scene import Tile
from shappy_lab.scene.heights import spawn_height
from shappy_lab.sensors import CameraCfg, ContactSensorCfg
from shappy_lab.sim.mujoco_backend import MujocoSimulator

_IDLE_SECONDS = 1.0
_OUT_OF_SIGHT = 50.0
_IMU = (mdp.base_ang_vel, mdp.projected_gravity)


class EnvBackend:
    simulator = "the training simulator"
    batch_size = 50
    """Always this many worlds, so that a trial is the same however many there are."""
    fade_seconds, mixes_tiles = 1.0, True

    def __init__(self, policy: TrainedPolicy, protocol: Protocol, blank_camera: bool = False) -> None:
        self.protocol = protocol.for_robot(policy.env.cfg.scene.robot)
        self._policy = policy
        self._blank_camera = blank_camera
        self.layout, self.period = policy.env.scene.robot.layout, policy.env.step_dt
        self._tiles: list[Tile] | None = None
        self._env: ManagerBasedRLEnv

    def _cfg(self, tiles: list[Tile]) -> ManagerBasedRLEnvCfg:
        """The run's config with the course's ground, and without noise, delay or randomisation."""
        protocol = self.protocol
        dropped = dict.fromkeys(("rewards", "constraints", "terminations", "events", "curriculum"), no_terms)
        cfg = side_cfg(self._policy.env.cfg, self.batch_size, "cpu", **dropped)
        cfg.sim = protocol.simulation(cfg.sim, self.period)
        cfg.decimation = round(self.period / cfg.sim.dt)
        cfg.scene.robot = protocol.robot(cfg.scene.robot)
        cfg.scene.terrain = field_of_tiles(protocol.terrain(), tiles)
        cfg.scene.course_feet = ContactSensorCfg(body_names=[re.escape(name) for name in self.layout.foot_names])
        if self.layout.torso_geoms:
            cfg.scene.course_torso = ContactSensorCfg(body_names=re.escape(self.layout.body_names[0]))
        for action in children(cfg.actions).values():
            if isinstance(action, mdp.JointPositionActionCfg):
                action.delay_range_s = (protocol.action_delay, protocol.action_delay)
        for name, sensor in vars(cfg.scene).items():
            if isinstance(sensor, CameraCfg):
                setattr(cfg.scene, name, sensor.nominal())
        cfg.observations = {name: children(cfg.observations)[name] for name in groups_read(self._policy.actor)}
        for group in (cfg.observations[name] for name in self._policy.actor.obs_groups):
            group.enable_corruption = False
            for term in vars(group).values():
                if isinstance(term, ObservationTermCfg):
                    lag = protocol.imu_lag(self.period) if term.func in _IMU else 0
                    term.delay_range = (lag, lag)
                    if term.func is mdp.noisy_height_scan:
                        term.params["regimes"] = (1.0, 0.0, 0.0)
        return cfg

    def _padded(self, values: Floats, ids: Ids | None = None) -> Tensor:
        rows = (
            np.zeros((self.batch_size, *values.shape[1:]))
            if ids is not None
            else np.repeat(values[:1], self.batch_size, 0)
        )
        rows[np.arange(len(values)) if ids is None else ids] = values
        return torch.from_numpy(rows).float()

    def _move_only(self, ids: Ids) -> None:
        """The other worlds cost next to nothing: they stand still, high up where a camera sees no boxes."""
        sim = self._env.sim
        assert isinstance(sim, MujocoSimulator)
        sim.moving = ids
        sim.qpos[np.setdiff1d(np.arange(self.batch_size), ids).tolist(), 2] = _OUT_OF_SIGHT

    def start(self, tiles: list[Tile], variants: Ids, draws: Draws) -> None:
        if tiles is not self._tiles:
            self._tiles, self._env = tiles, ManagerBasedRLEnv(self._cfg(tiles))
        env, everyone = self._env, torch.ones(self.batch_size, dtype=torch.bool)
        env.command_manager.drive(torch.zeros(self.batch_size, 3))
        self._move_only(np.arange(len(draws.yaw)))
        for camera in env.observation_manager.cameras.values():
            camera.covered = self._blank_camera
        env.scene.terrain.terrain_levels.copy_(self._padded(variants.astype(float)))
        env.reset(seed=0)
        env.sim.field("geom_friction")[:, env.scene.terrain.geoms, 0] = self._padded(draws.friction)[:, None]
        ground = np.array([spawn_height(tile) for tile in tiles])[variants]
        poses = draws.start_poses(ground + self.layout.default_root_pos[2])
        env.scene.robot.write_root_pose_to_sim(self._padded(poses), everyone)
        for _ in range(round(_IDLE_SECONDS / self.period)):
            env.step(torch.zeros(self.batch_size, env.num_actions))
        env.episode_length_buf.zero_()  # the policy starts now, with an empty history
        env.observation_manager.update(everyone)
        self._actor = Policy(self._policy.actor)

    def step(self, ids: Ids, command: Floats, fade: float, kick: Floats) -> Reading:
        env, robot = self._env, self._env.scene.robot
        env.command_manager.drive(self._padded(command, ids))
        self._move_only(ids)
        env.sim.qvel[:, :2] += self._padded(kick, ids)
        env.step(fade * self._actor(env.get_observations()))
        on_feet = env.scene["course_feet"].substep_forces_w
        forces = on_feet.norm(dim=-1)
        torque = robot.data.substep_torque[..., robot.layout.driven]
        speed = env.sim.substep_qvel[..., [robot.layout.dof_ids[joint] for joint in robot.layout.driven]]
        torso = env.scene["course_torso"].substep_forces_w.norm(dim=-1) if self.layout.torso_geoms else forces[..., :0]
        pose, velocity = env.sim.qpos[:, :7], env.sim.substep_qvel[..., :6]
        values = (pose, robot.data.foot_pos_w, velocity, torque, forces, speed, torso, on_feet[..., 2].abs())
        return Reading(*(value.double().numpy()[ids] for value in values))
