"""Which runs are seeds of one recipe, and what to call each recipe."""

import json
from collections.abc import Iterator
from typing import Any

from shappy_lab.errors import ShappyError
from shappy_lab.runs.policy import TrainedPolicy

Settings = dict[str, str]
_INCIDENTAL = (
    *("env.seed", "env.sim.device", "env.sim.num_threads"),
    *("agent.run_name", "agent.logger", "agent.max_iterations"),
)
_MOST_NAMED = 3


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key == "class":  # under the config's own path, where another run may have `None`
                yield path, str(item).removeprefix("shappy_lab.")
            else:
                yield from _leaves(item, f"{path}.{key}" if path else key)
    elif path not in _INCIDENTAL:
        yield path, json.dumps(value)


def _short_names(paths: list[str], everything: set[str]) -> dict[str, str]:
    """The fewest last parts of each path that no other setting ends with, and at least two."""
    found = {}
    for path in paths:
        parts = path.split(".")
        tails = (".".join(parts[-count:]) for count in range(2, len(parts) + 1))
        found[path] = next((t for t in tails if sum(other.endswith(f".{t}") for other in everything) <= 1), path)
    return found


def _by_difference(recipes: list[Settings]) -> list[str] | None:
    """The task and the agent where those differ, and the settings that differ between runs of one task and agent."""
    kinds = [(recipe["task"], recipe["agent_name"]) for recipe in recipes]
    paths: list[str] = []
    for kind in dict.fromkeys(kinds):
        own = [recipe for recipe, other in zip(recipes, kinds, strict=True) if other == kind]
        shared = [path for path in own[0] if all(path in recipe for recipe in own)]
        paths += [path for path in shared if len({recipe[path] for recipe in own}) > 1 and path not in paths]
    if len(paths) > _MOST_NAMED:
        return None
    short = _short_names(paths, set(recipes[0]))
    keys = [key for key in ("task", "agent_name") if len({recipe[key] for recipe in recipes}) > 1]
    return [
        ", ".join([*(recipe[key] for key in keys), *(f"{short[path]}={recipe.get(path)}" for path in paths)])
        or recipe["agent_name"]
        for recipe in recipes
    ]


def named_groups(runs: list[tuple[str, TrainedPolicy, dict[str, Any]]]) -> dict[str, list[int]]:
    """For runs as their given name, policy and saved config: the indices in each group, by its name."""
    if len({policy.path and policy.path.resolve() for _, policy, _ in runs}) < len(runs):
        raise ShappyError("a run is named twice")
    recipes = [
        dict(_leaves(config, "")) | {"task": policy.setup.task, "agent_name": policy.setup.agent_name}
        for _, policy, config in runs
    ]
    seeds = [policy.setup.env.seed for _, policy, _ in runs]
    groups: list[list[int]] = []
    for index, recipe in enumerate(recipes):
        siblings = (g for g in groups if recipes[g[0]] == recipe and all(seeds[other] != seeds[index] for other in g))
        if (home := next(siblings, None)) is None:
            groups.append([index])
        else:
            home.append(index)
    names = _by_difference([recipes[group[0]] for group in groups])
    if names is None or len(set(names)) < len(groups):
        names = [runs[group[0]][0] for group in groups]
    return dict(zip(names, groups, strict=True))
