"""The `shappy` command. Each subcommand is also a file in `scripts/`."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from shappy_lab.cli.arguments import overrides_first
from shappy_lab.errors import ShappyError
from shappy_lab.process import collect_less_garbage, spin_briefly

# A command's module imports the simulator and the learner only inside `run`, so that `--help` answers at once.
COMMANDS = (
    "list_envs",
    "train",
    "play",
    "evaluate",
    "export",
    "average",
    "compare",
    "benchmark",
    "check",
    "fit_motors",
    "fit_camera",
    "draw_terrain",
    "new_task",
)


def load_tasks(task_files: Sequence[str]) -> None:
    collect_less_garbage()
    spin_briefly()
    from shappy_lab.envs.registry import load_task_file, load_task_packages

    load_task_packages()
    for path in task_files:
        load_task_file(path)


def main(argv: Sequence[str] | None = None) -> int:
    modules = {name: importlib.import_module(f"shappy_lab.cli.{name}") for name in COMMANDS}
    parser = argparse.ArgumentParser(prog="shappy", description="Train quadrupeds on terrain.")
    choices, parsers = parser.add_subparsers(dest="command", required=True), {}
    for name, module in modules.items():
        parsers[name] = choices.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(parsers[name])
        parsers[name].add_argument(
            "--task_file", metavar="FILE.py", action="append", default=[], help="a Python file that registers tasks"
        )
    argv = list(sys.argv[1:] if argv is None else argv)
    if not argv or argv[0] not in parsers:
        parser.parse_args(argv)  # prints the help or the error, and exits
    command, args = argv[0], parsers[argv[0]].parse_intermixed_args(overrides_first(argv[1:]))
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        load_tasks(args.task_file)
        status = modules[command].run(args)
    except (ShappyError, OSError) as error:
        print(f"error: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except RuntimeError as error:
        if not any(words in str(error) for words in ("out of memory", "Failed to allocate", "can't allocate memory")):
            raise
        print(f"error: out of memory, so lower --num_envs. {str(error).splitlines()[0]}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status or 0
