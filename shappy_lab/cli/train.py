"""Train a policy, and leave a run folder that plays, evaluates and exports."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError

if TYPE_CHECKING:
    from shappy_lab.runs import Setup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--task", metavar="ID", help="see list_envs")
    subject.add_argument("--robot", type=Path, metavar="FILE", help=arguments.ROBOT_HELP)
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
    parser.add_argument("--runner", choices=["shappy", "rsl_rl"], help="rsl_rl is its stock runner and PPO")
    parser.add_argument("--workers", type=arguments.count, metavar="N", help="processes on a CPU (default: one a core)")
    arguments.add_simulation_options(parser)


def _require_same(args: argparse.Namespace, task: str, agent: str) -> None:
    for option, given, saved in (("--task", args.task, task), ("--agent", args.agent, agent)):
        if given not in (None, saved):
            raise ShappyError(f"{option} is {given}, but the run was trained with {saved}")


def _setup(args: argparse.Namespace) -> "Setup | None":
    """`None` if the run that is named brings its own."""
    from shappy_lab.envs import get_task
    from shappy_lab.envs.registry import DEFAULT_AGENT
    from shappy_lab.rl.agents import agent_names
    from shappy_lab.runs import Setup, find_checkpoint
    from shappy_lab.runs.folder import locate, setup_from_folder
    from shappy_lab.training.plan import for_here_and_now, refuse_shipped

    if args.robot is not None:
        if args.resume or args.config:
            raise ShappyError("--resume and --config bring their own robot, so they take no --robot")
        return arguments.setup_of_robot(args.robot, args.agent or DEFAULT_AGENT)
    if args.config is not None:
        if args.resume:
            raise ShappyError("--resume takes the config in the run's own params/; edit that, and leave out --config")
        return for_here_and_now(setup_from_folder(args.config, args.task, args.agent))
    pretrained = args.init == "pretrained"
    source = locate(args.resume or args.init, args.task)[0] if args.resume or args.init else None
    if source is not None and (args.resume or args.task is None or pretrained):
        _require_same(args, source.task, source.agent_name)
        if args.resume:
            refuse_shipped(source)
        return for_here_and_now(find_checkpoint(args.init, args.task).setup()) if pretrained else None
    if args.task is None:
        return None
    inherited = source and source.agent_name in agent_names(get_task(args.task)) and source.agent_name
    return Setup.of_task(args.task, args.agent or inherited or DEFAULT_AGENT)


def run(args: argparse.Namespace) -> None:
    from shappy_lab.training import TrainOptions, train

    options = TrainOptions(
        log_dir=args.log_dir,
        resume=args.resume,
        init=args.init,
        teachers=args.teacher,
        max_iterations=args.max_iterations,
        max_seconds=args.max_seconds,
        overrides=arguments.overrides_of(args),
        video=args.video,
        runner=args.runner,
        workers=args.workers,
    )
    if (result := train(_setup(args), options)) is not None:
        print(f"{'Interrupted. ' * result.interrupted}Saved {result.checkpoint}")
