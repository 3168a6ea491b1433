"""Dotted overrides, such as `env.rewards.alive.weight=0.5`."""

from typing import Any

from shappy_lab.config.classes import children, is_config
from shappy_lab.config.storage import from_data, parse_yaml, to_data
from shappy_lab.config.validation import coerce_field
from shappy_lab.errors import ConfigError, unknown_name


def apply_override(roots: dict[str, Any], override: str) -> None:
    """Apply `root.a.b=value` to one of `roots`. The value is YAML, and `None` drops a term."""
    path, equals, text = override.partition("=")
    *parents, leaf = path.strip().split(".")
    if not equals or not parents:
        raise ConfigError(f"cannot read '{override}': an override looks like {next(iter(roots))}.name=value")
    node: Any = roots
    for depth, name in enumerate([*parents, leaf]):
        where = ".".join(parents[:depth])
        if not (is_config(node) or isinstance(node, dict)):
            raise ConfigError(f"cannot set {path}: {where} is {node!r}, which has no fields")
        # A term's function decides which parameters exist, and the term checks them when it is built.
        new_parameter = depth == len(parents) and isinstance(node, dict) and "params" in parents
        if name not in children(node) and not new_parameter:
            raise ConfigError(f"{where or 'override'}: {unknown_name('field', name, children(node))}")
        if depth < len(parents):
            node = children(node)[name]
    value = None if text.strip() == "None" else parse_yaml(text, path)
    old = children(node).get(leaf)
    if is_config(old) and isinstance(value, dict) and "class" not in value:
        value = to_data(old) | value
    value = from_data(value, old, path)
    if is_config(node) and is_config(old) and not is_config(value):
        coerce_field(node, leaf, value, path)  # now, before anything reads a section that is no longer one
    if isinstance(node, dict):
        node[leaf] = value
    else:
        setattr(node, leaf, value)


def split_values(text: str) -> list[str]:
    """`env.a.b=1,2,[3,4]` as three overrides. Commas inside brackets and braces do not split."""
    path, _, values = text.partition("=")
    found = [""]
    depth = 0
    for character in values:
        depth += (character in "[{(") - (character in ")}]")
        if character == "," and not depth:
            found.append("")
        else:
            found[-1] += character
    found = [value.strip() for value in found]
    if len(set(found)) < max(2, len(found)) or not all(found):
        raise ConfigError(f"a sweep is a setting with two or more different values, as env.a.b=1,2,3; not '{text}'")
    return [f"{path.strip()}={value}" for value in found]
