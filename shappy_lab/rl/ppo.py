"""The one PPO: rsl_rl's, with optional parts and an update that never waits for the device."""

import math
from typing import Any

import torch
from rsl_rl import algorithms
from tensordict import TensorDict
from torch import Tensor

from shappy_lab.errors import ConfigError
from shappy_lab.rl import models
from shappy_lab.rl.layers import State
from shappy_lab.rl.learner import Learner
from shappy_lab.rl.part import Minibatch, Pass
from shappy_lab.rl.parts import Symmetry
from shappy_lab.rl.value_heads import ValueHeads
from shappy_lab.rl.wiring import Observations, Wiring

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_MAX_LOG_RATIO = 10.0


def log_prob(actions: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    return (-0.5 * ((actions - mean) / log_std.exp()).square() - log_std - _LOG_SQRT_2PI).sum(dim=-1)


class PPO(Learner, algorithms.PPO):
    """With no parts it computes what rsl_rl's PPO computes, in rsl_rl's storage and checkpoint layout."""

    objective_names = ("kl", "surrogate", "value", "entropy")

    def __init__(self, wiring: Wiring) -> None:
        env, storage = wiring.env, self._build_actor(wiring, "rl")
        self.heads = heads = ValueHeads(self.cfg.value_heads, env)
        critic = models.build_critic(wiring, heads.num_kinds * heads.num_groups, self.method.critic_width)
        if self.method.critic_width is not None and critic.is_recurrent:
            raise ConfigError("this encoder feeds the critic, which then cannot be recurrent; set its rnn_type=None")
        for name in ("rewards", "values", "returns"):
            setattr(storage, name, storage.rewards.new_zeros(*storage.dones.shape[:2], heads.num_groups))
        storage.distribution_params = (torch.zeros_like(storage.actions), torch.zeros_like(storage.actions))
        super().__init__(self.actor, critic, storage, learning_rate=self.cfg.learning_rate, device=str(env.device))
        self._prepare(self.cfg.learning_rate, critic)

        symmetry = dict(self.parts.items()).get("symmetry")
        self._augmenter = symmetry if isinstance(symmetry, Symmetry) and symmetry.augments else None
        self._annealed = torch.ones((), device=env.device)
        self._survival = torch.ones_like(storage.advantages)
        """1 − δ of soft terminations. rsl_rl keeps `dones` as bytes, in which a probability would become 0."""
        self._decide_fast = env.fused(self._decide)

    def _judge(self, obs: Observations, actor: Pass, state: State, dones: Tensor | None) -> tuple[Tensor, State]:
        """All of the critic's outputs, and its next state."""
        if self.method.critic_width is None:
            made, state = models.forward(self.critic, obs, state, dones)
            return made.output, state
        inputs = self.method.critic_input(models.normalised_input(self.critic, obs), actor, obs)
        return models.head(self.critic, inputs)[0], state

    def _decide(self, obs: Observations, noise: Tensor, states: list[State]) -> tuple[tuple[Tensor, ...], list[State]]:
        made, actor_state = models.forward(self.actor, obs, states[0], None, self.method.coach)
        values, critic_state = self._judge(obs, made, states[1], None)
        mean, values = made.output, self.heads.select(values, self.heads.kinds)
        actions = mean + self._log_std.exp() * noise
        return (actions, mean, values, log_prob(actions, mean, self._log_std)), [actor_state, critic_state]

    @torch.no_grad()
    def act(self, obs: TensorDict) -> Tensor:
        """Sample actions, and store them with the observations that they answer."""
        storage, step, seen = self.storage, self.storage.step, self._take_in(obs)
        noise = torch.randn_like(storage.actions[0])
        with self._precision():
            (actions, mean, values, chances), self._states = self._decide_fast(seen, noise, self._states)
        storage.actions[step], storage.values[step], storage.actions_log_prob[step, :, 0] = actions, values, chances
        storage.distribution_params[0][step], storage.distribution_params[1][step] = mean, self._log_std.exp()
        return actions

    def process_env_step(
        self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]
    ) -> dict[str, Tensor]:
        storage, step = self.storage, self.storage.step
        if "termination_probability" in extras:
            self._survival[step, :, 0] = 1 - extras["termination_probability"]
        bootstrap = self.cfg.gamma * self._survival[step] * storage.values[step] * extras["time_outs"][:, None]
        storage.rewards[step] = self.heads.rewards(rewards) + bootstrap
        return self._end_step(rewards, dones)

    @torch.no_grad()
    def compute_returns(self, obs: TensorDict) -> None:
        storage, gamma, seen = self.storage, self.cfg.gamma, self._take_in_last(obs)
        with self._precision():
            last = self._decide_fast(seen, torch.zeros_like(storage.actions[0]), self._states)[0][2]
        goes_on = gamma * self._survival * (1.0 - storage.dones.float())
        errors = storage.rewards + goes_on * torch.cat([storage.values[1:], last[None]]) - storage.values
        for step in reversed(range(len(errors) - 1)):
            errors[step].addcmul_(goes_on[step], errors[step + 1], value=self.cfg.lam)
        storage.returns.copy_(errors + storage.values)
        storage.advantages.copy_(self.method.weigh(self.heads.combine(errors)))

    def _surrogate_and_value(self, obs: Observations, made: Pass, actions: Tensor) -> Tensor:
        storage, pick, clip = self.storage, self.rollout.pick, self.cfg.clip_param
        advantage, old_log_prob = pick(storage.advantages)[:, 0], pick(storage.actions_log_prob)[:, 0]
        ratio = (log_prob(actions, made.output, self._log_std) - old_log_prob).clamp(max=_MAX_LOG_RATIO).exp()
        surrogate = -torch.minimum(advantage * ratio, advantage * ratio.clamp(1 - clip, 1 + clip)).mean()
        outputs = self._judge(obs, made, *self._start_of_batch(1))[0]
        values = self.heads.select(outputs, pick(self.heads.kinds.expand(len(storage.values), -1)))
        returns, old_values = pick(storage.returns), pick(storage.values)
        error = (values - returns).square()
        if self.cfg.use_clipped_value_loss:
            error = torch.maximum(error, (old_values + (values - old_values).clamp(-clip, clip) - returns).square())
        return torch.stack([surrogate, error.mean()])

    def _objective(self, batch: Minibatch) -> tuple[Tensor, list[Tensor]]:
        cfg, log_std, (old_mean, old_std) = self.cfg, self._log_std, self.storage.distribution_params
        losses = self._surrogate_and_value(batch.observations, batch.made, batch.actions)
        if self._augmenter is not None:
            twins = self._augmenter.reflect_observations(batch.observations)
            actions = self._augmenter.reflect_actions(batch.actions)
            losses = (losses + self._surrogate_and_value(twins, self._replay_actor(twins), actions)) / 2
        entropy_loss = -(log_std + 0.5 + _LOG_SQRT_2PI).sum()
        total = losses[0] + cfg.value_loss_coef * losses[1] + cfg.entropy_coef * self._annealed * entropy_loss
        kl = models.gaussian_kl(self.rollout.pick(old_mean), old_std[0, 0].log(), batch.made.output, log_std)
        return total, [kl, losses[0], losses[1], entropy_loss]

    def _adapt_rate(self, report: Tensor) -> None:
        cfg = self.cfg
        if cfg.schedule == "adaptive":
            kl, rate, (down, up) = report[0] / self._annealed, self._rate, cfg.learning_rate_steps
            # The floor on the KL tells an unchanged policy, whose KL is rounding error, from one that moves too little.
            raised = torch.where((kl < cfg.desired_kl / 2) & (kl > 1e-7), rate * up, rate)
            adapted = torch.where(kl > 2 * cfg.desired_kl, rate / down, raised).clamp(*cfg.learning_rate_bounds)
            rate.copy_(torch.where(self._policy_learns > 0, adapted, rate))

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        if self.cfg.annealing is not None:
            self._annealed.copy_(self.cfg.annealing.share(self._wiring.env.total_steps))
        losses, stats = super().update()
        stats["Optimizer/kl"] = losses.pop("kl")
        return losses, stats
