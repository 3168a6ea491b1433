"""Train a policy, and leave a run folder that plays, evaluates and exports."""

import argparse
from pathlib import Path

from shappy_lab.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", metavar="ID", help="see list_envs")
    parser.add_argument("--agent", metavar="NAME", help="default: ppo")
    parser.add_argument("--max_iterations", type=arguments.count, metavar="N", help="with --resume, this many more")
    parser.add_argument("--max_seconds", type=arguments.positive, metavar="S", help="training time after start-up")
    parser.add_argument("--log_dir", type=Path, metavar="DIR", help="the run folder; it must be new or empty")
    parser.add_argument("--run_name", metavar="NAME", help="ends the name of the default run folder")
    parser.add_argument(
        "--logger",
        choices=["tensorboard", "wandb"],
        help="wandb uploads config, curves, tables, videos and checkpoints",
    )
    parser.add_argument("--video", action="store_true", help="film the policy at each checkpoint, into RUN/videos")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--resume", metavar="RUN", help="continue this run in its own folder")
    start.add_argument("--init", metavar="RUN", help="start a new run from this one's weights")
    parser.add_argument(
        "--teacher",
        nargs="+",
        action="extend",
        default=[],
        metavar="RUN",
        help="distil this run; of several, write KIND=RUN for each specialist in a terrain kind",
    )
    parser.add_argument("--config", type=Path, metavar="DIR", help="train from this folder's env.yaml and agent.yaml")
    arguments.add_simulation_options(parser)


def run(args: argparse.Namespace) -> None:
    from shappy_lab.cli.training import train

    train(args)
