"""Write a small package that registers a task of your own."""

import argparse
import importlib.util
import json
import keyword
import re
from pathlib import Path
from typing import Any

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError

_MOTOR_FIELDS = ("joint_names_expr", "stiffness", "damping", "effort_limit", "passive_damping", "armature")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="new or empty; its name becomes the package's")
    parser.add_argument("--robot", type=Path, metavar="FILE", help=arguments.ROBOT_HELP)


def _robot_values(path: Path, package: Path) -> dict[str, Any]:
    """What the template needs. The robot's files are copied into the package."""
    from shappy_lab.inspection.inference import infer_robot
    from shappy_lab.runs.held_files import copy_with_includes
    from shappy_lab.scene.layout import RobotLayout

    inferred = infer_robot(path)
    robot = inferred.robot
    copy = copy_with_includes(robot.files()["mjcf"], package / "robot")
    return {
        "file": copy.relative_to(package).as_posix(),
        "robot": robot,
        "motor": {name: value for name, value in vars(robot.actuators["legs"]).items() if name in _MOTOR_FIELDS},
        "sim": inferred.sim,
        "sources": inferred.sources,
        "is_symmetric": RobotLayout.of(robot).is_symmetric,
    }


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
    templates.filters["literal"] = lambda value: json.dumps(value, ensure_ascii=False) if value is not None else "None"
    values = _robot_values(args.robot, folder / package) if args.robot else {}
    files = {name: name for name in ("README.md", "pyproject.toml", "package/__init__.py")}
    files["package/task.py"] = "package/robot_task.py" if args.robot else "package/task.py"
    for name, template in files.items():
        text = templates.get_template(f"{template}.jinja").render(package=package, task=task, **values)
        write_text(folder / name.replace("package/", f"{package}/"), text)
    print(f"Wrote {args.folder}. Edit {package}/task.py, then:")
    print(f"  pip install --editable {shlex.quote(str(folder))}\n  shappy train --task {task}")
