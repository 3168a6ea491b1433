"""Show and test a robot, and prove that compiled, recorded training on this machine computes what plain code does."""

import argparse
import importlib.metadata
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.inspection.checks import Finding
    from shappy_lab.runs import Setup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--task", metavar="ID", help="default: the first that list_envs shows")
    subject.add_argument("--robot", type=Path, metavar="FILE", help=arguments.ROBOT_HELP)
    parser.add_argument("--robot_only", action="store_true", help="stop after the robot's tests, which take seconds")
    parser.add_argument("--picture", type=Path, metavar="FILE.png", help="of the robot (default: in logs/checks/)")
    parser.add_argument("--agent", default="ppo", metavar="NAME")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments.add_simulation_options(parser)


def _show(finding: "Finding") -> None:
    print(f"{'ok    ' if finding.passed else 'FAILED'} {finding.name}: {finding.detail}", flush=True)
    if not finding.passed:
        print(f"       What to do: {finding.advice}", flush=True)


def _check_robot(args: argparse.Namespace, setup: "Setup") -> list["Finding"]:
    from shappy_lab.files import atomic_path
    from shappy_lab.inspection.checks import check_robot, damping_note
    from shappy_lab.inspection.description import describe_robot, draw_robot

    robot, sim = setup.env.scene.robot, setup.env.sim
    if args.robot is None:
        print(*describe_robot(robot, sim, {}), sep="\n")
    picture = args.picture or Path("logs", "checks", f"{setup.agent.run_name or setup.task}.png")
    with atomic_path(picture) as scratch:
        draw_robot(robot, sim).savefig(scratch)
    print(*damping_note(robot), f"Drew its feet and colliders in {picture}", sep="\n")
    findings = check_robot(robot, sim)
    for finding in findings:
        _show(finding)
    return findings


def run(args: argparse.Namespace) -> int:
    from shappy_lab.envs import list_tasks
    from shappy_lab.files import write_json
    from shappy_lab.runs import Setup

    if args.json is not None and args.json.is_dir():
        raise ShappyError(f"cannot write results to {args.json}: it is a folder")
    if args.picture is not None and args.picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ShappyError(f"--picture must end in .png, .svg or .pdf, not '{args.picture.name}'")
    if args.robot is None:
        setup = Setup.of_task(args.task or list_tasks()[0].id, args.agent)
    else:
        setup = arguments.setup_of_robot(args.robot, args.agent)
    setup.override(arguments.overrides_of(args))
    device = setup.settle()
    findings = _check_robot(args, setup)
    versions = {name: importlib.metadata.version(name) for name in ("shappy-lab", "torch", "warp-lang", "mujoco")}
    result: dict[str, object] = {"task": setup.task, "device": device, "versions": versions}
    if all(finding.passed for finding in findings) and not args.robot_only:
        from shappy_lab.training.check import check

        listed = ", ".join(f"{name} {version}" for name, version in versions.items())
        print(f"Checking {setup.task} on {device}, with {listed}. Compiling may take a minute.", flush=True)
        training, speed = check(setup, _show)
        findings += training
        result["train_steps_per_s"] = speed
        print(f"Speed: {speed:,} training steps/s in one process")
    passed = all(finding.passed for finding in findings)
    if args.json is not None:
        write_json(args.json, result | {"passed": passed, "findings": list(map(vars, findings))})
    print("Verdict: all holds" if passed else "Verdict: something has failed; see above")
    return int(not passed)
