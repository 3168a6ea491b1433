"""What all managers share: term configs, class terms, and binding a term to its parameters."""

import inspect
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from shappy_lab.config import MISSING, EntryCfg, configclass, entries, validate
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


class ManagerTermBase:
    """A term with state. Allocate tensors in `__init__` and update them in place."""

    checkpointed: tuple[str, ...] = ()
    """Names of the tensors that a checkpoint keeps. Their shapes must not depend on the number of environments."""
    pooled: tuple[str, ...] = ()
    """Those of them that several ranks average after each iteration. The others are copied from the first rank."""
    rereads: tuple[str, ...] = ()
    """Parameters that `__init__` reads but that may still be edited, because `__call__` or `sync` reads them again."""
    fixed_fields: tuple[str, ...] = ()
    """For a command or an action: fields of its config that only `__init__` reads. Editing one raises."""
    fields_in_tensors: tuple[str, ...] = ()
    """For a command or an action: fields that only `sync` reads. Editing one needs no new recording."""
    not_state = ("_env", "cfg")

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


def edits_under(label: str, paths: list[str]) -> list[list[str]]:
    """Those of the edited `paths` that lie under `label`, as the names that follow it."""
    return [path.removeprefix(f"{label}.").split(".") for path in paths if path.startswith(f"{label}.")]


def fixed_at_build(label: str, name: str) -> ConfigError:
    return ConfigError(f"{label}.{name} was read when the environment was built, and cannot change; build a new one")


class _WatchedParams(dict[str, Any]):
    """Notes which parameters a constructor reads."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__(params)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)


def _is_numeric(value: Any) -> bool:
    items = value if isinstance(value, tuple | list) else [value]
    return all(isinstance(item, int | float) and not isinstance(item, bool) for item in items)


def _look_up(values: Any, path: Sequence[str]) -> Any:
    for key in path:
        if not isinstance(values, dict) or key not in values:
            raise ConfigError(unknown_name("parameter", key, values if isinstance(values, dict) else ()))
        values = values[key]
    return values


def _with_value(values: dict[str, Any], path: tuple[str, ...], value: Any) -> dict[str, Any]:
    return {**values, path[0]: _with_value(values[path[0]], path[1:], value) if path[1:] else value}


def take_up_class_edits(terms: dict[str, Any], paths: list[str]) -> list[str]:
    """`TermManager.take_up_edits` for commands and actions, by label, which read their own configs."""
    in_tensors = []
    for label, term in terms.items():
        for field, *rest in edits_under(label, paths):
            if field in term.fixed_fields:
                raise fixed_at_build(label, field)
            if field in term.fields_in_tensors:
                in_tensors.append(".".join([label, field, *rest]))
        with blamed_on(label):
            term.sync()
    return in_tensors


class Term[C: ManagerTermBaseCfg]:
    """A term's function or object, bound to checked parameters."""

    not_state = ("_env", "cfg")

    def __init__(self, label: str, cfg: C, env: "ManagerBasedRLEnv", takes_mask: bool = False) -> None:
        self.label = label
        self.cfg = cfg
        self._env = env
        self._leading = 1 + takes_mask
        self._guard = env.capture_check.guard(label)
        self._pinned: dict[tuple[str, ...], Tensor] = {}
        """Parameters that reach the function as device tensors, because they are scheduled or have been edited."""
        self.params: dict[str, Any] = {}
        self.bind()
        self.func: Any = cfg.func
        watched = _WatchedParams(self.params)
        is_class = inspect.isclass(cfg.func)
        if is_class:
            resolved = cfg.copy()
            vars(resolved)["params"] = watched
            with blamed_on(label):
                self.func = cfg.func(resolved, env)
        self._fixed = watched.read - set(getattr(self.func, "rereads", ()))
        self.stateful = isinstance(self.func, ManagerTermBase)
        if is_class and not self.stateful:
            raise ConfigError(f"{label}: the class {cfg.func.__name__} must derive from ManagerTermBase")

    def bind(self) -> None:
        """Check the config's parameters against the signature, fill in defaults and resolve scene entities."""
        func = self.cfg.func
        signature = inspect.signature(func.__call__ if inspect.isclass(func) else func)
        accepted = list(signature.parameters.values())[self._leading + inspect.isclass(func) :]
        named = {item.name: item for item in accepted if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)}
        given = self.cfg.params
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
        self._plain_params = self.params
        if isinstance(getattr(self, "func", None), ManagerTermBase):
            self.func.cfg.params = self._plain_params
        for path, tensor in self._pinned.items():
            self.params = _with_value(self.params, path, tensor)

    def pin(self, path: Sequence[str]) -> Tensor:
        """Replace a numeric parameter, or an entry of one, by a device tensor that can be written at any time."""
        value = _look_up(self.params, path)
        if not _is_numeric(value):
            raise ConfigError(
                f"{self.label}.params.{'.'.join(path)} is not a number or a range that is still unscheduled"
            )
        self._pinned[tuple(path)] = tensor = torch.tensor(value, dtype=torch.float32, device=self._env.device)
        self.bind()
        return tensor

    def _runs_on_the_device(self) -> bool:
        """Call the function on stand-ins for its tensors, which have shapes but no values and change nothing."""
        from torch._subclasses.fake_tensor import FakeTensorMode

        attributes = dict(vars(self.func)) if self.stateful else {}
        fake = FakeTensorMode(allow_non_fake_inputs=True)
        quiet = logging.getLogger(FakeTensorMode.__module__)
        quiet.disabled = True
        try:
            with fake:
                self.func(self._env, *[self._env.reset_buf][: self._leading - 1], **self.params)
        except Exception:
            return False
        finally:
            quiet.disabled = False
            if self.stateful:
                vars(self.func).update(attributes)
        return True

    def _write_pinned(self, path: tuple[str, ...]) -> bool:
        """Copy an edited parameter into its tensor, if it has one. If not, give it one for the next edit."""
        try:
            value = _look_up(self._plain_params, path)
        except ConfigError:
            value = None
        if path in self._pinned:
            if not _is_numeric(value) or torch.tensor(value).shape != self._pinned[path].shape:
                raise ConfigError(f"{self.label}.params.{'.'.join(path)} must stay a number, or a range")
            self._pinned[path].copy_(torch.tensor(value))
            return True
        items = value if isinstance(value, tuple | list) else [value]
        worth_it = self._env.replays_or_compiles and self._guard.problem is None
        if worth_it and all(isinstance(item, float) for item in items):
            self.pin(path)
            if not self._runs_on_the_device():
                del self._pinned[path]
                self.bind()
        return False

    def take_up_edits(self, paths: list[str]) -> list[str]:
        """Rebind after edits at `paths`. Returns those that went into tensors, and so need no new recording."""
        before = self._plain_params
        self.bind()
        in_tensors = []
        for field, *path in edits_under(self.label, paths):
            if field == "params" and path:
                if path[0] in self._fixed and repr(before.get(path[0])) != repr(self._plain_params.get(path[0])):
                    raise fixed_at_build(self.label, f"params.{path[0]}")
                if self._write_pinned(tuple(path)):
                    in_tensors.append(".".join([self.label, field, *path]))
        return in_tensors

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


