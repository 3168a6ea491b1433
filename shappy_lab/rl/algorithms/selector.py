"""A selector over frozen specialists: the actor that holds them all, and PPO on its categorical choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.algorithms.algorithm import Algorithm, Transition
from shappy_lab.rl.algorithms.cfg import TeacherNetwork
from shappy_lab.rl.algorithms.selector_cfg import SelectorCfg
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks import models
from shappy_lab.rl.networks.layers import State, update_normalizer
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.part import ModelOutput


class SelectorModel(models.SteppedModel):
    """Its own MLP scores each option, a specialist at a speed. Its state is a countdown and the option in force."""

    factors: Tensor
    is_forward_command: Tensor

    def __init__(self, cfg: SelectorCfg, layout: ObservationLayout) -> None:
        agent = layout.agent
        if not (agent.actor.is_plain() and agent.critic.is_plain()):
            raise ConfigError("the selector takes plain MLPs: no recurrent layer, encoder or experts")
        self.num_options = len(cfg.specialists) * len(cfg.speed_factors)
        arguments = {key: value for key, value in agent.actor.to_rsl_rl().items() if key != "class_name"}
        super().__init__(layout.example(), {"actor": layout.groups}, "actor", self.num_options, **arguments)
        self.mlp.output_layer.weight.data *= agent.actor.output_gain
        self.period = cfg.period
        self._widths = [layout.shapes.width(group) for group in layout.groups]
        self.specialists = nn.ModuleList()
        for item in cfg.specialists.values():
            if missing := [group for group in item.obs_groups if group not in layout.groups]:
                raise ConfigError(f"a specialist reads '{missing[0]}', which agent.obs_groups.actor must then include")
            own = agent.replace(actor=item.model, obs_groups=agent.obs_groups | {"actor": item.obs_groups})
            self.specialists.append(models.build_actor(ObservationLayout(layout.shapes, own)).requires_grad_(False))
        is_forward_command = torch.zeros(layout.width)
        for group, term in (name.split("/", 1) for name in layout.shapes.commands):
            if group in layout.groups:
                is_forward_command[layout.group(group).index[layout.shapes.columns[group][term][:, 0]]] = 1
        self.register_buffer("is_forward_command", is_forward_command, persistent=False)
        self.register_buffer("factors", torch.tensor(cfg.speed_factors).repeat(len(cfg.specialists)), persistent=False)

    def carry_out(self, observations: Observations, option: Tensor) -> Tensor:
        """The actions of each robot's `option`, which is one-hot."""
        factor = option @ self.factors[:, None]
        inputs = models.model_input(self, observations) * (1 + self.is_forward_command * (factor - 1))
        seen = dict(zip(self.obs_groups, inputs.split(self._widths, dim=1), strict=True))
        actions = torch.stack([models.forward(specialist, seen)[0].output for specialist in self.specialists], dim=1)
        chosen = option.unflatten(1, (len(self.specialists), -1)).sum(dim=2, keepdim=True)
        return (chosen * actions).sum(dim=1)

    def one_hot(self, options: Tensor) -> Tensor:
        return (options[:, None] == torch.arange(self.num_options, device=options.device)).float()

    def initial_state(self, num_envs: int) -> State:
        return (self.factors.new_zeros(num_envs, 1 + self.num_options),)

    def step(self, observations: Observations, state: State) -> tuple[ModelOutput, State]:
        inputs = models.normalised_input(self, observations)
        logits, features = models.head(self, inputs)
        wait, held = state[0][:, :1], state[0][:, 1:]
        is_due = wait < 0.5
        option = torch.where(is_due, self.one_hot(logits.argmax(dim=1)), held)
        wait = torch.where(is_due, wait + self.period, wait) - 1
        output = ModelOutput(self.carry_out(observations, option), features, inputs, {}, {})
        return output, (torch.cat([wait, option], dim=1),)


@dataclass
class _Choice:
    """One choice of every robot, and what came of it in the steps that it was in force."""

    actor_input: Tensor
    critic_input: Tensor
    options: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    survival: Tensor
    """The chance that the episode in which it was made goes on."""


def _outputs(model: Any, inputs: Tensor) -> Tensor:
    return model.mlp(model.obs_normalizer(inputs))


