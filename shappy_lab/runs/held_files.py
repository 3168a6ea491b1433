"""A run's own copies of the robot and terrain files that its config names.

A config class that names files has a method `files()`, which gives for each such field the file and then all that it
includes. Each set is copied to `files/<digest>/`, and the saved config names it as `run:files/<digest>/<name>`.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from shappy_lab.config import is_config
from shappy_lab.config.classes import walk
from shappy_lab.envs import ManagerBasedRLEnvCfg
from shappy_lab.files import write_bytes

_PREFIX = "run:"
_PATH_ATTRIBUTES = ("file", "meshdir", "texturedir", "assetdir")


def _path_fields(env: ManagerBasedRLEnvCfg) -> Iterator[tuple[Any, str, str]]:
    for _, node in walk(env, "env"):
        if is_config(node) and hasattr(type(node), "files"):
            for name, value in vars(node).items():
                if isinstance(value, str | Path):
                    yield node, name, str(value)


def _relative_mjcf(contents: bytes, model_folder: Path) -> bytes:
    """An MJCF file with its absolute paths made relative, so that its copy reads the copies."""
    root = ElementTree.fromstring(contents)
    paths = [(item, key) for item in root.iter() for key in _PATH_ATTRIBUTES if Path(item.get(key, "")).is_absolute()]
    compiler = next(root.iter("compiler"), ElementTree.Element("compiler")).attrib.copy()
    for item, key in paths:
        is_asset = key == "file" and item.tag != "include"
        own_folder = "texturedir" if item.tag == "texture" else "meshdir"
        base = model_folder / (compiler.get(own_folder, compiler.get("assetdir", "")) if is_asset else "")
        item.set(key, os.path.relpath(item.attrib[key], base))
    return ElementTree.tostring(root) if paths else contents


def _contents(files: list[Path]) -> dict[Path, bytes]:
    """Of a file and all that it includes, by their places relative to each other."""
    files = [Path(os.path.normpath(path.absolute())) for path in files]
    root = Path(os.path.commonpath([path.parent for path in files]))
    return {
        path.relative_to(root): _relative_mjcf(path.read_bytes(), files[0].parent)
        if path.suffix == ".xml"
        else path.read_bytes()
        for path in files
    }


def copy_with_includes(files: list[Path], home: Path) -> Path:
    """Copy a file and all that it includes into a folder, unless that exists. Returns the first's copy."""
    contents = _contents(files)
    if not home.is_dir():
        scratch = home.with_name(f".{home.name}.partial")
        shutil.rmtree(scratch, ignore_errors=True)
        for name, data in contents.items():
            write_bytes(scratch / name, data)
        scratch.rename(home)
    return home / next(iter(contents))


def _hold(files: list[Path], folder: Path) -> Path:
    digest = hashlib.sha256()
    for name, data in sorted(_contents(files).items()):
        digest.update(name.as_posix().encode() + hashlib.sha256(data).digest())
    return copy_with_includes(files, folder / "files" / digest.hexdigest()[:12])


def hold_files(env: ManagerBasedRLEnvCfg, folder: Path) -> None:
    """Copy the files that `env` names into the run in `folder`, and make it name the copies."""
    folder = folder.resolve()
    for _, node in walk(env, "env"):
        if is_config(node) and hasattr(type(node), "files"):
            for name, files in node.files().items():
                if not files[0].resolve().is_relative_to(folder / "files"):
                    setattr(node, name, str(_hold(files, folder)))


def to_saved_paths(env: ManagerBasedRLEnvCfg, folder: Path) -> ManagerBasedRLEnvCfg:
    """A copy of `env` that names the run's files in a way that survives moving the folder."""
    env = env.copy()
    folder = folder.resolve()
    for node, name, value in _path_fields(env):
        if Path(value).is_relative_to(folder / "files"):
            setattr(node, name, _PREFIX + Path(value).relative_to(folder).as_posix())
    return env


def from_saved_paths(env: ManagerBasedRLEnvCfg, folder: Path) -> None:
    for node, name, value in _path_fields(env):
        if value.startswith(_PREFIX):
            setattr(node, name, str(folder.resolve() / value.removeprefix(_PREFIX)))