class TermManager[C: ManagerTermBaseCfg]:
    """A manager of function and class terms, which it keeps in declaration order."""

    not_state = ("_env",)
    fields_in_tensors: tuple[str, ...] = ()
    """Fields of its terms' configs that `sync` copies into tensors."""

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
            for field, value in vars(cfg.copy()).items():
                setattr(live, field, value)

    def reset(self, mask: Tensor) -> None:
        for term in self.terms.values():
            term.reset(mask)

    def sync(self) -> None:
        """Copy `fields_in_tensors` from the config."""

    def take_up_edits(self, paths: list[str]) -> list[str]:
        """Apply edits of the config at `paths`. Returns those that went into tensors, and so need no new recording."""
        in_tensors = [path for term in self.terms.values() for path in term.take_up_edits(paths)]
        self.sync()
        for label, stateful in self.stateful_terms().items():
            with blamed_on(label):
                stateful.sync()
        return in_tensors + [f"{term.label}.{name}" for term in self.terms.values() for name in self.fields_in_tensors]

    def stateful_terms(self) -> dict[str, ManagerTermBase]:
        return {term.label: term.func for term in self.terms.values() if isinstance(term.func, ManagerTermBase)}


def build_terms[C: ManagerTermBaseCfg](
    group: Any, kind: type[C], path: str, env: "ManagerBasedRLEnv", takes_mask: bool = False
) -> dict[str, Term[C]]:
    return {name: Term(f"{path}.{name}", cfg, env, takes_mask) for name, cfg in entries(group, kind, path).items()}


def stack_columns(columns: list[Tensor], empty: Tensor) -> Tensor:
    """Stack one column for each term, also when there is none."""
    return torch.stack([column.to(empty.dtype) for column in columns], dim=1) if columns else empty
