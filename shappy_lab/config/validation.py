"""Checking a config against its type annotations."""

import functools
import inspect
import math
import sys
import typing
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

from shappy_lab.config.classes import MISSING, Cfg, EntryCfg, is_config, walk
from shappy_lab.errors import ConfigError


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] <= bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0)]
Bounds = Annotated[tuple[float, float], AfterValidator(_ordered)]
"""A range that may be open at either end."""
Range = Annotated[tuple[Finite, Finite], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_ordered)]
CountRange = Annotated[tuple[Count, Count], AfterValidator(_ordered)]


@functools.cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(tuple[annotation], config=ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True))


def resolve_annotation(annotation: Any, module: str, local_names: Mapping[str, Any] | None = None) -> Any:
    """Evaluate an annotation. One that names something imported only for type checkers allows anything."""
    holder = SimpleNamespace(__annotations__={"value": annotation})
    names = getattr(sys.modules.get(module), "__dict__", {})
    try:
        return typing.get_type_hints(holder, names, dict(local_names or {}), include_extras=True)["value"]
    except NameError:
        return Any


def coerce(value: Any, annotation: Any, path: str) -> Any:
    """Return `value` as the annotated type (a list becomes a tuple, say), or say why it is not one."""
    if value is MISSING:
        raise ConfigError(f"{path} must be set")
    if isinstance(value, float) and math.isnan(value):
        raise ConfigError(f"{path} is not a number")
    if annotation is Any or is_config(value):
        return value
    try:
        return _adapter(annotation).validate_python((value,))[0]
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ConfigError(f"{path} = {value!r}: {reason[0].lower()}{reason[1:]}") from None


@functools.cache
def _field_types(cls: type) -> dict[str, Any]:
    return {
        name: resolve_annotation(annotation, owner.__module__, vars(owner))
        for owner in reversed(cls.__mro__)
        for name, annotation in inspect.get_annotations(owner).items()
    }


def coerce_field(cfg: Any, name: str, value: Any, path: str) -> Any:
    annotation = _field_types(cfg.__class__).get(name, Any)
    return value if isinstance(value, dict | None) and _is_group(annotation) else coerce(value, annotation, path)


def validate(cfg: Any, root: str) -> None:
    """Check every field under `cfg`, converting it in place to its annotated type. `root` starts each path."""
    nodes = [(path, node) for path, node in walk(cfg, root) if is_config(node)]
    for path, node in nodes:
        for name, value in vars(node).items():
            converted = coerce_field(node, name, value, f"{path}.{name}")
            if isinstance(value, dict) and isinstance(converted, dict):  # whoever holds the dict still edits the config
                value.update(converted)
            elif not isinstance(value, list) or repr(value) != repr(converted):
                vars(node)[name] = converted
    for path, node in nodes:
        try:
            node.check()
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None


def _is_group(cls: Any) -> bool:
    """Terms and groups of terms may also be `None` or a dict. The framework's own sections, such as `sim`, may not."""
    is_cfg = isinstance(cls, type) and getattr(cls, "__deepcopy__", None) is Cfg.__deepcopy__
    return is_cfg and (issubclass(cls, EntryCfg) or not issubclass(cls, Cfg))
