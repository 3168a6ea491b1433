"""Configs and shortcuts that several test files use."""

import json
import os
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

from shappy_lab import mdp
from shappy_lab.cli import main
from shappy_lab.config import resolve_for_device
from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.managers import ObservationGroupCfg, ObservationTermCfg
from shappy_lab.rl import RslRlModelCfg, RslRlOnPolicyRunnerCfg, RslRlPpoAlgorithmCfg
from shappy_lab.runs import Setup
from shappy_lab.scene import ActuatorCfg, ArticulationCfg, TerrainGeneratorCfg
from shappy_lab.scene.model import build_spec, compile_spec
from shappy_lab.training import TrainOptions
from shappy_lab.training.plan import plan_new_run
from shappy_lab.training.trainer import Trainer, seed_learner
from shappy_terrains import StairFlightCfg

ROOT = Path(__file__).parent.parent
BALL = """<mujoco><worldbody><body><freejoint/><geom name="foot" group="3" size="0.02" mass="0.5"/>
<body><joint name="spin"/><inertial pos="0 0 0" mass="0.01" diaginertia="1e-4 1e-4 1e-4"/></body>
</body></worldbody></mujoco>"""
BLIND = "Shappy-Stairs-Blind-v0"
QUICK = ["--num_envs", 8, "--device", "cpu", "agent.evaluation=None", "agent.num_steps_per_env=4"]
TASK_FILE = '''
from shappy_lab.config import configclass
from shappy_lab.envs import register_task
from shappy_lab.managers import RewardTermCfg
from shappy_tasks import FlatCfg, FlatPpoCfg


def tall(env, factor: float):
    return factor * env.scene["robot"].data.root_pos_w[:, 2]


@register_task("Mine-v0", agent=FlatPpoCfg)
@configclass
class MineCfg(FlatCfg):
    """Stand tall."""

    def __post_init__(self):
        super().__post_init__()
        self.rewards.tall = RewardTermCfg(func=tall, weight=1.0, params={"factor": 2.0})
'''


def script(name, *arguments, **options):
    command = [sys.executable, ROOT / "scripts" / f"{name}.py", *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "WANDB_MODE": "offline"}
    return subprocess.Popen(
        command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )


def shared_file(name):
    """A third-party reference file from beside the checkout. The test is skipped without it."""
    path = ROOT.parent / "shared" / name
    if not path.is_file():
        pytest.skip(f"{name} is not available")
    return path


def shared_policy(name):
    return json.loads(shared_file(f"policies/{name}.json").read_text())


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def task_setup(task=BLIND, num_envs=4, backend="mujoco", agent="ppo"):
    setup = Setup.of_task(task, agent)
    setup.env.scene.num_envs, setup.env.sim.device, setup.env.sim.backend = num_envs, "cpu", backend
    resolve_for_device(setup.env, "cpu")
    resolve_for_device(setup.agent, "cpu")
    return setup


def plain_cfg(num_envs=2, backend="mujoco", terrain=None):
    """Shappy on flat ground, told to stand, with no noise, delay, randomisation or curriculum."""
    cfg = task_setup(BLIND, num_envs, backend).env
    cfg.sim.dt, cfg.decimation = 0.004, 5
    cfg.scene.terrain = terrain or TerrainGeneratorCfg()
    cfg.events, cfg.curriculum, cfg.commands = {}, {}, {"base_velocity": mdp.VelocityCommandCfg()}
    cfg.actions.joint_pos.delay_range_s = (0.0, 0.0)
    policy = cfg.observations.policy
    policy.enable_corruption = False
    policy.base_ang_vel.delay_range = policy.projected_gravity.delay_range = (0, 0)
    return cfg


def flight(rise, **settings):
    """A field whose only tile has the course's geometry."""
    return TerrainGeneratorCfg(sub_terrains={"stairs": StairFlightCfg(step_height_range=(rise, rise))}, **settings)


def group(history_length=None, history_layout="by_term", enable_corruption=False, **terms):
    cfg = ObservationGroupCfg(enable_corruption, history_length=history_length, history_layout=history_layout)
    return cfg.with_terms(**terms)


def run(env, steps, action=0.0):
    """Step with one action, and return the last step's results."""
    for _ in range(steps):
        result = env.step(torch.zeros(env.num_envs, env.num_actions) + action)
    return result


def wiggle(env, step):
    """A trot-like action that depends on the step alone."""
    phase = 0.3 * step + torch.pi * torch.tensor([0, 1, 1, 0]).repeat_interleave(3)
    return (torch.tensor([0.2, 0, 0.5, -0.2, 0, -0.5] * 2) * phase.sin()).repeat(env.num_envs, 1)


def place(env, position, quat=(1.0, 0.0, 0.0, 0.0)):
    """Move the torsos, and bring `data` up to date."""
    env.sim.qpos[:, :3], env.sim.qpos[:, 3:7] = torch.as_tensor(position), torch.as_tensor(quat)
    env.sim.refresh()
    env.scene.update()


def plain_mujoco(env, index):
    """One world, compiled by itself with its tile as ordinary static geoms."""
    scene, tile = env.cfg.scene, env.scene.terrain.tiles[env.scene.terrain.tile_ids[index]]
    model = compile_spec(build_spec(scene.robot, scene.terrain, env.cfg.sim, tile.boxes, tile.floor))
    data = mujoco.MjData(model)
    data.qpos[:] = env.sim.qpos[index].numpy()
    mujoco.mj_forward(model, data)
    return model, data


def make(cfg, recorder=None):
    seed_learner(cfg.seed)  # for the networks and draws of the test itself
    return ManagerBasedRLEnv(cfg, recorder)


def ray_heights(env, index, points):
    model, data = plain_mujoco(env, index)
    ground, down = np.array([1, 0, 0, 0, 0, 0], dtype=np.uint8), np.array([0.0, 0, -1])
    return [
        9 - mujoco.mj_ray(model, data, np.array([x, y, 9.0]), down, ground, 1, -1, None) for x, y, *_ in points.tolist()
    ]


def ball_cfg(folder, num_envs, backend, terrain):
    """A foot-sized ball as the robot."""
    (folder / "ball.xml").write_text(BALL)
    cfg = ManagerBasedRLEnvCfg(actions={"spin": mdp.JointPositionActionCfg()})
    cfg.observations = {"policy": group(angle=ObservationTermCfg(mdp.joint_pos))}
    motor = ActuatorCfg(stiffness=0.01, damping=0.001, effort_limit=1.0)
    cfg.scene.robot = ArticulationCfg(folder / "ball.xml", actuators={"all": motor}, feet="foot")
    cfg.scene.num_envs, cfg.scene.terrain, cfg.sim.device, cfg.sim.backend = num_envs, terrain, "cpu", backend
    return cfg


def small_agent(rnn_type=None, **algorithm):
    model = RslRlModelCfg(hidden_dims=[32, 32], rnn_type=rnn_type, rnn_hidden_dim=16)
    settings = RslRlPpoAlgorithmCfg(**{"use_mixed_precision": False} | algorithm)
    return RslRlOnPolicyRunnerCfg(
        num_steps_per_env=8, init_noise_std=0.4, actor=model, critic=model, algorithm=settings
    )


def collect(trainer):
    """One rollout. Returns the algorithm, which holds it."""
    trainer.collect()
    return trainer.algorithm


def train(trainer, iterations):
    for _ in range(iterations):
        losses, _ = collect(trainer).update()
    return losses


def trainer_of(setup, **options):
    """As `train` would build it."""
    return Trainer.of(plan_new_run(setup, TrainOptions(**options)))
