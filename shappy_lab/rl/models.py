"""Building rsl_rl's models, and running them in a way that can be compiled and captured."""

from collections.abc import Mapping
from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import EmpiricalNormalization
from rsl_rl.utils import resolve_class
from torch import Tensor

from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg

Observations = Mapping[str, Tensor]
State = tuple[Tensor, ...]
"""A model's recurrent state, each part (num_envs, width): none, a GRU's one or an LSTM's two."""

_CONSTANT_VARIANCE, _MUTED_STD = 1e-12, 1e9


def build_model(cfg: RslRlOnPolicyRunnerCfg, role: str, observations: Observations, outputs: int) -> MLPModel:
    """The `actor` or the `critic`, on the device of `observations`."""
    settings = cfg.to_rsl_rl()
    for group in settings["obs_groups"][role]:
        if group not in observations:
            raise ConfigError(f"agent.obs_groups.{role}: {unknown_name('observation group', group, observations)}")
    model_class, arguments = resolve_class(settings[role])
    model = model_class(observations, settings["obs_groups"], role, outputs, **arguments)
    with torch.no_grad():
        for parameter in model.mlp.output_layer.parameters():
            parameter *= getattr(cfg, role).output_gain
    return model.to(next(iter(observations.values())).device)


def update_normalizer(normalizer: Any, values: Tensor) -> None:
    """Update running statistics, and mute the inputs that have never varied.

    Left alone, such an input would get a hundredfold gain on untrained weights, and the first time that it changed on
    the robot, the policy would do anything at all.
    """
    if isinstance(normalizer, EmpiricalNormalization):
        normalizer.update(values)
        normalizer._std.masked_fill_(normalizer._var < _CONSTANT_VARIANCE, _MUTED_STD)


def model_input(model: MLPModel, observations: Observations) -> Tensor:
    parts = [observations[group] for group in model.obs_groups]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)


def initial_state(model: MLPModel, num_envs: int) -> State:
    if not model.is_recurrent:
        return ()
    rnn = model.rnn.rnn
    return tuple(rnn.weight_hh_l0.new_zeros(num_envs, rnn.hidden_size) for _ in range(1 + (rnn.mode == "LSTM")))


def _recur(model: MLPModel, inputs: Tensor, state: State) -> State:
    rnn = model.rnn.rnn
    gates_in = torch.nn.functional.linear(inputs, rnn.weight_ih_l0, rnn.bias_ih_l0).float()
    gates_state = torch.nn.functional.linear(state[0], rnn.weight_hh_l0, rnn.bias_hh_l0).float()
    if len(state) == 2:
        write, keep, content, read = (gates_in + gates_state).chunk(4, dim=-1)
        cell = keep.sigmoid() * state[1] + write.sigmoid() * content.tanh()
        return read.sigmoid() * cell.tanh(), cell
    reset, keep, _ = (gates_in + gates_state).sigmoid().chunk(3, dim=-1)
    candidate = (gates_in.chunk(3, dim=-1)[2] + reset * gates_state.chunk(3, dim=-1)[2]).tanh()
    return (torch.lerp(candidate, state[0], keep),)


def _head(model: MLPModel, hidden: Tensor) -> tuple[Tensor, Tensor]:
    *trunk, last = model.mlp
    for layer in trunk:
        hidden = layer(hidden)
    return last(hidden).float(), hidden


def forward_step(model: MLPModel, observations: Observations, state: State = ()) -> tuple[Tensor, Tensor, State]:
    """One step: the output, the last hidden layer and the next state."""
    inputs = model.obs_normalizer(model_input(model, observations))
    state = _recur(model, inputs, state) if state else state
    return *_head(model, state[0] if state else inputs), state


def forward_sequence(model: MLPModel, observations: Observations, state: State, dones: Tensor) -> tuple[Tensor, Tensor]:
    """Replay a rollout from the state at its start, with fixed shapes and no padding.

    `dones` is (steps, envs); observations and results have these two dimensions flattened.
    """
    if not state:
        return forward_step(model, observations)[:2]
    inputs, outputs = model.obs_normalizer(model_input(model, observations)).unflatten(0, dones.shape), []
    for step, done in zip(inputs, dones, strict=True):
        state = _recur(model, step, state)
        outputs.append(state[0])
        state = tuple(part * (done[:, None] == 0) for part in state)
    return _head(model, torch.cat(outputs))


class Policy:
    """An actor without exploration noise, carrying the recurrent state of a batch of environments."""

    def __init__(self, actor: MLPModel) -> None:
        self.actor = actor
        self._state: State | None = None

    @torch.no_grad()
    def __call__(self, observations: Observations) -> Tensor:
        if self._state is None:
            self._state = initial_state(self.actor, len(model_input(self.actor, observations)))
        actions, _, self._state = forward_step(self.actor, observations, self._state)
        return actions

    def reset(self, mask: Tensor | None = None) -> None:
        """Forget the past of the chosen environments, or of all."""
        known = mask is not None and self._state is not None
        self._state = tuple(part * ~mask[:, None] for part in self._state) if known else None  # type: ignore[index,union-attr]
