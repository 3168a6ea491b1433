"""Config classes: declaring, overriding, checking, saving and loading them."""

from shappy_lab.config.classes import MISSING, Cfg, EntryCfg, configclass, entries, is_config
from shappy_lab.config.devices import per_device, resolve_for_device
from shappy_lab.config.names import match_names, values_by_name
from shappy_lab.config.overrides import apply_override
from shappy_lab.config.storage import differences, from_data, read_yaml, to_data, write_yaml
from shappy_lab.config.validation import (
    Bounds,
    Count,
    CountRange,
    Finite,
    Fraction,
    NonNegative,
    NonNegativeRange,
    Positive,
    PositiveRange,
    Range,
    validate,
)

__all__ = [
    "MISSING",
    "Bounds",
    "Cfg",
    "Count",
    "CountRange",
    "EntryCfg",
    "Finite",
    "Fraction",
    "NonNegative",
    "NonNegativeRange",
    "Positive",
    "PositiveRange",
    "Range",
    "apply_override",
    "configclass",
    "differences",
    "entries",
    "from_data",
    "is_config",
    "match_names",
    "per_device",
    "read_yaml",
    "resolve_for_device",
    "to_data",
    "validate",
    "values_by_name",
    "write_yaml",
]
