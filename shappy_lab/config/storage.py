"""Configs as plain data.

Classes and functions are saved as `package.Name`, with no module path, so code can move without breaking a saved run.
Loading imports nothing: a name resolves only against code that the installed tasks have already loaded.
"""

import functools
import inspect
import io
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from shappy_lab.config.classes import CONFIG_CLASSES, Cfg, children, configclass, field_defaults, is_config
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.files import write_text

TERM_PACKAGES = {"shappy_lab.mdp"}
"""Packages whose functions a config may name. Registering a task adds its package."""

_CALLABLE_FIELDS = ("func", "class_type")


@configclass
class GroupCfg(Cfg):
    """What a class that only lists terms becomes when it is loaded."""


def _name(item: Any) -> str:
    item = item.func if isinstance(item, functools.partial) else item
    named = item if hasattr(item, "__qualname__") else type(item)
    return f"{named.__module__.partition('.')[0]}.{named.__qualname__}"


def _saved_class(cfg: Any) -> type:
    """The nearest class that brings behaviour. Subclasses that only set values are fully told by those values."""
    for cls in type(cfg).__mro__:
        methods = (name for name, member in vars(cls).items() if inspect.isfunction(member) or type(member) is property)
        own = [name for name in methods if name not in field_defaults(cls) and not hasattr(Cfg, name)]
        if cls in CONFIG_CLASSES and (own or cls.__module__.startswith("shappy_lab.")):
            return cls
    return GroupCfg


def to_data(value: Any, field: str = "") -> Any:
    """Convert a config to dicts, lists, numbers and strings."""
    if is_config(value):
        cls = _saved_class(value)
        return ({} if cls is GroupCfg else {"class": _name(cls)}) | to_data(vars(value))
    if isinstance(value, dict):
        return {key: to_data(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_data(item) for item in value]
    if callable(value):
        return _name(value) if field in _CALLABLE_FIELDS else {"callable": _name(value)}
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, np.generic | np.ndarray) or hasattr(value, "tolist"):
        return value.tolist()
    if value is None or isinstance(value, int | float | str):
        return value
    raise ConfigError(f"{field} holds a {type(value).__name__}, but a config holds only plain data, configs and terms")


def _term_callables() -> Iterator[Any]:
    prefixes = tuple(f"{package}." for package in TERM_PACKAGES)
    for module_name, module in list(sys.modules.items()):
        if f"{module_name}.".startswith(prefixes):
            for name, member in vars(module).items():
                if callable(member) and not name.startswith("_") and getattr(member, "__module__", "") == module_name:
                    yield member


def _look_up(name: Any, preferred: list[Any], candidates: list[Any], path: str) -> Any:
    for group in (preferred, candidates):
        for item in group:
            if _name(item) == name:
                return item
    known = sorted({_name(item) for item in candidates})
    raise ConfigError(f"{path}: {unknown_name('name', name, known)}. Names from a file of your own need --task_file")


def from_data(data: Any, template: Any, path: str) -> Any:
    """Rebuild what `to_data` saved.

    Args:
        data: The saved values. They decide the result: a term that they lack is absent, whatever the task has today.
        template: The task's own value at this place. It helps to resolve names and says which extra fields exist.
        path: Dotted position, for errors.
    """
    if isinstance(data, dict) and set(data) == {"callable"}:
        data, path = data["callable"], f"{path}.func"
    if isinstance(data, str) and path.rpartition(".")[2] in _CALLABLE_FIELDS:
        return _look_up(data, [template] if callable(template) else [], list(_term_callables()), path)
    if isinstance(data, list):
        items = [from_data(item, None, path) for item in data]
        return tuple(items) if isinstance(template, tuple) else items
    if not isinstance(data, dict):
        return data
    known = children(template)
    values = {key: from_data(item, known.get(key), f"{path}.{key}") for key, item in data.items() if key != "class"}
    if "class" in data:
        cls = _look_up(data["class"], list(type(template).__mro__), CONFIG_CLASSES, f"{path}.class")
        if cls not in CONFIG_CLASSES:
            raise ConfigError(f"{path}.class: {data['class']} is not a config class")
    elif is_config(template):
        cls = _saved_class(template)
    else:
        return values
    defaults = field_defaults(cls)
    for key, value in values.items():
        if key not in defaults and key not in known and not (value is None or is_config(value)):
            raise ConfigError(f"{path}: {unknown_name('field', key, defaults | known)}")
    cfg = object.__new__(cls)
    vars(cfg).update(defaults | values)
    return cfg.copy()


def differences(old: Any, new: Any, path: str) -> list[str]:
    """Where two results of `to_data` differ, one phrase each."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [line for key in old | new for line in differences(old.get(key), new.get(key), f"{path}.{key}")]
    if old == new:
        return []
    before, after = ("set" if isinstance(value, dict) else repr(value) for value in (old, new))
    return [f"{path} was {before} and is now {after}"]


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.width = 120
    yaml.representer.sort_base_mapping_type_on_output = False
    return yaml


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return _yaml().load(text)
    except YAMLError as error:
        raise ConfigError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    data = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(data, dict):
        raise ConfigError(f"{path} must hold a mapping of field names to values")
    return data


def yaml_text(data: dict[str, Any]) -> str:
    text = io.StringIO()
    _yaml().dump(data, text)
    return text.getvalue()


def write_yaml(path: Path, data: dict[str, Any]) -> None:
    write_text(path, yaml_text(data))
