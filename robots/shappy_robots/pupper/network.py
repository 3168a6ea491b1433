"""The controller's network: one float32 chain of layers, in RTNeural's JSON layout."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from shappy_lab.errors import ShappyError

_BLOCK = 64
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda values: values,
    "elu": torch.nn.functional.elu,
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "softmax": lambda values: values.softmax(dim=-1),
}


def _weight_shapes(kind: str, inputs: int, outputs: int) -> list[tuple[int, ...]] | None:
    shapes: dict[str, list[tuple[int, ...]]] = {
        "activation": [],
        "dense": [(inputs, outputs), (outputs,)],
        "gru": [(inputs, 3 * outputs), (outputs, 3 * outputs), (2, 3 * outputs)],
        "lstm": [(inputs, 4 * outputs), (outputs, 4 * outputs), (4 * outputs,)],
    }
    return shapes.get(kind)


class Layer:
    def __init__(self, entry: dict[str, Any], inputs: int, place: str) -> None:
        try:
            self.kind, self.width = str(entry["type"]), int(entry["shape"][-1])
            self.weights = [torch.tensor(values, dtype=torch.float32) for values in entry["weights"]]
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError):
            raise ShappyError(f"{place} needs a type, a shape, and weights that are arrays of numbers") from None
        expected, activation = _weight_shapes(self.kind, inputs, self.width), str(entry.get("activation", ""))
        if expected is None:
            raise ShappyError(f"{place} has the type '{self.kind}'; only dense, activation, gru and lstm can be run")
        if (found := [tuple(weight.shape) for weight in self.weights]) != expected:
            raise ShappyError(f"{place} has weights of shapes {found}, where its place in the chain needs {expected}")
        if not all(weight.isfinite().all() for weight in self.weights):
            raise ShappyError(f"{place} has weights that are not finite")
        if activation not in ACTIVATIONS:
            raise ShappyError(f"{place} has the activation '{activation}', which crashes the controller")
        self.width = inputs if self.kind == "activation" else self.width
        # The controller's loader reads no activation on a recurrent layer.
        self.activation = ACTIVATIONS["" if self.kind in ("gru", "lstm") else activation]
        self.state = torch.zeros(0, 2, self.width)

    def __call__(self, values: Tensor, rows: Tensor) -> Tensor:
        if self.kind == "dense":
            values = torch.addmm(self.weights[1], values, self.weights[0])
        elif self.kind != "activation":
            (from_input, from_state, bias), (hidden, cell) = self.weights, self.state[rows].unbind(1)
            new_part, old_part = values @ from_input, hidden @ from_state
            if self.kind == "gru":
                new, old = (new_part + bias[0]).chunk(3, 1), (old_part + bias[1]).chunk(3, 1)
                update, reset = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
                values = (1 - update) * (new[2] + reset * old[2]).tanh() + update * hidden
            else:
                write, forget, content, read = (new_part + old_part + bias).chunk(4, 1)
                cell = forget.sigmoid() * cell + write.sigmoid() * content.tanh()
                values = read.sigmoid() * cell.tanh()
            self.state[rows] = torch.stack([values, cell], dim=1)
        return self.activation(values)


class Network:
    def __init__(self, entries: list[dict[str, Any]], inputs: int) -> None:
        self.layers: list[Layer] = []
        for number, entry in enumerate(entries):
            self.layers.append(Layer(entry, self.layers[-1].width if self.layers else inputs, f"layer {number}"))
        self.outputs = self.layers[-1].width

    def start(self, count: int) -> None:
        for layer in self.layers:
            layer.state = torch.zeros(count + 1, 2, layer.width)  # padding writes to the last row

    def __call__(self, values: Tensor, rows: Tensor) -> Tensor:
        """The next output for the robots `rows`.

        Rounding depends on a product's shape, and a gait amplifies it. Blocks of one size keep each robot's trial the
        same however many others run beside it.
        """
        padding, outputs = -len(rows) % _BLOCK, []
        values, ids = (
            torch.nn.functional.pad(values, (0, 0, 0, padding)),
            torch.nn.functional.pad(rows, (0, padding), value=-1),
        )
        for block, block_rows in zip(values.split(_BLOCK), ids.split(_BLOCK), strict=True):
            for layer in self.layers:
                block = layer(block, block_rows)
            outputs.append(block)
        return torch.cat(outputs)[: len(rows)]
