"""Average a run's late checkpoints into a new run folder, to evaluate, export or start from."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", required=True, type=Path, metavar="DIR")
    parser.add_argument("--since", required=True, type=int, metavar="ITERATION", help="the first that is included")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new or empty folder")


def run(args: argparse.Namespace) -> None:
    from shappy_lab.runs import Run
    from shappy_lab.runs.average import average_checkpoints

    paths = average_checkpoints(Run(args.run), args.since, args.out)
    print(f"Wrote the mean of {', '.join(path.name for path in paths)} to {args.out}")
