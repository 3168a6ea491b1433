"""PPO (Schulman et al. 2017). With no optional parts it computes what rsl_rl's PPO computes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.algorithms.algorithm import Transition
from shappy_lab.rl.algorithms.on_policy import ACTOR, CRITIC, OnPolicyAlgorithm
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks import models
from shappy_lab.rl.networks.layers import State
from shappy_lab.rl.networks.layout import Observations
from shappy_lab.rl.parts.part import Code, Minibatch, ModelOutput
from shappy_lab.rl.parts.symmetry import Symmetry
from shappy_lab.rl.parts.value_heads import ValueHeads

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_MAX_LOG_RATIO = 10.0
_ROUNDING_KL = 1e-7
"""A KL below this is that of an unchanged policy, and not of one that moves too little."""


def log_prob(actions: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Of a diagonal Gaussian, summed over the actions."""
    return (-0.5 * ((actions - mean) / log_std.exp()).square() - log_std - _LOG_SQRT_2PI).sum(dim=-1)


class Sample(NamedTuple):
    """What the networks give for one step of a rollout."""

    actions: Tensor
    means: Tensor
    values: Tensor
    log_probs: Tensor
    code: Code
    states: list[State]


class PPO(OnPolicyAlgorithm):
    objective_names = ("kl", "surrogate", "value", "entropy")

    def __init__(self, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg) -> None:
        super().__init__(env, agent)
        self.heads = ValueHeads(self.cfg.value_heads, env)
        outputs = self.heads.num_kinds * self.heads.num_groups
        self.critic = models.build_critic(self._layout, outputs, self.encoder_part.critic_width)
        if self.encoder_part.critic_width is not None and self.critic.is_recurrent:
            raise ConfigError("this encoder feeds the critic, which then cannot be recurrent; set its rnn_type=None")
        if self.cfg.hold_code and not (isinstance(self.actor, models.LatentModel) and self.actor.encoder.detached):
            raise ConfigError("agent.algorithm.hold_code needs an encoder that learns from its own losses alone")
        self._finish_building(self.cfg.learning_rate, self.critic, self.cfg.desired_kl)

        self.rewards = self.rollout.zeros(self.heads.num_groups)
        self.values = self.rollout.zeros(self.heads.num_groups)
        self.returns = self.rollout.zeros(self.heads.num_groups)
        self.advantages = self.rollout.zeros(1)
        self.log_probs = self.rollout.zeros()
        self.means = self.rollout.zeros(env.num_actions)
        held = self.actor.encoder.widths if self.cfg.hold_code else {}
        self.codes = {name: self.rollout.zeros(width) for name, width in held.items()}
        self.survival = self.rollout.zeros(1) + 1
        """1 − δ of soft terminations."""
        self._rollout_log_std = self._log_std.detach().clone()
        self._annealing = torch.ones((), device=env.device)
        self._is_first_update = True
        symmetry = self._part("symmetry")
        self._augmenter = symmetry if isinstance(symmetry, Symmetry) and symmetry.augments else None
        self._fused_sample = env.fused(self._sample, "the policy")

    def _critic_outputs(
        self, observations: Observations, actor: ModelOutput, state: State, dones: Tensor | None
    ) -> tuple[Tensor, State]:
        """The values of all heads, and the critic's next recurrent state."""
        if self.encoder_part.critic_width is None:
            result, state = models.forward(self.critic, observations, state, dones)
            return result.output, state
        own = models.normalised_input(self.critic, observations)
        outputs, _ = models.head(self.critic, self.encoder_part.critic_input(own, actor, observations))
        return outputs, state

    def _sample(self, observations: Observations, noise: Tensor, states: list[State]) -> Sample:
        actor, actor_state = models.forward(self.actor, observations, states[ACTOR], None, self.encoder_part.substitute)
        outputs, critic_state = self._critic_outputs(observations, actor, states[CRITIC], None)
        actions = actor.output + self._log_std.exp() * noise
        return Sample(
            actions=actions,
            means=actor.output,
            values=self.heads.select(outputs, self.heads.kinds),
            log_probs=log_prob(actions, actor.output, self._log_std),
            code=actor.fed_code,
            states=[actor_state, critic_state],
        )

    @torch.no_grad()
    def act(self, observations: Observations) -> Tensor:
        step = self.rollout.step
        inputs = self._store_observations(observations)
        noise = torch.randn_like(self.means[step])
        with self._autocast():
            sample = self._fused_sample(inputs, noise, self._states)
        self._states = sample.states
        self.rollout.actions[step] = sample.actions
        self.means[step] = sample.means
        self.values[step] = sample.values
        self.log_probs[step] = sample.log_probs
        for name, stored in self.codes.items():
            stored[step] = sample.code[name]
        return sample.actions

    def record(self, transition: Transition) -> None:
        step = self.rollout.step
        if transition.termination_probability is not None:
            self.survival[step, :, 0] = 1 - transition.termination_probability
        bootstrap = self.cfg.gamma * self.survival[step] * self.values[step] * transition.time_outs[:, None]
        self.rewards[step] = self.heads.rewards(transition.rewards) + bootstrap
        super().record(transition)

    @torch.no_grad()
    def finish_rollout(self, observations: Observations) -> None:
        """Generalised advantage estimation: δₜ = rₜ + γ V(sₜ₊₁) − V(sₜ), and Aₜ = δₜ + γ λ Aₜ₊₁."""
        inputs = self._store_last_observations(observations)
        with self._autocast():
            last_values = self._fused_sample(inputs, torch.zeros_like(self.means[0]), self._states).values
        next_values = torch.cat([self.values[1:], last_values[None]])
        discounts = self.cfg.gamma * self.survival * ~self.rollout.dones[..., None]
        deltas = self.rewards + discounts * next_values - self.values
        advantages = deltas.clone()
        for step in reversed(range(len(deltas) - 1)):
            advantages[step] += self.cfg.lam * discounts[step] * advantages[step + 1]
        self.returns.copy_(advantages + self.values)
        self.advantages.copy_(self.encoder_part.weight_advantages(self.heads.combine(advantages)))
        self._rollout_log_std.copy_(self._log_std)

    def _replayed_code(self, code: Code, observations: Observations) -> Code:
        if self.cfg.hold_code:
            return {name: self.rollout.pick(stored) for name, stored in self.codes.items()}
        return super()._replayed_code(code, observations)

    def _surrogate_loss(self, actor: ModelOutput, actions: Tensor) -> Tensor:
        """−min(r A, clip(r, 1 ± ε) A), with r the ratio of the new probability to the old."""
        advantages = self.rollout.pick(self.advantages)[:, 0]
        log_ratio = log_prob(actions, actor.output, self._log_std) - self.rollout.pick(self.log_probs)
        ratio = log_ratio.clamp(max=_MAX_LOG_RATIO).exp()
        clipped = ratio.clamp(1 - self.cfg.clip_param, 1 + self.cfg.clip_param)
        return -torch.minimum(advantages * ratio, advantages * clipped).mean()

    def _value_loss(self, observations: Observations, actor: ModelOutput) -> Tensor:
        outputs, _ = self._critic_outputs(observations, actor, *self._start_of_batch(CRITIC))
        kinds = self.rollout.pick(self.heads.kinds.expand(len(self.values), -1))
        values = self.heads.select(outputs, kinds)
        returns = self.rollout.pick(self.returns)
        errors = (values - returns).square()
        if self.cfg.use_clipped_value_loss:
            old_values = self.rollout.pick(self.values)
            clipped = old_values + (values - old_values).clamp(-self.cfg.clip_param, self.cfg.clip_param)
            errors = torch.maximum(errors, (clipped - returns).square())
        return errors.mean()

    def _objective(self, batch: Minibatch) -> tuple[Tensor, list[Tensor]]:
        surrogate = self._surrogate_loss(batch.actor_output, batch.actions)
        value = self._value_loss(batch.observations, batch.actor_output)
        if self._augmenter is not None:
            observations = self._augmenter.reflect_observations(batch.observations)
            actor = self._replay_actor(observations)
            surrogate = (surrogate + self._surrogate_loss(actor, self._augmenter.reflect_actions(batch.actions))) / 2
            value = (value + self._value_loss(observations, actor)) / 2
        entropy_loss = -(self._log_std + 0.5 + _LOG_SQRT_2PI).sum()
        total = surrogate + self.cfg.value_loss_coef * value + self.cfg.entropy_coef * self._annealing * entropy_loss
        old_means = self.rollout.pick(self.means)
        kl = models.gaussian_kl(old_means, self._rollout_log_std, batch.actor_output.output, self._log_std)
        return total, [kl, surrogate, value, entropy_loss]

    def _adapt_rate(self, report: Tensor) -> None:
        if self.cfg.schedule != "adaptive":
            return
        kl = report[0] / self._annealing
        rate = self.optimizer.rate
        divisor, factor = self.cfg.learning_rate_steps
        adapted = torch.where((kl < self.cfg.desired_kl / 2) & (kl > _ROUNDING_KL), rate * factor, rate)
        adapted = torch.where(kl > 2 * self.cfg.desired_kl, rate / divisor, adapted)
        adapted = adapted.clamp(*self.cfg.learning_rate_bounds)
        rate.copy_(torch.where(self.optimizer.policy_learns > 0, adapted, rate))

    def _cap_noise(self) -> None:
        annealing = self.cfg.annealing
        if annealing is None or annealing.final_noise_std is None:
            return
        first, last = math.log(self._layout.agent.init_noise_std), math.log(annealing.final_noise_std)
        share = self._env.clock.between(*annealing.steps)
        log_std = self._log_std.data
        if self._is_first_update:  # weights that were annealed to the end, in a run whose schedules have gone back
            log_std.copy_(torch.where(log_std.max() < last + 0.01, log_std.clamp(min=first - math.log(2)), log_std))
            self._is_first_update = False
        log_std.clamp_(max=torch.where(share > 0, first + share * (last - first), math.inf))

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        if self.cfg.annealing is not None:
            self._annealing.copy_(self.cfg.annealing.share(self._env.clock))
        losses, statistics = super().update()
        self._cap_noise()
        statistics["Optimizer/kl"] = losses.pop("kl")
        return losses, statistics

    def restart_settings(self) -> dict[str, Callable[[], None]]:
        def restart_rate() -> None:
            self.optimizer.rate.fill_(self.cfg.learning_rate)

        return {
            "agent.algorithm.learning_rate": restart_rate,
            "agent.init_noise_std": lambda: self._set_noise(self._layout.agent.init_noise_std),
        }
