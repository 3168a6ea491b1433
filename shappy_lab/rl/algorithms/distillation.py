"""Distillation by DAgger (Ross et al. 2011), with several teachers, a latent loss and the same parts as PPO."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.algorithms.cfg import DistillationCfg, TeacherNetwork
from shappy_lab.rl.algorithms.on_policy import ACTOR, OnPolicyAlgorithm
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks import models
from shappy_lab.rl.networks.layers import State
from shappy_lab.rl.networks.layout import Observations
from shappy_lab.rl.parts.part import Minibatch, Part
from shappy_lab.tensors import as_index


def squared_distance(estimate: Tensor, target: Tensor) -> Tensor:
    """‖estimate − target‖², averaged over samples."""
    return (estimate.float() - target).square().sum(dim=1).mean()


class Labels(Part):
    """Each teacher labels the robots on its own kinds of terrain."""

    def __init__(
        self, cfg: DistillationCfg, teachers: Sequence[TeacherNetwork], env: ManagerBasedRLEnv, student: MLPModel
    ) -> None:
        super().__init__(**({"latent": cfg.latent_weight} if cfg.latent_weight else {}))
        if cfg.latent_weight and len(teachers) > 1:
            raise ConfigError("several teachers have no latent in common; set agent.distillation.latent_weight=0")
        terrain = env.scene.terrain
        for kind in terrain.kind_names:
            if kind not in cfg.teacher_of_kind:
                raise ConfigError(f"no teacher was named for the terrain kind '{kind}'; start anew with --teacher")
        by_kind = torch.tensor([cfg.teacher_of_kind[kind] for kind in terrain.kind_names])
        by_env = by_kind[terrain.terrain_types.cpu()]
        self._teachers = [
            (models.Policy(teacher.actor.to(env.device)), teacher.groups, as_index(envs, env.device))
            for number, teacher in enumerate(teachers)
            if (envs := (by_env == number).nonzero()[:, 0].tolist())
        ]
        self._shape = env.num_envs, env.num_actions
        if cfg.latent_weight:
            example = env.get_observations()
            student_width = models.latent_of(models.Policy(student).run(example)).shape[1]
            self.head = nn.Linear(student_width, self.annotate(example)["@latent"].shape[1])

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        labels = next(iter(observations.values())).new_zeros(self._shape)
        for policy, groups, envs in self._teachers:
            result = policy.run({own: observations[name][envs] for own, name in groups.items()})
            labels[envs] = result.output
        return {"@label": labels} | ({"@latent": models.latent_of(result)} if self.weights else {})

    def after_step(self, rewards: Tensor, dones: Tensor) -> None:
        for policy, _, envs in self._teachers:
            policy.reset(dones[envs])

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        if not self.weights:
            return {}
        estimate = self.head(models.latent_of(batch.actor_output))
        return {"latent": squared_distance(estimate, batch.observations["@latent"])}


class Distillation(OnPolicyAlgorithm):
    """Its checkpoints hold the student as the actor, so that they open like any other."""

    objective_names = ("behavior",)

    def __init__(
        self,
        cfg: DistillationCfg,
        env: ManagerBasedRLEnv,
        agent: RslRlOnPolicyRunnerCfg,
        teachers: Sequence[TeacherNetwork],
    ) -> None:
        super().__init__(env, agent)
        if self.encoder_part.needs_critic:
            raise ConfigError("this agent's encoder is trained through PPO, so it cannot be a student")
        self._own = cfg
        self._log_std.requires_grad_(False)
        self._set_noise(cfg.noise_std)
        self.parts["labels"] = Labels(cfg, teachers, env, self.actor).to(env.device)
        self._add_parts()
        self._finish_building(cfg.learning_rate, critic=None, desired_kl=None)
        self._fused_sample = env.fused(self._sample, "the policy")

    def _add_parts(self) -> None:
        """A subclass adds its own to `parts`."""

    def _sample(self, observations: Observations, noise: Tensor, state: State) -> tuple[Tensor, State]:
        student, state = models.forward(self.actor, observations, state, None, self.encoder_part.substitute)
        return student.output + self._own.noise_std * noise, state

    @torch.no_grad()
    def act(self, observations: Observations) -> Tensor:
        inputs = self._store_observations(observations)
        stored = self.rollout.actions[self.rollout.step]
        with self._autocast():
            actions, self._states[ACTOR] = self._fused_sample(inputs, torch.randn_like(stored), self._states[ACTOR])
        stored.copy_(actions)
        return actions

    def finish_rollout(self, observations: Observations) -> None:
        super().finish_rollout(observations)
        self.optimizer.rate.fill_(self._own.learning_rate * min(1.0, 1.9 - 1.8 * self.progress))

    def _objective(self, batch: Minibatch) -> tuple[Tensor, list[Tensor]]:
        limit = self._env.cfg.action_limit
        loss = squared_distance(batch.actor_output.output, batch.observations["@label"].clamp(-limit, limit))
        return loss, [loss]

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self._set_noise(self._own.noise_std)

    def load_weights(self, saved: dict[str, Any], old_task: Callable[[int], ManagerBasedRLEnv]) -> None:
        super().load_weights(saved, old_task)
        self._set_noise(self._own.noise_std)
