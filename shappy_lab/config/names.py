"""Selecting joints and bodies by regular expression."""

import re
from collections.abc import Mapping, Sequence

from shappy_lab.errors import ConfigError


def match_names(
    patterns: str | Sequence[str], names: Sequence[str], what: str, preserve_order: bool = False
) -> list[int]:
    """Indices of the `names` that match a pattern in full: in the order of `names`, or else of the patterns."""
    found: list[int] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        try:
            hits = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
        except re.error as error:
            raise ConfigError(f"'{pattern}' is not a valid regular expression: {error}") from error
        if not hits:
            raise ConfigError(f"'{pattern}' matches no {what}. Valid names: {', '.join(names) or '(none)'}")
        found += [index for index in hits if index not in found]
    if not found:
        raise ConfigError(f"an empty list selects no {what}. Valid names: {', '.join(names)}")
    return found if preserve_order else sorted(found)


def values_by_name(values: float | Mapping[str, float], names: Sequence[str], what: str, default: float) -> list[float]:
    """One value for each name, from a number or from {pattern: number}. A later pattern wins."""
    if not isinstance(values, Mapping):
        return [values] * len(names)
    result = [default] * len(names)
    for pattern, value in values.items():
        for index in match_names(pattern, names, what):
            result[index] = value
    return result
