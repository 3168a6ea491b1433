"""Argument types and options that several commands share."""

import argparse
import json
import math

RUN_HELP = "a run folder, a checkpoint file in one, or 'pretrained' together with --task"
_MOST_TRIALS = 100_000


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


def reclaim_overrides(args: argparse.Namespace) -> None:
    """An option that takes several values has also swallowed the overrides that follow it."""
    for name in ("task", "agent", "teacher", "runs"):
        values = getattr(args, name, None)
        if isinstance(values, list) and hasattr(args, "overrides"):
            stray = [text for text in values if text.startswith(("env.", "agent.")) and "=" in text]
            values[:], args.overrides = [text for text in values if text not in stray], [*stray, *args.overrides]


def add_course_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--course",
        default="stairs",
        metavar="NAME",
        help="stairs (default), operator, house, joystick, mix, legged_gym, parkour, field",
    )
    add("--rise", nargs="+", type=float, default=[], metavar="M", help="in m (default: 0.02 to 0.10)")
    add("--tread", nargs="+", type=positive, default=[], metavar="M", help="in m (default: 0.08)")
    add("--speed", nargs="+", type=positive, default=[], metavar="V", help="in m/s (default: 0.5)")
    add("--level", nargs="+", type=int, default=[], metavar="L", help="on a course of terrain kinds, from 0")
    add("--trials", type=trials, default=300, metavar="N", help="for each row (default: 300)")
    add("--protocol", choices=["standard", "strict", "hardware"], help="default: strict for operator and house")
