"""What all managers share: term configs, class terms, and binding a term to its parameters."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import torch
from torch import Tensor

from shappy_lab.config import MISSING, EntryCfg, configclass, entries, validate
from shappy_lab.config.classes import TrackedDict
from shappy_lab.config.validation import coerce, resolve_annotation
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.scene import SceneEntityCfg

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


@configclass
class ManagerTermBaseCfg(EntryCfg):
    func: Callable[..., Any] = MISSING
    """A function `func(env, **params)`, or a `ManagerTermBase` subclass whose `__call__` has that form."""
    params: dict[str, Any] = {}


C = TypeVar("C", bound=ManagerTermBaseCfg)


class ManagerTermBase:
    """A term with state. Allocate tensors in `__init__` and update them in place."""

    checkpointed: tuple[str, ...] = ()
    """Names of the tensors that a checkpoint keeps. Their shapes must not depend on the number of environments."""
    pooled: tuple[str, ...] = ()
    """Those of them that several ranks average after each iteration. The others are copied from the first rank."""

    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        self.cfg, self._env = cfg, env
        self.num_envs, self.device = env.num_envs, env.device

    def reset(self, mask: Tensor) -> None:
        """Return the state of the environments that the boolean `mask` selects to its initial value."""

    def sync(self) -> None:
        """Copy into tensors whatever the term keeps there from its config, which has just been edited."""

    def state_dict(self) -> dict[str, Tensor]:
        return {name: getattr(self, name).clone() for name in self.checkpointed}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name in self.checkpointed:
            if name not in state or state[name].shape != getattr(self, name).shape:
                raise ConfigError(f"the checkpoint has no '{name}' that fits this term; start from it with --init")
            getattr(self, name).copy_(state[name])


@contextmanager
def blamed_on(label: str) -> Iterator[None]:
    """Start any config error in the block with the term's place in the config."""
    try:
        yield
    except ConfigError as error:
        raise (error if str(error).startswith(label) else ConfigError(f"{label}: {error}")) from None


def _with_value(values: dict[str, Any], path: tuple[str, ...], value: Any) -> dict[str, Any]:
    return {**values, path[0]: _with_value(values[path[0]], path[1:], value) if path[1:] else value}


class Term(Generic[C]):
    """A term's function or object, bound to checked parameters."""

    def __init__(self, label: str, cfg: C, env: "ManagerBasedRLEnv", takes_mask: bool = False) -> None:
        self.label, self.cfg, self._env, self._leading = label, cfg, env, 1 + takes_mask
        self._guard = env.capture_check.guard(label)
        self._pinned: dict[tuple[str, ...], Tensor] = {}
        self.bind()
        with blamed_on(label):
            is_class = inspect.isclass(cfg.func)
            self.func: Any = cfg.func(cfg.replace(params=self.params), env) if is_class else cfg.func
        self.stateful = isinstance(self.func, ManagerTermBase)
        if is_class and not self.stateful:
            raise ConfigError(f"{label}: the class {cfg.func.__name__} must derive from ManagerTermBase")

    def bind(self) -> None:
        """Check the config's parameters against the signature, fill in defaults and resolve scene entities."""
        func = self.cfg.func
        signature = inspect.signature(func.__call__ if inspect.isclass(func) else func)
        accepted = list(signature.parameters.values())[self._leading + inspect.isclass(func) :]
        named = {item.name: item for item in accepted if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)}
        given = vars(self.cfg)["params"] = TrackedDict(self.cfg.params)
        if len(named) == len(accepted):
            for name in given.keys() - named.keys():
                raise ConfigError(f"{self.label}.params: {unknown_name('parameter', name, named)}")
        params = dict(given)
        for name, item in named.items():
            value = given.get(name, MISSING if item.default is item.empty else item.default)
            annotated = name in given and item.annotation is not item.empty
            kind = resolve_annotation(item.annotation, func.__module__) if annotated else Any
            params[name] = coerce(value, kind, f"{self.label}.params.{name}")
        with blamed_on(self.label):
            self.params = {
                name: value.resolved(self._env.scene) if isinstance(value, SceneEntityCfg) else value
                for name, value in params.items()
            }
        for path, tensor in self._pinned.items():
            self.params = _with_value(self.params, path, tensor)

    def pin(self, path: list[str]) -> Tensor:
        """Replace a numeric parameter, or an entry of one, by a device tensor, for a schedule to write."""
        value: Any = self.params
        for key in path:
            if not isinstance(value, dict) or key not in value:
                raise ConfigError(unknown_name("parameter", key, value if isinstance(value, dict) else ()))
            value = value[key]
        if not all(isinstance(item, int | float) for item in (value if isinstance(value, tuple | list) else [value])):
            raise ConfigError(
                f"{self.label}.params.{'.'.join(path)} is not a number or a range that is still unscheduled"
            )
        self._pinned[tuple(path)] = tensor = torch.tensor(value, dtype=torch.float32, device=self._env.device)
        self.bind()
        return tensor

    def __call__(self, *args: Tensor) -> Any:
        if self._env.capture_check.stage is None:
            return self._guard(self.func, self._env, *args, **self.params)
        with blamed_on(self.label):
            return self._guard(self.func, self._env, *args, **self.params)

    def one_per_env(self) -> Tensor:
        """Call a term that must give one value for each environment."""
        value = self()
        if not isinstance(value, Tensor) or value.shape != (self._env.num_envs,):
            got = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
            raise ConfigError(f"{self.label} must return a tensor of shape (num_envs,), not {got}")
        return value

    def reset(self, mask: Tensor) -> None:
        if self.stateful:
            self._guard(self.func.reset, mask)


class TermManager(Generic[C]):
    """A manager of function and class terms, which it keeps in declaration order."""

    def __init__(self, terms: dict[str, Term[C]], env: "ManagerBasedRLEnv") -> None:
        self.terms, self._env = terms, env

    @property
    def active_terms(self) -> list[str]:
        return list(self.terms)

    def index_of(self, name: str) -> int:
        if name not in self.terms:
            raise ConfigError(unknown_name("term", name, self.terms))
        return self.active_terms.index(name)

    def get_term_cfg(self, name: str) -> C:
        """The live config of a term. Changes to its weight or parameters take effect at the next step."""
        self.index_of(name)
        return self.terms[name].cfg

    def set_term_cfg(self, name: str, cfg: C) -> None:
        live = self.get_term_cfg(name)
        if cfg.func is not live.func:
            raise ConfigError(f"the function of term '{name}' cannot change after the environment is built")
        if cfg is not live:
            validate(cfg, self.terms[name].label)
            for field, value in vars(cfg).items():
                setattr(live, field, value)

    def reset(self, mask: Tensor) -> None:
        for term in self.terms.values():
            term.reset(mask)

    def sync(self) -> None:
        """Take up edits of the config."""
        for term in self.terms.values():
            term.bind()
        for stateful in self.stateful_terms().values():
            stateful.sync()

    def stateful_terms(self) -> dict[str, ManagerTermBase]:
        return {term.label: term.func for term in self.terms.values() if isinstance(term.func, ManagerTermBase)}


def build_terms(
    group: Any, kind: type[C], path: str, env: "ManagerBasedRLEnv", takes_mask: bool = False
) -> dict[str, Term[C]]:
    return {name: Term(f"{path}.{name}", cfg, env, takes_mask) for name, cfg in entries(group, kind, path).items()}


def stack_columns(columns: list[Tensor], empty: Tensor) -> Tensor:
    """Stack one column for each term, also when there is none."""
    return torch.stack([column.to(empty.dtype) for column in columns], dim=1) if columns else empty
