"""rsl_rl's distillation, with several teachers, a latent loss, shuffled minibatches and the same parts as PPO."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.models import MLPModel
from tensordict import TensorDict
from torch import Tensor, nn

from shappy_lab.errors import ConfigError
from shappy_lab.rl import models
from shappy_lab.rl.cfg import DistillationCfg
from shappy_lab.rl.layers import State
from shappy_lab.rl.learner import Learner
from shappy_lab.rl.part import Minibatch, Part
from shappy_lab.rl.teachers import Teacher
from shappy_lab.rl.wiring import Observations, Wiring
from shappy_lab.tensors import as_index


def squared_distance(estimate: Tensor, target: Tensor) -> Tensor:
    """‖estimate − target‖², averaged over samples."""
    return (estimate.float() - target).square().sum(dim=1).mean()


class Labels(Part):
    """Each teacher labels the robots on its own kinds of terrain."""

    def __init__(self, cfg: DistillationCfg, teachers: Sequence[Teacher], wiring: Wiring, student: MLPModel) -> None:
        super().__init__(**({"latent": cfg.latent_weight} if cfg.latent_weight else {}))
        terrain, device = wiring.env.scene.terrain, wiring.env.device
        if cfg.latent_weight and len(teachers) > 1:
            raise ConfigError("several teachers have no latent in common; set agent.distillation.latent_weight=0")
        numbers = torch.tensor([cfg.teacher_of_kind[kind] for kind in terrain.kind_names])[terrain.terrain_types.cpu()]
        self._classes = [
            (models.Policy(teacher.actor.to(device)), teacher.groups, as_index(pupils, device))
            for number, teacher in enumerate(teachers)
            if (pupils := (numbers == number).nonzero()[:, 0].tolist())
        ]
        self._shape = wiring.env.num_envs, wiring.env.num_actions
        if cfg.latent_weight:
            example = wiring.env.get_observations()
            own = models.latent_of(models.Policy(student).run(example)).shape[1]
            self.head = nn.Linear(own, self.annotate(example)["@latent"].shape[1])

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        labels = next(iter(observations.values())).new_zeros(self._shape)
        for policy, groups, pupils in self._classes:
            made = policy.run({own: observations[name][pupils] for own, name in groups.items()})
            labels[pupils] = made.output
        return {"@label": labels} | ({"@latent": models.latent_of(made)} if self.weights else {})

    def after_step(self, rewards: Tensor, dones: Tensor) -> None:
        for policy, _, pupils in self._classes:
            policy.reset(dones[pupils])

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        if not self.weights:
            return {}
        return {"latent": squared_distance(self.head(models.latent_of(batch.made)), batch.observations["@latent"])}


class Distillation(Learner, algorithms.Distillation):
    """Its checkpoints hold the student as the actor, so that they open like any other."""

    objective_names = ("behavior",)
    teacher_loaded = True

    def __init__(self, wiring: Wiring, teachers: Sequence[Teacher]) -> None:
        cfg, env, storage = wiring.agent.distillation, wiring.env, self._build_actor(wiring, "distillation")
        assert cfg is not None
        if self.method.needs_critic:
            raise ConfigError("this agent's encoder is trained through PPO, so it cannot be a student")
        self._initial_rate, self._noise_std, self._limit = cfg.learning_rate, cfg.noise_std, env.cfg.action_limit
        self._log_std.requires_grad_(False).fill_(math.log(cfg.noise_std))
        self.parts["labels"] = Labels(cfg, teachers, wiring, self.actor).to(env.device)
        faculty = nn.ModuleList(teacher.actor for teacher in teachers)
        super().__init__(self.actor, faculty, storage, gradient_length=1, device=str(env.device))
        self._prepare(cfg.learning_rate)
        self._decide_fast = env.fused(self._decide)

    def _decide(self, obs: Observations, noise: Tensor, state: State) -> tuple[Tensor, State]:
        made, state = models.forward(self.actor, obs, state, None, self.method.coach)
        return made.output + self._noise_std * noise, state

    @torch.no_grad()
    def act(self, obs: TensorDict) -> Tensor:
        seen, stored = self._take_in(obs), self.storage.actions[self.storage.step]
        with self._precision():
            actions, self._states[0] = self._decide_fast(seen, torch.randn_like(stored), self._states[0])
        stored.copy_(actions)
        return actions

    def process_env_step(
        self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]
    ) -> dict[str, Tensor]:
        return self._end_step(rewards, dones)

    def compute_returns(self, obs: TensorDict) -> None:
        self._take_in_last(obs)
        self._rate.fill_(self._initial_rate * min(1.0, 1.9 - 1.8 * self.progress))

    def _objective(self, batch: Minibatch) -> tuple[Tensor, list[Tensor]]:
        loss = squared_distance(batch.made.output, batch.observations["@label"].clamp(-self._limit, self._limit))
        return loss, [loss]

    def load_weights(self, saved: dict[str, Any]) -> None:
        super().load_weights(saved)
        self._log_std.fill_(math.log(self._noise_std))