class Selector(Algorithm):
    def __init__(
        self,
        cfg: SelectorCfg,
        env: ManagerBasedRLEnv,
        agent: RslRlOnPolicyRunnerCfg,
        teachers: Sequence[TeacherNetwork],
    ) -> None:
        if agent.num_steps_per_env % cfg.period:
            raise ConfigError(f"agent.num_steps_per_env must be a multiple of the selector's period, {cfg.period}")
        if any(own != lent for teacher in teachers for own, lent in teacher.groups.items()):
            raise ConfigError("a specialist's observations must have the same history as this task's")
        self.cfg = cfg
        self._teachers = teachers
        layout = ObservationLayout.of(env, agent)
        self.actor = cfg.build_actor(layout)
        self.critic = models.build_critic(layout, 1)
        self._take_specialists()
        self._learned = [list(model.mlp.parameters()) for model in (self.actor, self.critic)]
        self._optimizer = torch.optim.Adam([item for side in self._learned for item in side], cfg.learning_rate)
        self._choices: list[_Choice] = []
        self._step = 0

    def _take_specialists(self) -> None:
        for specialist, teacher in zip(self.actor.specialists, self._teachers, strict=True):
            specialist.load_state_dict(teacher.actor.state_dict())

    def _choose(self, observations: Observations) -> _Choice:
        actor_input, critic_input = (models.model_input(model, observations) for model in (self.actor, self.critic))
        log_probs = _outputs(self.actor, actor_input).log_softmax(dim=1)
        options = torch.multinomial(log_probs.exp(), 1)
        values = _outputs(self.critic, critic_input)[:, 0]
        return _Choice(
            actor_input=actor_input,
            critic_input=critic_input,
            options=options[:, 0],
            log_probs=log_probs.gather(1, options)[:, 0],
            values=values,
            rewards=torch.zeros_like(values),
            survival=torch.ones_like(values),
        )

    def act(self, observations: Observations) -> Tensor:
        if self._step % self.cfg.period == 0:
            self._choices.append(self._choose(observations))
        self._step += 1
        return self.actor.carry_out(observations, self.actor.one_hot(self._choices[-1].options))

    def record(self, transition: Transition) -> None:
        choice = self._choices[-1]
        choice.rewards += choice.survival * (transition.rewards + self.cfg.gamma * choice.values * transition.time_outs)
        choice.survival *= ~transition.dones
        if transition.termination_probability is not None:
            choice.survival *= 1 - transition.termination_probability

    def finish_rollout(self, observations: Observations) -> None:
        """Generalised advantage estimation, over choices."""
        next_values = self._choose(observations).values
        advantages = [torch.zeros_like(next_values)]
        for choice in reversed(self._choices):
            following = self.cfg.gamma * choice.survival * (next_values + self.cfg.lam * advantages[-1])
            advantages.append(choice.rewards + following - choice.values)
            next_values = choice.values
        self._advantages = torch.cat(advantages[:0:-1])

    def _losses(self, all_of: _Choice, advantages: Tensor, batch: Tensor) -> dict[str, Tensor]:
        log_probs = _outputs(self.actor, all_of.actor_input[batch]).log_softmax(dim=1)
        ratio = (log_probs.gather(1, all_of.options[batch, None])[:, 0] - all_of.log_probs[batch]).exp()
        clipped = ratio.clamp(1 - self.cfg.clip_param, 1 + self.cfg.clip_param)
        returns = (all_of.values + self._advantages)[batch]
        return {
            "surrogate": -torch.minimum(advantages[batch] * ratio, advantages[batch] * clipped).mean(),
            "value": (_outputs(self.critic, all_of.critic_input[batch])[:, 0] - returns).square().mean(),
            "entropy": (log_probs.exp() * log_probs).sum(dim=1).mean(),
        }

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        cfg = self.cfg
        all_of = _Choice(*map(torch.cat, zip(*(vars(choice).values() for choice in self._choices), strict=True)))
        self._choices.clear()
        advantages = (self._advantages - self._advantages.mean()) / (self._advantages.std() + 1e-8)
        self._optimizer.param_groups[0]["lr"] = cfg.learning_rate * (1 - 0.9 * self.progress)
        reports = []
        for _ in range(cfg.num_learning_epochs):
            for batch in torch.randperm(len(advantages), device=advantages.device).chunk(cfg.num_mini_batches):
                losses = self._losses(all_of, advantages, batch)
                self._optimizer.zero_grad()
                entropy_coef = cfg.entropy_coef * (1 - self.progress)
                (losses["surrogate"] + losses["value"] + entropy_coef * losses["entropy"]).backward()
                for side in self._learned:
                    nn.utils.clip_grad_norm_(side, 1.0)
                self._optimizer.step()
                reports.append(torch.stack(list(losses.values())).detach())
        update_normalizer(self.actor.obs_normalizer, all_of.actor_input)
        update_normalizer(self.critic.obs_normalizer, all_of.critic_input)
        shares = self.actor.one_hot(all_of.options).mean(dim=0).view(len(cfg.specialists), -1).sum(dim=1)
        statistics = {f"Selector/{name}": share for name, share in zip(cfg.specialists, shares.tolist(), strict=True)}
        return dict(zip(losses, torch.stack(reports).mean(dim=0).tolist(), strict=True)), statistics

    def modules(self) -> dict[str, nn.Module]:
        return {"actor_state_dict": self.actor, "critic_state_dict": self.critic}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"optimizer_state_dict": self._optimizer.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self._optimizer.load_state_dict(saved["optimizer_state_dict"])

    def load_weights(self, saved: dict[str, Any], old_task: Callable[[int], ManagerBasedRLEnv]) -> None:
        """The specialists stay those that this run was given."""
        super().load_weights(saved, old_task)
        self._take_specialists()
