"""SoloParkour's learner: recurrent DDPG with an ensemble of privileged critics, on a teacher's experience and its own.

It keeps the on-policy machinery by refilling the rollout from its stores before each epoch.
"""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from rsl_rl.utils import resolve_nn_activation
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.algorithms.algorithm import Transition
from shappy_lab.rl.algorithms.cfg import TeacherNetwork
from shappy_lab.rl.algorithms.distillation import Distillation
from shappy_lab.rl.algorithms.on_policy import ACTOR
from shappy_lab.rl.algorithms.solo_cfg import SoloCfg
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks.cfg import RslRlModelCfg
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.part import Minibatch, Part
from shappy_lab.sim.memory import require_memory

_OUTCOME = "@outcome"
"""Each step's reward, the discount on what follows it, and whether its episode was cut short."""
_TARGET_NOISE = 0.1
_BOUNDS_WEIGHT = 10.0
_TARGET_CRITICS = 2
"""A target is the lowest value of this many critics, drawn anew for each minibatch."""


class SequenceStore:
    """A ring of sequences. Each tensor that it is given or fills is (steps, envs, ...)."""

    def __init__(self, example: Sequence[Tensor], capacity: int) -> None:
        size = sum(tensor[:, 0].nbytes for tensor in example)
        require_memory(example[0].device, capacity * size, f"a store of {capacity} sequences")
        self._tensors = [tensor.new_empty(capacity, *tensor[:, 0].shape) for tensor in example]
        self._capacity = capacity
        self.added = 0

    @property
    def is_full(self) -> bool:
        return self.added >= self._capacity

    def add(self, tensors: Sequence[Tensor]) -> None:
        count = min(tensors[0].shape[1], self._capacity)
        places = (self.added + torch.arange(count, device=tensors[0].device)) % self._capacity
        for stored, tensor in zip(self._tensors, tensors, strict=True):
            stored[places] = tensor[:, :count].transpose(0, 1)
        self.added += count

    def fill(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite them with sequences drawn at random."""
        places = torch.randint(min(self.added, self._capacity), tensors[0].shape[1:2], device=tensors[0].device)
        for stored, tensor in zip(self._tensors, tensors, strict=True):
            tensor.copy_(stored[places].transpose(0, 1))


class Ensemble(nn.Module):
    """MLPs with LayerNorm and one output each, run together as batched matrix products."""

    def __init__(self, count: int, inputs: int, cfg: RslRlModelCfg) -> None:
        super().__init__()
        shapes = list(itertools.pairwise([inputs, *cfg.hidden_dims, 1]))
        self.matrices = nn.ParameterList(torch.randn(count, a, b) / math.sqrt(a) for a, b in shapes)
        self.biases = nn.ParameterList(torch.zeros(count, 1, b) for _, b in shapes)
        self.matrices[-1].data *= cfg.output_gain
        self.activation = resolve_nn_activation(cfg.activation)

    def forward(self, states: Tensor, actions: Tensor, members: Tensor | None = None) -> Tensor:
        """(members, samples). If only some `members` are asked, no gradient reaches the weights."""
        values = torch.cat([states, actions], dim=1)
        for layer, (matrix, bias) in enumerate(zip(self.matrices, self.biases, strict=True)):
            if members is not None:
                matrix, bias = matrix.detach()[members], bias.detach()[members]
            if layer:
                values = self.activation(nn.functional.layer_norm(values, values.shape[-1:]))
            values = torch.baddbmm(bias, values.expand(len(matrix), -1, -1), matrix)
        return values[..., 0].float()


class Critics(Part):
    def __init__(self, cfg: SoloCfg, layout: ObservationLayout) -> None:
        super().__init__(value=1.0, policy=1.0, bounds=_BOUNDS_WEIGHT)
        self._cfg = cfg
        self._steps = layout.agent.num_steps_per_env
        self._placeholder = layout.zeros(3)
        self.state = layout.select(None, layout.agent.critic.obs_normalization)
        self.online = Ensemble(cfg.num_critics, self.state.width + layout.num_actions, layout.agent.critic)
        self.target = copy.deepcopy(self.online).requires_grad_(False)

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        return {_OUTCOME: self._placeholder}

    def _some_members(self) -> Tensor:
        return torch.rand(self._cfg.num_critics, device=self._placeholder.device).topk(_TARGET_CRITICS).indices

    def _returns(self, outcomes: Tensor, values: Tensor) -> Tensor:
        """Gₜ = rₜ + γₜ ((1 − λ) Vₜ₊₁ + λ Gₜ₊₁), for all steps but the last. Where an episode was cut short, G = V."""
        rewards, discounts, cut_short = outcomes.unflatten(0, (self._steps, -1)).unbind(-1)
        values = values.unflatten(0, (self._steps, -1))
        returns = [values[-1]]
        for step in reversed(range(self._steps - 1)):
            following = torch.lerp(values[step + 1], returns[-1], self._cfg.lam)
            returns.append(torch.where(cut_short[step] > 0, values[step], rewards[step] + discounts[step] * following))
        return torch.cat(returns[:0:-1])

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        states = self.state(batch.observations)
        own = batch.actor_output.output
        with torch.no_grad():
            values = self.target(states, own + _TARGET_NOISE * torch.randn_like(own), self._some_members()).amin(dim=0)
            returns = self._returns(batch.observations[_OUTCOME], values)
        estimates = self.online(states[: len(returns)], batch.actions[: len(returns)])
        return {
            "value": nn.functional.smooth_l1_loss(estimates, returns.expand_as(estimates)),
            "policy": -self.online(states, own, self._some_members()).mean(),
            "bounds": (own.abs() - self._cfg.action_limit).relu().square().sum(dim=1).mean(),
        }

    @torch.no_grad()
    def follow(self) -> None:
        torch._foreach_lerp_(list(self.target.parameters()), list(self.online.parameters()), self._cfg.tau)


class Solo(Distillation):
    not_state = ("_teachers_store", "_own_store")
    _own: SoloCfg

    def __init__(
        self, cfg: SoloCfg, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg, teachers: Sequence[TeacherNetwork]
    ) -> None:
        super().__init__(cfg, env, agent, teachers)
        steps = agent.num_steps_per_env
        if not self.actor.is_recurrent or agent.critic.rnn_type is not None:
            raise ConfigError("SoloParkour's learner needs a recurrent actor, and critics that are not")
        period = env.observation_manager.cameras[self._image_group].period if self._image_group else 1
        if steps % period or steps < 2:
            raise ConfigError(f"agent.num_steps_per_env must be over 1 and a multiple of the camera's {period} steps")
        self._imitation = torch.ones((), device=env.device)
        self._teachers_store = SequenceStore(self._sequences(), math.ceil(cfg.teacher_capacity / steps))
        self._own_store = SequenceStore(self._sequences(), math.ceil(cfg.own_capacity / steps))

    def _add_parts(self) -> None:
        self.parts["critics"] = self._critics = Critics(self._own, self._layout).to(self._env.device)

    def _sequences(self) -> list[Tensor]:
        """All of the rollout that an update reads."""
        rollout = self.rollout
        first_states = [part[None] for part in self._first_states[ACTOR]]
        images = self._images.by_env() if self._images is not None else []
        return [rollout.actions, rollout.dones, *rollout.observations.values(), *first_states, *images]

    @torch.no_grad()
    def act(self, observations: Observations) -> Tensor:
        """The student always watches, so that its memory is stored with the teacher's sequences too."""
        actions = super().act(observations)
        if not self._teachers_store.is_full:
            labels = self.rollout.observations["@label"][self.rollout.step]
            actions = labels + self._own.noise_std * torch.randn_like(labels)
            self.rollout.actions[self.rollout.step] = actions
        return actions

    def record(self, transition: Transition) -> None:
        discounts = self._own.gamma * ~transition.dones
        if transition.termination_probability is not None:
            discounts = discounts * (1 - transition.termination_probability)
        outcome = torch.stack([transition.rewards, discounts, transition.time_outs.float()], dim=1)
        self.rollout.observations[_OUTCOME][self.rollout.step] = outcome
        super().record(transition)

    def finish_rollout(self, observations: Observations) -> None:
        super().finish_rollout(observations)
        (self._own_store if self._teachers_store.is_full else self._teachers_store).add(self._sequences())
        first, last = self._own.imitation_weights
        self._imitation.fill_(first + self.progress * (last - first))

    def _objective(self, batch: Minibatch) -> tuple[Tensor, list[Tensor]]:
        loss, report = super()._objective(batch)
        return self._imitation * loss, report

    def _gradient_step(self) -> None:
        super()._gradient_step()
        self._critics.follow()

    def _refill(self) -> None:
        stores = [self._teachers_store, self._own_store if self._own_store.added else self._teachers_store]
        for half, store in enumerate(stores):
            store.fill([tensor[:, half::2] for tensor in self._sequences()])

    def _take_steps(self, batches: Tensor, count: int, policy_learns: bool) -> Tensor:
        losses: list[Any] = []
        for done in range(0, count, len(batches)):
            self._refill()
            losses.append(super()._take_steps(batches, min(len(batches), count - done), policy_learns))
        return torch.stack(losses).mean(dim=0)
