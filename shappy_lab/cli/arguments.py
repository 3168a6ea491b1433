"""Argument types and options that several commands share."""

import argparse
import math

RUN_HELP = "a run folder, a checkpoint file in one, or 'pretrained' together with --task"


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"must be from 0 to 2**63 - 1, not {text}")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
    return float(text)


def add_simulation_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--num_envs", type=count, metavar="N")
    parser.add_argument("--seed", type=seed, metavar="N")
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    parser.add_argument("--backend", choices=["warp", "mujoco"], help="default: warp on a GPU, mujoco on a CPU")
    parser.add_argument("overrides", nargs="*", metavar="env.a.b=1", help="config overrides, under env. or agent.")
