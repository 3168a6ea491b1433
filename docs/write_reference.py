"""Write reference.md from the docstrings and signatures of the public terms and config classes."""

import ast
import inspect
import itertools
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shappy_terrains
from shappy_lab import envs, managers, mdp, rl, scene, sensors, sim
from shappy_lab.config.classes import CONFIG_CLASSES
from shappy_lab.scene.articulation import ArticulationData
from shappy_lab.scene.ground import Ground
from shappy_lab.scene.terrain import Terrain
from shappy_lab.sensors.contact import ContactSensorData
from shappy_lab.sensors.ray_caster import RayCasterData

PATH = Path(__file__).with_name("reference.md")
_DATA = {
    'env.scene["robot"].data': ArticulationData,
    "A contact sensor's data": ContactSensorData,
    "A ray caster's data": RayCasterData,
    "env.scene.terrain": Terrain,
    "env.scene.ground": Ground,
}
_INTRODUCTION = """# Reference

`python docs/write_reference.py` writes this page from the source. A term's parameters go into its config's `params`. A
config class also has the fields of its base, and a field without a default must be given.
"""


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def _definition(item: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]


def _term_row(term: Any) -> str | None:
    call = vars(term).get("__call__") if inspect.isclass(term) else term
    if not inspect.isfunction(call) or "env" not in inspect.signature(call).parameters:
        return None
    arguments = _definition(call).args
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    shown = [
        f"`{argument.arg}{'' if default is None else '=' + ast.unparse(default)}`"
        for argument, default in zip(arguments.args, defaults, strict=True)
        if argument.arg not in ("self", "env", "mask")
    ]
    return f"| `{term.__name__}` | {_cell(', '.join(shown))} | {_cell(inspect.getdoc(term) or '')} |"


def _terms() -> Iterator[str]:
    public = sorted((getattr(mdp, name) for name in mdp.__all__), key=lambda item: getattr(item, "__module__", ""))
    for module, items in itertools.groupby(public, lambda item: getattr(item, "__module__", "")):
        if rows := list(filter(None, map(_term_row, items))):
            title = module.rpartition(".")[2].replace("_", " ").capitalize()
            yield f"### {title}\n\n{inspect.getdoc(sys.modules[module])}\n"
            yield "\n".join(["| Term | Parameters | Does |", "|---|---|---|", *rows, ""])


def _config(cls: type) -> Iterator[str]:
    body, rows = _definition(cls).body, []
    for node, after in itertools.zip_longest(body, body[1:]):
        if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
            default = ast.unparse(node.value) if node.value else "MISSING"
            note = _note(after) or ""
            shown = "" if default == "MISSING" else f"`{_cell(default)}`"
            rows.append(f"| `{ast.unparse(node.target)}` | {shown} | {_cell(str(note))} |")
    base = f"Base: `{cls.__base__.__name__}`. " if cls.__base__ in CONFIG_CLASSES else ""
    yield f"### {cls.__qualname__}\n"
    if text := (base + inspect.cleandoc(cls.__doc__ or "")).strip():
        yield f"{text}\n"
    if rows:
        yield "\n".join(["| Field | Default | Meaning |", "|---|---|---|", *rows, ""])


def _note(node: Any) -> str | None:
    return node.value.value if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) else None


def _data(title: str, cls: type) -> Iterator[str]:
    """The attributes that `__init__` sets, and the properties, where they have a docstring."""
    notes = {}
    for method in (node for node in _definition(cls).body if isinstance(node, ast.FunctionDef)):
        if any(ast.unparse(decorator) == "property" for decorator in method.decorator_list):
            notes[method.name] = ast.get_docstring(method)
        for node, after in itertools.pairwise(method.body if method.name == "__init__" else []):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Attribute):
                notes[node.targets[0].attr] = _note(after)
    rows = [f"| `{name}` | {_cell(note)} |" for name, note in notes.items() if note and not name.startswith("_")]
    yield f"### {title}\n\n{inspect.getdoc(cls)}\n"
    yield "\n".join(["| Name | Holds |", "|---|---|", *rows, ""])


def reference() -> str:
    parts, seen = [_INTRODUCTION, "## Data for terms\n"], set()
    for title, cls in _DATA.items():
        parts += _data(title, cls)
    parts += ["## Terms in shappy_lab.mdp\n", *_terms()]
    for module in (envs, sim, scene, sensors, managers, mdp, rl, shappy_terrains):
        parts.append(f"## Configs in {module.__name__}\n")
        public = [item for name in module.__all__ if (item := getattr(module, name)) in CONFIG_CLASSES]
        for cls in public:
            nested = [item for item in vars(cls).values() if inspect.isclass(item)]
            for related in (*reversed(cls.__mro__), *nested):
                if related in CONFIG_CLASSES and related not in seen:
                    seen.add(related)
                    parts += _config(related)
    return "\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
