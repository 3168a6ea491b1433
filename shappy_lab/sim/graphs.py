"""Compiling torch code, and replaying recorded launches. Where either fails, the plain code runs with a warning."""

import contextlib
import gc
import importlib
import logging
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from torch import Tensor

from shappy_lab.sim.state import Snapshot

logger = logging.getLogger(__name__)

Action = Callable[[], None]
Recorder = Callable[[Action], Action]
"""Records an action, and returns what replays it."""

_RECORDED_AT = 3
_VERIFIED_EVERY = 2000


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


class Fused:
    """A bound method, compiled for fixed shapes."""

    not_state = ("_plain", "_run")

    def __init__(self, method: Callable[..., Any], name: str) -> None:
        self.name = name
        self.problem: str | None = None
        self._plain = method
        bound = cast(types.MethodType, method)
        source = cast(types.FunctionType, bound.__func__)
        # torch keeps a few compiled versions per code object, then stays eager. A copy gives each instance its own.
        twin = types.FunctionType(
            source.__code__.replace(), source.__globals__, None, source.__defaults__, source.__closure__
        )
        importlib.import_module("torch._dynamo").config.allow_rnn = True  # only their weights are used
        warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")  # the terms need float32's precision
        autograd: Any = importlib.import_module("torch._functorch.config")
        # Callers enter autocast around the forward pass only. Entered inside, it would keep torch from caching.
        autograd.backward_pass_autocast = "off"
        autograd.force_non_lazy_backward_lowering = True  # so that all compiling, and all its errors, happen here
        self._run: Callable[..., Any] = torch.compile(types.MethodType(twin, bound.__self__), dynamic=False)

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self._run(*arguments)
        except (torch._dynamo.exc.TorchDynamoException, OSError) as error:
            if self.problem is not None:
                raise
            self.problem = _summary(error)
        self._run = self._plain
        result = self._plain(*arguments)  # a fault of the method's own is raised here, plainly
        logger.warning("%s cannot be compiled, so it runs plainly and more slowly (%s)", self.name, self.problem)
        return result


def record_cuda_graph(action: Action) -> Action:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        action()
    return graph.replay


def record_trace(action: Action) -> Action:
    """A stand-in for a CUDA graph on a CPU. It too keeps the addresses and Python values of the call that made it."""
    from torch.fx.experimental.proxy_tensor import make_fx

    return cast(Action, torch.no_grad()(make_fx(lambda: action())()))


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A collection could free a dropped environment's device memory, which would break a capture."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def _refusing_to_wait(device: torch.device) -> Iterator[None]:
    """Raise where torch would wait for a GPU. In a capture that would leave CUDA and torch's allocator unusable."""
    if device.type != "cuda":
        yield
        return
    mode = torch.cuda.get_sync_debug_mode()
    warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(mode)


class Replay:
    """Runs an action that works in place on fixed tensors, and from its third call replays a recording of it.

    The first two replays, and one in every few thousand, are verified: the action is also run plainly from the same
    state, and its result is kept. If the two differ, or if recording fails, the recording is dropped for good.
    """

    not_state = ("_action", "_replay", "_state")

    def __init__(
        self,
        action: Action,
        name: str,
        record: Recorder | None,
        state: Callable[[], dict[str, Tensor]],
        device: torch.device,
        tolerance: float = 0.05,
    ) -> None:
        """`state` gives the tensors that the action changes. A replay may be off by `tolerance` of each change."""
        self.name = name
        self.problem: str | None = None
        """Why the recording was dropped, if it was."""
        self._action = action
        self._record = record
        self._state = state
        self._device = device
        self._tolerance = tolerance
        self.forget()

    @property
    def is_recorded(self) -> bool:
        return self._replay is not None

    def forget(self) -> None:
        """Record anew, because an address or a Python value in the recording has changed."""
        self._calls = 0
        self._replay: Action | None = None

    def __call__(self) -> None:
        self._calls += 1
        replays = self._calls - _RECORDED_AT
        if self._record is None or replays < 0:
            self._action()
        elif self._replay is None or replays % _VERIFIED_EVERY < 2:
            self._verify(self._record)
        else:
            self._replay()

    def _verify(self, record: Recorder) -> None:
        tensors = self._state()
        start = Snapshot(tensors, self._device)
        try:
            with _refusing_to_wait(self._device):
                self._action()
            expected = Snapshot(tensors, self._device)
            start.restore()
            if self._replay is None:
                with _without_garbage_collection():
                    self._replay = record(self._action)
                start.restore()
            self._replay()
            if (name := start.first_difference(expected, Snapshot(tensors, self._device), self._tolerance)) is None:
                expected.restore()
                return
            self.problem = f"its replay gives another {name}"
        except RuntimeError as error:
            self.problem = _summary(error)
        self._record = self._replay = None
        start.restore()
        self._action()  # a fault of the action's own is raised here, plainly
        logger.warning("%s cannot be recorded, so it runs eagerly and more slowly (%s)", self.name, self.problem)

    def repeats_random_numbers(self) -> bool:
        """Whether two replays from one state give the same result, although two plain runs do not."""
        tensors = self._state()
        start = Snapshot(tensors, self._device)

        def varies(run: Action) -> bool:
            results = []
            for _ in range(2):
                run()
                results.append(Snapshot(tensors, self._device))
                start.restore(random=False)
            return start.first_difference(results[0], results[1], tolerance=0.0) is not None

        return self._replay is not None and varies(self._action) and not varies(self._replay)
