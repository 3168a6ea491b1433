"""Run a policy without exploration noise: in a browser viewer, or for a set time, optionally filming it."""

import argparse
import contextlib
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from shappy_lab.cli import arguments
from shappy_lab.errors import ConfigError, ShappyError

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv
    from shappy_lab.runs import Checkpoint, Setup
    from shappy_lab.scene import Tile
    from shappy_lab.viz.playback import Agent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--checkpoint", metavar="RUN", help=arguments.RUN_HELP)
    add("--task", metavar="ID", help="with --agent, or with --checkpoint pretrained")
    add("--agent", choices=["zero", "random"], help="instead of a checkpoint")
    add("--video", type=Path, metavar="FILE", help="film the first environment, as .mp4")
    add("--seconds", type=arguments.positive, metavar="S", help="default: 10, a route's time, or in the viewer no end")
    add("--rise", type=float, metavar="M", help="hold the terrain at the level nearest to this rise")
    add(
        "--viewer",
        action=argparse.BooleanOptionalAction,
        help="default: in a terminal, unless --video or --seconds is given",
    )
    add("--port", type=arguments.port, default=8080, help="the viewer's, on 127.0.0.1; if taken, the next free one")
    arguments.add_ground_options(parser)
    add("--speed", type=arguments.positive, metavar="V", help="along --route, in m/s (default: the course's)")
    arguments.add_simulation_options(parser)


def _environment(setup: "Setup", checkpoint: "Checkpoint | None", rise: float | None) -> "ManagerBasedRLEnv":
    from shappy_lab.envs import ManagerBasedRLEnv

    env = ManagerBasedRLEnv(setup.env if rise is None else setup.env.replace(curriculum=None))
    if checkpoint and "env" in checkpoint.infos:
        with contextlib.suppress(ConfigError):  # meet the terrain that training had reached, unless it is overridden
            env.load_state_dict(checkpoint.infos["env"])
    if rise is not None:
        terrain = env.scene.terrain
        if not 0 <= rise <= 1.05 * float(terrain.level_rises.max()):
            raise ShappyError(f"--rise is {rise:g}, but this terrain reaches {terrain.level_rises.max():g} m")
        terrain.terrain_levels.copy_((terrain.level_rises - rise).abs().argmin(dim=1)[terrain.terrain_types])
        env.reset()
    return env


def _own_ground(args: argparse.Namespace, setup: "Setup") -> "tuple[Tile, float, float] | None":
    """The tile along `--route`, the speed, and the seconds that an attempt may take."""
    from shappy_lab.evaluation.course import Selection, get_course
    from shappy_lab.scene.layout import RobotLayout

    if (ground := arguments.ground_of(args)) is None:
        if args.speed:
            raise ShappyError("--speed is for --ground and --route")
        return None
    course = get_course("route")(RobotLayout.of(setup.env.scene.robot))
    rises = [] if args.rise is None else [args.rise]
    [case] = course.cases(Selection(rises, speeds=[args.speed] if args.speed else [], ground=ground))
    print(course.describe())
    tile = course.tile(case, 0)
    return tile, case.speed, course.time_limit(case, tile)


def _view(args: argparse.Namespace, setup: "Setup", agent: "Agent") -> None:
    from shappy_lab.evaluation.course import Case, Selection, get_course
    from shappy_lab.scene.layout import RobotLayout
    from shappy_lab.viz.viewer import Stairs, Viewer

    course = get_course("stairs")(RobotLayout.of(setup.env.scene.robot))
    cases = course.cases(Selection(rises=[] if args.rise is None else [args.rise]))
    first = cases[min(1, len(cases) - 1)]
    stairs = Stairs(lambda rise, tread: course.tile(Case(rise, tread), 0), first.rise, first.tread)
    own = _own_ground(args, setup)
    viewer = Viewer(setup.env, agent, stairs, args.port, own[0] if own else None)
    if own:
        viewer.controls.forward.value = own[1]
    print(f"The viewer is at {viewer.url}. Ctrl-C ends it.", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        viewer.run(args.seconds or math.inf)


def run(args: argparse.Namespace) -> None:
    from shappy_lab.envs import ManagerBasedRLEnv
    from shappy_lab.envs.side import side_cfg
    from shappy_lab.runs import Setup
    from shappy_lab.runs.policy import TrainedPolicy
    from shappy_lab.viz.playback import play
    from shappy_lab.viz.referee import for_driving

    if args.video is not None and args.video.suffix.lower() != ".mp4":
        raise ShappyError(f"--video writes MP4, so its name must end in .mp4, not '{args.video.name}'")
    if args.video is not None and args.viewer:
        raise ShappyError("--video films without the viewer; give one of the two")
    if bool(args.checkpoint) == bool(args.agent) or not (args.checkpoint or args.task):
        raise ShappyError("give either --checkpoint RUN, or --task ID with --agent zero or random")
    viewing = sys.stdout.isatty() and not (args.video or args.seconds) if args.viewer is None else args.viewer
    trained = TrainedPolicy.load(args.checkpoint, args.task, args.overrides) if args.checkpoint else None
    setup = trained.setup if trained else Setup.of_task(args.task)
    if trained is not None and trained.checkpoint is not None:
        print(f"Playing {trained.checkpoint.describe()}")
    setup.env = side_cfg(setup.env, 16, "cpu" if viewing else "auto")  # a single robot is faster on a CPU
    for note in setup.override(arguments.overrides_of(args)):
        print(note)
    device = setup.settle()
    agent = trained.as_function(device) if trained else float(args.agent == "random")
    if viewing:
        return _view(args, setup, agent)
    if own := _own_ground(args, setup):
        tile, speed, seconds = own
        env = ManagerBasedRLEnv(for_driving(setup.env, tile))
    else:
        speed, seconds = None, 10.0
        env = _environment(setup, trained.checkpoint if trained else None, args.rise)
    seconds = args.seconds or round(seconds)
    endings = play(env, agent, seconds, args.video, speed)
    summary = ", ".join(f"{name} {count}" for name, count in endings.most_common() if count) or "none ended"
    print(f"{env.num_envs} environments for {seconds:g} s. Episodes: {summary}")
    if args.video is not None:
        print(f"Wrote {args.video}")
