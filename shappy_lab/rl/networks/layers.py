"""The building blocks of the networks. rsl_rl is imported on first use, so that configs import quickly."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from shappy_lab.errors import ConfigError
from shappy_lab.sim import ranks
from shappy_lab.tensors import as_index

State = tuple[Tensor, ...]
"""A model's recurrent state, each part (num_envs, width): none, a GRU's one or an LSTM's two."""

_CONSTANT_VARIANCE = 1e-12
_MUTED_STD = 1e9


def mlp(inputs: int, hidden: Sequence[int], outputs: int, activation: str = "elu") -> nn.Sequential:
    from rsl_rl.modules import MLP

    return MLP(inputs, outputs, hidden, activation)


def normalizer(width: int) -> Any:
    from rsl_rl.modules import EmpiricalNormalization

    return EmpiricalNormalization(width)


def update_normalizer(statistics: Any, values: Tensor) -> None:
    """Update running statistics, and mute the inputs that have never varied.

    Left alone, such an input would get a hundredfold gain on untrained weights, and the first time that it changed on
    the robot, the policy would do anything at all.
    """
    if isinstance(statistics, nn.Identity):
        return
    # The same update as rsl_rl's own, whose `torch.var` down a column is slow on a CPU.
    mean = values.mean(dim=0, keepdim=True)
    ranks.average([mean])
    variance = (values - mean).square_().mean(dim=0, keepdim=True)
    shift = mean - statistics._mean
    ranks.average([variance])
    statistics.count += len(values) * ranks.count()
    rate = len(values) * ranks.count() / statistics.count
    statistics._mean += rate * shift
    statistics._var += rate * (variance - statistics._var + shift * (mean - statistics._mean))
    mute_constant_inputs(statistics)


def mute_constant_inputs(statistics: Any) -> None:
    if not isinstance(statistics, nn.Identity):
        statistics._std.copy_(statistics._var.sqrt().masked_fill(statistics._var < _CONSTANT_VARIANCE, _MUTED_STD))


class Columns(nn.Module):
    """Selects columns, without a copy where they are evenly spaced."""

    index: Tensor

    def __init__(self, ids: Tensor) -> None:
        super().__init__()
        self.ids: list[int] = ids.flatten().tolist()
        self.width = len(self.ids)
        chosen = as_index(self.ids, ids.device)
        self._slice = chosen if isinstance(chosen, slice) else None
        self.register_buffer("index", ids.flatten(), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        return rows.index_select(1, self.index) if self._slice is None else rows[:, self._slice]


class Transposed(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return values.transpose(1, 2)


class WindowedConv1d(nn.Conv1d):
    """The same convolution as one matrix product over windows, which compiles to faster code for so few frames."""

    def forward(self, values: Tensor) -> Tensor:
        windows = values.transpose(1, 2).unfold(1, self.kernel_size[0], self.stride[0]).transpose(2, 3).flatten(2)
        return nn.functional.linear(windows, self.weight.transpose(1, 2).flatten(1), self.bias).transpose(1, 2)


def temporal_convolution(
    frames: int, width: int, channels: int, convolutions: Sequence[tuple[int, int]], outputs: int
) -> nn.Sequential:
    """Embed each frame, convolve over time with each (kernel, stride), and map what remains to `outputs`.

    Frames come newest first, so what a stride leaves over is the oldest. Only the present's output is wanted, and for
    that a strided convolution computes what a dilated causal one does.
    """
    layers = [nn.Unflatten(1, (frames, width)), nn.Linear(width, channels), nn.ELU(), Transposed()]
    length = frames
    for kernel, stride in convolutions:
        if length < kernel:
            raise ConfigError(f"a history of {frames} frames is too short for the convolutions {list(convolutions)}")
        layers += [WindowedConv1d(channels, channels, kernel, stride), nn.ELU()]
        length = (length - kernel) // stride + 1
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(length * channels, outputs))


def image_convolution(
    shape: Sequence[int], convolutions: Sequence[tuple[int, int, int]]
) -> tuple[nn.Sequential, tuple[int, int, int]]:
    """A layer for each (channels, kernel, stride), and the shape that comes out for images of `shape`."""
    layers: list[nn.Module] = []
    channels, height, width = shape
    for wider, kernel, stride in convolutions:
        if min(height, width) < kernel:
            raise ConfigError(f"a {shape[2]} × {shape[1]} image is too small for the convolutions {list(convolutions)}")
        layers += [nn.Conv2d(channels, wider, kernel, stride), nn.ELU()]
        channels = wider
        height = (height - kernel) // stride + 1
        width = (width - kernel) // stride + 1
    return nn.Sequential(*layers), (channels, height, width)


class Mixture(nn.Module):
    """Experts that all read the same input, and a gate that weighs them."""

    def __init__(self, inputs: int, experts: Sequence[nn.Module]) -> None:
        super().__init__()
        self.gate = nn.Linear(inputs, len(experts))
        self.experts = nn.ModuleList(experts)

    def shares(self, hidden: Tensor) -> Tensor:
        return self.gate(hidden).float().softmax(dim=-1)

    def forward(self, hidden: Tensor) -> Tensor:
        outputs = torch.stack([expert(hidden) for expert in self.experts], dim=-1)
        return (outputs * self.shares(hidden).unsqueeze(-2)).sum(dim=-1)


class Memory:
    """Runs a recurrent layer and keeps its state: for one step, or with `dones` (steps, envs) for a whole rollout.

    A rollout's inputs and outputs have those two dimensions flattened. Shapes are fixed, and nothing is padded.
    """

    def __init__(self, state: State, dones: Tensor | None = None) -> None:
        self.state = state
        self._dones = dones

    def __call__(self, rnn: nn.RNNBase, inputs: Tensor) -> Tensor:
        gates = nn.functional.linear(inputs, rnn.weight_ih_l0, rnn.bias_ih_l0).float()  # type: ignore[arg-type]
        if self._dones is None:
            self.state = _advance(rnn, gates, self.state)
            return self.state[0]
        outputs = []
        for step, done in zip(gates.unflatten(0, self._dones.shape).unbind(), self._dones, strict=True):
            state = _advance(rnn, step, self.state)
            outputs.append(state[0])
            self.state = forget(state, done)
        return torch.cat(outputs)


def forget(state: State, dones: Tensor) -> State:
    return tuple(part * (dones[:, None] == 0) for part in state)


def _advance(rnn: Any, gates_in: Tensor, state: State) -> State:
    gates_state = nn.functional.linear(state[0], rnn.weight_hh_l0, rnn.bias_hh_l0).float()
    if len(state) == 2:
        write, keep, content, read = (gates_in + gates_state).chunk(4, dim=-1)
        cell = keep.sigmoid() * state[1] + write.sigmoid() * content.tanh()
        return read.sigmoid() * cell.tanh(), cell
    (reset_in, keep_in, new_in) = gates_in.chunk(3, dim=-1)
    (reset, keep, new) = gates_state.chunk(3, dim=-1)
    candidate = (new_in + (reset_in + reset).sigmoid() * new).tanh()
    return (torch.lerp(candidate, state[0], (keep_in + keep).sigmoid()),)
