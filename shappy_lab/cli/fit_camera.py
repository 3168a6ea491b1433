"""Teach a fisheye policy's look-ahead network from recordings of walks, and write it as a new run folder."""

import argparse
from pathlib import Path

from shappy_lab.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoint", required=True, metavar="RUN", help="a run folder, or a checkpoint in one")
    parser.add_argument("--recordings", required=True, nargs="+", type=Path, metavar="FILE.npz")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--steps", type=arguments.count, default=2000, help="gradient steps (default: 2000)")


def run(args: argparse.Namespace) -> None:
    from shappy_lab.runs import TrainedPolicy
    from shappy_lab.training.recordings import fit_camera

    fit = fit_camera(TrainedPolicy.load(args.checkpoint), args.recordings, args.out, args.steps)
    print(
        f"Learnt from {fit.images} images. On the last fifth of each recording, which was held out, the error was "
        f"{1000 * fit.error_before:.1f} mm and is now {1000 * fit.error_after:.1f} mm; taking the ground to be flat "
        f"gives {1000 * fit.error_if_flat:.1f} mm.\nWrote {args.out}"
    )
