"""Prove on this machine that the compiled, recorded training computes what the plain code does."""

import argparse
import importlib.metadata
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.training.check import Finding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", metavar="ID", help="default: the first that list_envs shows")
    parser.add_argument("--agent", default="ppo", metavar="NAME")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments.add_simulation_options(parser)


def _show(finding: "Finding") -> None:
    print(f"{'ok    ' if finding.passed else 'FAILED'} {finding.name}: {finding.detail}", flush=True)
    if not finding.passed:
        print(f"       What to do: {finding.advice}", flush=True)


def run(args: argparse.Namespace) -> int:
    from shappy_lab.envs import list_tasks
    from shappy_lab.files import write_json
    from shappy_lab.runs import Setup
    from shappy_lab.training.check import check

    if args.json is not None and args.json.is_dir():
        raise ShappyError(f"cannot write results to {args.json}: it is a folder")
    setup = Setup.of_task(args.task or list_tasks()[0].id, args.agent)
    setup.override(arguments.overrides_of(args))
    versions = {name: importlib.metadata.version(name) for name in ("shappy-lab", "torch", "warp-lang", "mujoco")}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    print(f"Checking {setup.task} on {setup.settle()}, with {listed}. Compiling may take a minute.", flush=True)
    result = check(setup, _show)
    if args.json is not None:
        write_json(args.json, result | {"versions": versions})
    print(f"Speed: {result['train_steps_per_s']:,} training steps/s in one process")
    print("Verdict: all holds" if result["passed"] else "Verdict: something has failed; see above")
    return int(not result["passed"])
