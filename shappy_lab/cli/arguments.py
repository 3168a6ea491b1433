"""Argument types and options that several commands share."""

import argparse
import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.evaluation.course import GroundFile, Selection
    from shappy_lab.runs import Setup

RUN_HELP = "a run folder, a checkpoint file in one, pretrained:TASK, or 'pretrained' together with --task"
ROBOT_HELP = "a quadruped's MJCF or URDF file; what it leaves out is inferred"
_MOST_TRIALS = 100_000
_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def trials(text: str) -> int:
    if count(text) > _MOST_TRIALS:
        raise argparse.ArgumentTypeError(f"must be at most {_MOST_TRIALS:,}, not {text}")
    return int(text)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"must be from 0 to 2**63 - 1, not {text}")
    return int(text)


def port(text: str) -> int:
    if not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"must be from 1 to 65535, not {text}")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
    return float(text)


def unit(text: str) -> float:
    return _UNITS.get(text) or positive(text)


def add_simulation_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--num_envs", type=count, metavar="N")
    parser.add_argument("--seed", type=seed, metavar="N")
    add_device_options(parser)


def add_device_options(parser: argparse.ArgumentParser) -> None:
    """And the overrides."""
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    parser.add_argument("--backend", choices=["warp", "mujoco"], help="default: warp on a GPU, mujoco on a CPU")
    parser.add_argument("overrides", nargs="*", metavar="env.a.b=1", help="config overrides, under env. or agent.")


def overrides_of(args: argparse.Namespace) -> list[str]:
    """The command's overrides, followed by its options that stand for overrides."""
    places = {
        "num_envs": "env.scene.num_envs",
        "seed": "env.seed",
        "device": "env.sim.device",
        "backend": "env.sim.backend",
        "run_name": "agent.run_name",
        "logger": "agent.logger",
    }
    given = {place: getattr(args, name, None) for name, place in places.items()}
    return [*args.overrides, *(f"{place}={json.dumps(value)}" for place, value in given.items() if value is not None)]


def setup_of_robot(path: Path, agent: str) -> "Setup":
    """It prints what was inferred."""
    from shappy_lab.inspection.description import describe_robot
    from shappy_lab.inspection.inference import infer_robot
    from shappy_lab.runs import Setup

    inferred = infer_robot(path)
    print(*describe_robot(inferred.robot, inferred.sim, inferred.sources), sep="\n", flush=True)
    return Setup.of_robot(inferred.robot, inferred.sim, agent)


def overrides_first(argv: list[str]) -> list[str]:
    """The arguments, with the overrides before all options. An option that takes several values would swallow them."""
    swept = {index + 1 for index, text in enumerate(argv) if text == "--sweep"}
    found = {index for index, text in enumerate(argv) if re.match(r"(env|agent)\.[^=/]*=", text)} - swept
    others = [text for index, text in enumerate(argv) if index not in found]
    return [*(argv[index] for index in sorted(found)), *others]


def add_ground_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--ground", type=Path, metavar="FILE", help="a mesh, or a height map as .npy, CSV or PNG")
    add("--route", nargs="+", type=float, metavar="X Y", help="from start to finish, in m from the file's origin")
    add("--unit", type=unit, metavar="U", help="of the ground's file: m (default), cm, mm, in, or the metres in one")
    add("--up_axis", choices=["y", "z"], help="of a mesh (default: y for glTF, else z)")
    add("--cell_size", type=positive, metavar="M", help="a height map's spacing (default: 0.1), or a mesh's sampling")


def ground_of(args: argparse.Namespace) -> "GroundFile | None":
    from shappy_lab.evaluation.course import GroundFile

    if not any(getattr(args, name) for name in ("ground", "route", "unit", "up_axis", "cell_size")):
        return None
    if not (args.ground and args.route):
        raise ShappyError("ground of your own needs both --ground FILE and --route X Y X Y")
    return GroundFile(args.ground, args.route, args.unit, args.up_axis, args.cell_size)


def course_of(args: argparse.Namespace) -> tuple[str, "Selection"]:
    from shappy_lab.evaluation.course import Selection

    ground = ground_of(args)
    name = args.course or ("route" if ground else "stairs")
    return name, Selection(args.rise, args.tread, args.speed, args.level, ground)


def add_course_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--course",
        metavar="NAME",
        help="stairs (default), open_risers, operator, house, joystick, mix, legged_gym, parkour, field",
    )
    add("--rise", nargs="+", type=float, default=[], metavar="M", help="in m (default: 0.02 to 0.10)")
    add("--tread", nargs="+", type=positive, default=[], metavar="M", help="in m (default: 0.08)")
    add("--speed", nargs="+", type=positive, default=[], metavar="V", help="in m/s (default: 0.5)")
    add("--level", nargs="+", type=int, default=[], metavar="L", help="on a course of terrain kinds, from 0")
    add("--trials", type=trials, default=300, metavar="N", help="for each row (default: 300)")
    add("--protocol", choices=["standard", "strict", "hardware"], help="default: strict for operator and house")
    add_ground_options(parser)
