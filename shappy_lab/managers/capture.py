"""The capture check: finding terms that a recorded graph would freeze.

A recording replays the device operations of one call, on the addresses and Python values of that call. So each term is
traced during two real steps, and it can be captured only if both traces are the same and neither involves the host.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_VALUE_READS = {"_local_scalar_dense", "equal", "is_nonzero"}
_SHAPE_READS = {
    "nonzero",
    "masked_select",
    "_unique2",
    "unique_dim",
    "unique_consecutive",
    "bincount",
    "repeat_interleave",
}
_CHECKED_ON_THE_HOST = {
    "_linalg_check_errors",
    "_linalg_svd",
    "_linalg_eigh",
    "linalg_eig",
    "linalg_lstsq",
    "multinomial",
}
_HOST_METHODS = {"tolist", "numpy", "cpu", "__array__"}
_FROM_PYTHON = {"tensor", "as_tensor", "asarray", "new_tensor"}


class _Trace(TorchDispatchMode):
    """One call's operations, with each tensor replaced by where it came from."""

    def __init__(self, arguments: Any) -> None:
        super().__init__()
        self.operations: list[tuple[Any, ...]] = []
        self.problem: str | None = None
        # Holding the tensors stops a later one from taking a freed address and passing as the same.
        self._held = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)]
        self._own = {tensor.untyped_storage().data_ptr() for tensor in self._held}

    def _describe(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return repr(value)
        self._held.append(value)
        address = value.untyped_storage().data_ptr()
        return tuple(value.shape), value.storage_offset(), None if address in self._own else address

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, inputs = func.overloadpacket.__name__, tree_leaves((args, kwargs))
        if name in _VALUE_READS:
            self.problem = "it reads a tensor's value in Python (.item(), or a branch on a tensor)"
        elif name in _CHECKED_ON_THE_HOST:
            self.problem = f"it calls {name.lstrip('_')}, which waits for the device to check its result"
        elif name in _SHAPE_READS and not (kwargs or {}).get("output_size"):
            self.problem = f"it calls {name}, whose result has a shape that depends on the data"
        elif name.startswith("index") and isinstance(args[1], list | tuple):
            if any(index is not None and index.dtype == torch.bool for index in args[1]):
                self.problem = "it indexes with a boolean mask (use torch.where)"
        elif name == "lift_fresh" and args[0].dim():
            self.problem = "it turns a Python list into a tensor at every call (make it once, in a class term)"
        if name == "lift_fresh":
            self._own.add(args[0].untyped_storage().data_ptr())
        self.operations.append((name, *map(self._describe, inputs)))
        result = func(*args, **(kwargs or {}))
        known = {value.untyped_storage().data_ptr() for value in inputs if isinstance(value, Tensor)}
        for value in tree_leaves(result):
            if isinstance(value, Tensor) and value.untyped_storage().data_ptr() not in known:
                self._own.add(value.untyped_storage().data_ptr())
                self._held.append(value)
        return result


class _HostReads(TorchFunctionMode):
    """On a CPU these reads reach no operator, so the trace alone would miss them."""

    def __init__(self, trace: _Trace) -> None:
        super().__init__()
        self._trace = trace

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _HOST_METHODS:
            self._trace.problem = f"it copies a tensor to the host with {func.__name__}()"
        from_python = getattr(func, "__name__", "") in _FROM_PYTHON and not isinstance(args[-1], Tensor)
        if from_python and (func.__name__ == "new_tensor" or (kwargs or {}).get("device") is not None):
            self._trace.problem = "it copies a Python number or a Python list to the device at every call"
        return func(*args, **(kwargs or {}))


def _python_state(function: Any) -> dict[str, Any]:
    """The plain values that a function can reach by name, such as counters on its object, closure or module."""
    owner = getattr(function, "__self__", function)
    code = function if inspect.isroutine(function) else type(function).__call__
    names = dict(getattr(owner, "__dict__", {}))
    if inspect.isfunction(code) or inspect.ismethod(code):
        reachable = inspect.getclosurevars(code)
        names |= {**reachable.nonlocals, **reachable.globals}
    plain = bool | int | float | str | None
    return {
        name: [leaf if isinstance(leaf, plain) else type(leaf) for leaf in tree_leaves(value)]
        for name, value in names.items()
    }


def _call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


class Guard:
    """Calls one term's code: traced during the check, and afterwards outside compiled code if it failed."""

    def __init__(self, label: str, check: "CaptureCheck") -> None:
        self.label, self._check = label, check
        self.problem: str | None = None
        self.stages: set[str] = set()
        self._call_eagerly: Callable[..., Any] = _call
        self._traces: dict[tuple[str, str], _Trace] = {}

    def __call__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._check.stage is not None:
            return self._traced(self._check.stage, function, args, kwargs)
        if self.problem is not None:
            return self._call_eagerly(function, *args, **kwargs)
        return function(*args, **kwargs)

    def _traced(self, stage: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self.stages.add(stage)
        before, trace = _python_state(function), _Trace(args)
        self._check.host_read = None
        with _HostReads(trace), trace:
            result = function(*args, **kwargs)
        after = _python_state(function)
        changed = [name for name in after if name in before and before[name] != after[name]]
        first = self._traces.setdefault((stage, getattr(function, "__name__", "")), trace)
        problems = [
            trace.problem,
            self._check.host_read and f"it reads {self._check.host_read}, which lives in Python",
            changed and f"it changes the Python value '{changed[0]}'",
            first.operations != trace.operations
            and "two calls ran different operations (a Python counter, or a tensor rebound, not updated in place)",
        ]
        self.problem = self.problem or next((problem for problem in problems if isinstance(problem, str)), None)
        return result

    def release(self) -> None:
        self._traces.clear()
        if self.problem is not None:  # this imports the compiler, which takes seconds
            self._call_eagerly = torch.compiler.disable(_call)


class CaptureCheck:
    """The guards of one environment."""

    def __init__(self) -> None:
        self.stage: str | None = None
        self.host_read: str | None = None
        """Set by whatever Python state of the environment a traced term reads."""
        self._guards: list[Guard] = []

    def guard(self, label: str) -> Guard:
        self._guards.append(Guard(label, self))
        return self._guards[-1]

    @contextmanager
    def tracing(self, stage: str) -> Iterator[None]:
        self.stage = stage
        try:
            yield
        finally:
            self.stage = None

    def finish(self) -> None:
        for guard in self._guards:
            guard.release()

    @property
    def problems(self) -> dict[str, str]:
        """Why each uncapturable term is so, by its place in the config."""
        return {guard.label: guard.problem for guard in self._guards if guard.problem}

    def capturable(self, stage: str) -> bool:
        return not any(guard.problem and stage in guard.stages for guard in self._guards)
