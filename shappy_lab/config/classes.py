"""`configclass`: ordered fields, annotated or not, with defaults that no two instances share."""

import copy
import dataclasses
import difflib
import functools
import inspect
from collections.abc import Iterator
from typing import Any, Self, dataclass_transform

from shappy_lab.errors import ConfigError, unknown_name

MISSING: Any = dataclasses.MISSING
"""The default of a field that must be given."""

CONFIG_CLASSES: list[type] = []


def _copied(value: Any) -> Any:
    return copy.deepcopy(value, {id(MISSING): MISSING})


class UnknownFieldError(ConfigError, AttributeError):
    """A field that the config class does not have."""


def field_defaults(cls: type) -> dict[str, Any]:
    """Every field of `cls` with its default, bases first and then in declaration order."""
    return _collect_fields(cls)


@functools.cache
def _collect_fields(cls: type) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for owner in reversed(cls.__mro__[:-1]):
        annotated = inspect.get_annotations(owner)
        inherited = [name for name, value in found.items() if not is_config(value)]
        for name, value in {**{name: MISSING for name in annotated if name not in vars(owner)}, **vars(owner)}.items():
            if name.startswith("_") or "ClassVar" in str(annotated.get(name, "")):
                continue
            if name not in annotated and name not in found:
                if callable(value) or isinstance(value, property | classmethod | staticmethod):
                    continue
                if not is_config(value) and difflib.get_close_matches(name, inherited, cutoff=0.85):
                    raise UnknownFieldError(f"{owner.__name__}: {unknown_name('field', name, found)}")
            if isinstance(value, dataclasses.Field):
                value = value.default if value.default_factory is MISSING else value.default_factory()  # type: ignore[operator]
            found[name] = value
    return found


class Cfg:
    """The behaviour that `configclass` gives a class. Deriving from it shows that behaviour to type checkers."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        defaults = field_defaults(type(self))
        given = dict(zip(list(defaults)[: len(args)], args, strict=True)) | kwargs
        for name in given.keys() - defaults.keys():
            raise UnknownFieldError(f"{type(self).__name__}: {unknown_name('field', name, defaults)}")
        vars(self).update({name: _copied(given.get(name, default)) for name, default in defaults.items()})
        self.__post_init__()

    def __post_init__(self) -> None:
        """Override fields here, after calling `super().__post_init__()`."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self) and not isinstance(value, EntryCfg):
            raise UnknownFieldError(f"{type(self).__name__}: {unknown_name('field', name, vars(self))}")
        vars(self)[name] = value

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update({name: _copied(value) for name, value in vars(self).items()})
        return twin

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        twin = copy.deepcopy(self)
        for name, value in changes.items():
            setattr(twin, name, _copied(value))
        return twin

    def check(self) -> None:
        """Raise `ConfigError` if fields that are each valid do not fit together. Runs at build time."""


class EntryCfg(Cfg):
    """A term, group or sensor: the kind of value that may be added to a config under a new name."""


@dataclass_transform(eq_default=False)
def configclass[T](cls: type[T]) -> type[T]:
    """Make `cls` a config class. Set a field to `None` to drop the term that it holds."""
    for name, member in vars(Cfg).items():
        if inspect.isfunction(member) and getattr(cls, name, None) is getattr(object, name, None):
            setattr(cls, name, member)
    field_defaults(cls)
    CONFIG_CLASSES.append(cls)
    return cls


def is_config(value: object) -> bool:
    return getattr(type(value), "__deepcopy__", None) is Cfg.__deepcopy__


def children(node: Any) -> dict[str, Any]:
    """The named values of a config or a dict, and nothing for any other value. Writes go through to `node`."""
    return vars(node) if is_config(node) else node if isinstance(node, dict) else {}


def walk(node: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield `node` and all that it holds, parents first, each with its dotted path."""
    yield path, node
    for name, child in list(children(node).items()):
        yield from walk(child, f"{path}.{name}")


def entries[T](group: Any, kind: type[T], path: str) -> dict[str, T]:
    """The `kind` values of a config or dict in declaration order, without those set to `None`."""
    found = {name: value for name, value in children(group).items() if value is not None}
    for name, value in found.items():
        if not isinstance(value, kind):
            raise ConfigError(f"{path}.{name} must be a {kind.__name__} or None, not {type(value).__name__}")
    return found
