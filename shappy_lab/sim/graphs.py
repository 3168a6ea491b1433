"""Fusing torch code and replaying recorded launches."""

import functools
import importlib
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

F = TypeVar("F", bound=Callable[..., Any])
Action = Callable[[], None]


@functools.cache
def shared_stream(device: torch.device) -> torch.cuda.Stream:
    """The one stream that torch and Warp share on a GPU, so that neither waits for the other."""
    return torch.cuda.Stream(device)


def fuse(method: F) -> F:
    """Compile a bound method for fixed shapes."""
    bound = cast(types.MethodType, method)
    source = cast(types.FunctionType, bound.__func__)
    # torch keeps a few compiled versions per code object, then stays eager. A copy gives each instance its own.
    twin = types.FunctionType(
        source.__code__.replace(), source.__globals__, None, source.__defaults__, source.__closure__
    )
    importlib.import_module("torch._dynamo").config.allow_rnn = True  # only their weights are used
    # Callers enter autocast around the forward pass only. Entered inside, it would keep torch from caching the graph.
    importlib.import_module("torch._functorch.config").backward_pass_autocast = "off"  # type: ignore[attr-defined]
    return cast(F, torch.compile(types.MethodType(twin, bound.__self__), dynamic=False))


def record_cuda_graph(action: Action) -> Action:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        action()
    return graph.replay


class Replay:
    """Runs an action that works in place on fixed tensors, and from its third call replays a recording of it.

    The first calls are real ones, and recording executes nothing. So no step is spent on warming up, none is skipped,
    and a recording can be dropped at any time.
    """

    def __init__(self, action: Action, record: Callable[[Action], Action] | None) -> None:
        self._action, self._record = action, record
        self.forget()

    def forget(self) -> None:
        """Drop the recording, because an address or a Python value in it has changed."""
        self._calls, self._run = 0, self._action

    def __call__(self) -> None:
        self._calls += 1
        if self._calls == 3 and self._record is not None:
            self._run = self._record(self._action)
        self._run()
