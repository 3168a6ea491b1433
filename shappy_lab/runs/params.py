"""A run's `params/`: its latest config as YAML, and in `until_N/` each one that a resume replaced."""

import re
from pathlib import Path
from typing import Any

from shappy_lab.config import read_yaml, write_yaml
from shappy_lab.errors import ConfigError

# A file must have these. New files end with `class`, and those of format 1 with the last of the others.
_REQUIRED = {
    "env": ("class", "scene", "actions", "observations", "commands", "rewards", "terminations", "events", "curriculum"),
    "agent": ("class", "actor", "critic", "algorithm", "evaluation"),
}


def _read(path: Path) -> dict[str, Any]:
    data = read_yaml(path)
    if missing := [key for key in _REQUIRED[path.stem] if key not in data]:
        raise ConfigError(f"{path} is cut off or incomplete: it lacks {', '.join(missing)}")
    return data


def _write(path: Path, data: dict[str, Any]) -> None:
    write_yaml(path, {key: data[key] for key in sorted(data, key=lambda key: key == "class")})


def read_params(params: Path, iteration: int | None = None) -> dict[str, Any]:
    """The latest config, or the one that was in force at `iteration`."""
    matches = (re.fullmatch(r"until_(\d+)", path.name) for path in params.iterdir())
    ends = sorted(int(match[1]) for match in matches if match)
    folders = [params / f"until_{end}" for end in ends if iteration is not None and end >= iteration] + [params]
    found = {}
    for name in _REQUIRED:
        paths = [folder / f"{name}.yaml" for folder in folders]
        found[name] = _read(next((path for path in paths if path.is_file()), paths[-1]))
    return found


def write_params(params: Path, data: dict[str, Any]) -> None:
    for name in _REQUIRED:
        _write(params / f"{name}.yaml", data[name])


def replace_params(params: Path, old: dict[str, Any], new: dict[str, Any], iteration: int) -> None:
    """Save the config that a run goes on with after `iteration`. The `old` one is kept beside it, where it differs."""
    for name in _REQUIRED:
        kept = params / f"until_{iteration}" / f"{name}.yaml"
        if old[name] != new[name] and not kept.exists():
            _write(kept, old[name])
    write_params(params, new)
