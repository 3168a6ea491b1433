"""A tiny problem on the real machinery, with the physics switched off.

A frame holds two random signs, u and w, and y, which is the last frame's u × w. The "velocity" is u times the last
frame's w. So it takes a history and a nonlinearity to know the velocity, and a nonlinearity to predict the next y.
"""

import torch

from helpers import group, make, plain_cfg, small_agent
from shappy_lab.managers import ObservationTermCfg, RewardTermCfg
from shappy_lab.rl.networks.models import forward
from shappy_lab.runs import Setup, TrainedPolicy
from shappy_lab.training.teachers import Teacher
from shappy_lab.training.trainer import Trainer

ENVS = 96


class Riddle:
    def __init__(self):
        self.u, self.w, self.y, self.velocity, self.asked = torch.ones(5, ENVS, 1)

    def step(self):
        u, w = 2.0 * torch.randint(2, (2, ENVS, 1)) - 1
        self.asked, self.y, self.velocity, self.u, self.w = self.velocity, self.u * self.w, u * self.w, u, w

    def cfg(self, frames=2, reward="answer", terrain=None):
        cfg = plain_cfg(ENVS, terrain=terrain)
        frame = ObservationTermCfg(lambda env: torch.cat([self.u, self.w, self.y], dim=1))
        velocity = ObservationTermCfg(lambda env: self.velocity)
        cfg.observations = {
            "policy": group(frames, "by_frame", frame=frame),
            "critic": group(frame=frame, base_lin_vel=velocity),
        }
        rewards = {
            "answer": lambda env: -(env.action_manager.action[:, :1] - self.asked).square()[:, 0],
            "luck": lambda env: self.asked[:, 0],
        }
        cfg.rewards, cfg.terminations = {reward: RewardTermCfg(rewards[reward], {}, 50.0)}, None
        return cfg

    def trainer(self, agent, cfg=None, teachers=()):
        env = make(cfg or self.cfg())
        env.sim.step, env.sim.refresh, env.scene.update = self.step, lambda: None, lambda: None
        return Trainer(env, agent, teachers)


def riddle_agent(encoder=None, **algorithm):
    settings = {"gamma": 0.0, "learning_rate": 3e-3, "schedule": "fixed", "use_clipped_value_loss": False}
    agent = small_agent(**settings | {"entropy_coef": 0.0} | algorithm)
    agent.actor.encoder, agent.actor.output_gain = encoder and encoder.replace(direct_frames=1), 0.1
    return agent


@torch.no_grad()
def deployed(trainer, riddle):
    """Over a few steps of the actor alone: its first actions, its code, and the truths."""
    env, rows, state = trainer.env, [], trainer.algorithm._states[0]
    for _ in range(8):
        made, state = forward(trainer.algorithm.actor, env.get_observations(), state)
        rows.append({"action": made.output[:, :1], "next": riddle.u * riddle.w, "truth": riddle.velocity, **made.code})
        env.step(made.output)
    return {key: torch.cat([row[key] for row in rows]) for key in rows[0]}


def error(seen, key="action"):
    return float((seen[key] - seen["truth"]).square().mean())


def oracle(riddle, sign=1.0):
    """A teacher whose first action is the hidden velocity, times `sign`."""
    agent = riddle_agent()
    agent.obs_groups["actor"], agent.actor.hidden_dims, agent.actor.obs_normalization = ["critic"], [1], False
    env = make(riddle.cfg())
    policy = TrainedPolicy(Setup("riddle", "ppo", env.cfg, agent), env=env)
    first, _, last = policy.actor.requires_grad_(False).mlp
    first.weight[:], first.bias[:] = torch.eye(4)[3], 2.0
    last.weight[:], last.bias[:] = sign * torch.eye(12)[:, :1], -2 * sign * torch.eye(12)[0]
    return Teacher(policy)
