"""Export a trained policy as ONNX, a torch.export program and the robot controller's files."""

import argparse
from pathlib import Path

from shappy_lab.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoint", required=True, metavar="RUN", help=arguments.RUN_HELP)
    parser.add_argument("--task", metavar="ID", help="with --checkpoint pretrained")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--format", nargs="+", metavar="F", help="onnx, pt2, pupper, unitree (default: all that fit)")


def run(args: argparse.Namespace) -> None:
    from shappy_lab.deploy.export import export_policy
    from shappy_lab.evaluation.heat import motor_load
    from shappy_lab.runs.policy import TrainedPolicy

    policy = TrainedPolicy.load(args.checkpoint, args.task)
    assert policy.checkpoint is not None
    print(f"Exporting {policy.checkpoint.describe()}")
    print("\n".join(export_policy(policy, args.out, args.format)))
    if (load := motor_load(policy)) is not None:
        print(load)
