"""Write a small package that registers a task of your own."""

import argparse
import importlib.util
import keyword
import re
from pathlib import Path

from shappy_lab.errors import ShappyError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="new or empty; its name becomes the package's")


def run(args: argparse.Namespace) -> None:
    import shlex

    import jinja2

    from shappy_lab.envs import list_tasks
    from shappy_lab.files import write_text

    folder = args.folder.resolve()
    words = re.findall(r"[a-z0-9]+", folder.name.lower())
    package, task = "_".join(words), "-".join([*map(str.capitalize, words), "v0"])
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ShappyError(f"{args.folder} is not empty")
    if not package.isidentifier() or keyword.iskeyword(package):
        raise ShappyError(f"'{folder.name}' cannot name a Python package; start it with a letter from a to z")
    installed = importlib.util.find_spec(package)
    if (installed and installed.origin) or task in (known.id for known in list_tasks()):
        raise ShappyError(f"the module {package} or the task {task} exists already; choose another name")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("shappy_lab.cli", "new_task_files"), keep_trailing_newline=True
    )
    for name in templates.list_templates(["jinja"]):
        text = templates.get_template(name).render(package=package, task=task)
        write_text(folder / name.removesuffix(".jinja").replace("package/", f"{package}/"), text)
    print(f"Wrote {args.folder}. Edit {package}/task.py, then:")
    print(f"  pip install --editable {shlex.quote(str(folder))}\n  shappy train --task {task}")
