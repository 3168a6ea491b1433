"""Fit a motor model to recordings of the real robot, and say how well it fits and what it cannot tell."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.scene import ArticulationCfg

_ASSUMED = (20.0, 0.5)
"""The gains of a robot that comes as a file. The fit's scales are relative to them."""
_UNITS = {"delay": "s", "armature": "kg·m²", "friction": "N·m", "effort_limit": "N·m"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    robot = parser.add_mutually_exclusive_group(required=True)
    robot.add_argument("--task", metavar="ID", help="the task whose robot was recorded")
    robot.add_argument("--robot", type=Path, metavar="FILE", help="or its MJCF file")
    add(
        "--logs",
        nargs="+",
        action="extend",
        type=Path,
        required=True,
        metavar="FILE",
        help=".csv sweeps, or PACE's .pt",
    )
    add("--out", type=Path, required=True, metavar="DIR")
    add("--stiffness", type=arguments.positive, metavar="KP", help="as commanded, for files that do not give it")
    add("--damping", type=arguments.positive, metavar="KD", help="the same (default: the task's, or 20 and 0.5)")


def _robot(args: argparse.Namespace) -> "ArticulationCfg":
    from shappy_lab.envs import get_task
    from shappy_lab.scene import ActuatorCfg, ArticulationCfg

    if args.task:
        robot = get_task(args.task).env_cfg().scene.robot
    else:  # the fitted damping takes the place of the file's passive damping, which often stands in for the motor's
        motor = ActuatorCfg(stiffness=_ASSUMED[0], damping=_ASSUMED[1], passive_damping=0.0)
        robot = ArticulationCfg(mjcf=args.robot, actuators={"legs": motor})
    for motor in filter(None, robot.actuators.values()):
        motor.stiffness = args.stiffness or motor.stiffness
        motor.damping = args.damping or motor.damping
    return robot


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from shappy_lab.identification.fit import TOLERATED_ERROR, fit_motor
    from shappy_lab.identification.recordings import read_recording
    from shappy_lab.identification.replay import MotorStand
    from shappy_lab.identification.report import write_fit

    if len({path.resolve() for path in args.logs}) < len(args.logs):
        raise ShappyError("a recording is named twice, and could then be both fitted and held out")
    stand = MotorStand(_robot(args))
    recordings = [read_recording(path, stand.layout) for path in args.logs]
    args.out.mkdir(parents=True, exist_ok=True)
    without_gains = [item.name for item in recordings if None in (item.stiffness, item.damping)]
    if (args.stiffness or args.damping) and not without_gains:
        raise ShappyError("every recording gives its own gains, so --stiffness and --damping would have no effect")
    if without_gains:
        kp, kd = stand.layout.stiffness.mean(), stand.layout.damping.mean()
        print(f"{without_gains[0]} gives no gains, so the scales below are relative to kp {kp:g} and kd {kd:g}")
    fit = fit_motor(stand, recordings)
    result = write_fit(fit, stand, args.out)

    rows = [
        (name, f"{value:.3g}", "{:.3g} to {:.3g}".format(*fit.ranges[name]), _UNITS.get(name, "× commanded"))
        for name, value in result["motor"].items()
    ]
    print(tabulate(rows, ("", "best fit", f"within {TOLERATED_ERROR - 1:.0%} of its error", ""), disable_numparse=True))
    print(f"The recordings cannot pin down: {', '.join(fit.not_pinned_down) or 'nothing'}")
    print(
        f"Mean RMS error: {result['held_out_error']:.4f} rad on what was not fitted, {result['fitted_error']:.4f} on "
        f"what was, and {result['configured_error']:.4f} with the configured motor and no delay"
    )
    print(f"Wrote motor.json, events.py and fit.png in {args.out}")
