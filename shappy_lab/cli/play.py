"""Run a policy in its task without exploration noise, say how its episodes end, and optionally film it."""

import argparse
import contextlib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shappy_lab.cli import arguments
from shappy_lab.errors import ConfigError, ShappyError

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

_STEPS_PER_FRAME = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoint", metavar="RUN", help=arguments.RUN_HELP)
    parser.add_argument("--task", metavar="ID", help="with --agent, or with --checkpoint pretrained")
    parser.add_argument("--agent", choices=["zero", "random"], help="instead of a checkpoint")
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first environment, as .mp4")
    parser.add_argument("--seconds", type=arguments.positive, default=10.0, metavar="S", help="simulated (default: 10)")
    parser.add_argument("--rise", type=float, metavar="M", help="hold the terrain at the level nearest to this rise")
    arguments.add_simulation_options(parser)


def _prepare(args: argparse.Namespace) -> tuple["ManagerBasedRLEnv", Any]:
    import torch

    from shappy_lab.cli.training import configure
    from shappy_lab.envs import ManagerBasedRLEnv
    from shappy_lab.rl.models import Policy
    from shappy_lab.rl.runs import Setup, read_checkpoint
    from shappy_lab.rl.trained import TrainedPolicy

    if bool(args.checkpoint) == bool(args.agent) or not (args.checkpoint or args.task):
        raise ShappyError("give either --checkpoint RUN, or --task ID with --agent zero or random")
    trained = TrainedPolicy.load(args.checkpoint, args.task, args.overrides) if args.checkpoint else None
    setup = trained.setup if trained else Setup.of_task(args.task)
    setup.env.scene.num_envs, setup.env.sim.compile = 16, False
    setup.env.sim.device, setup.env.sim.backend = "auto", "auto"
    configure(setup, args)
    if args.rise is not None:
        setup.env.curriculum = None
    env = ManagerBasedRLEnv(setup.env)
    if trained and trained.checkpoint:
        with contextlib.suppress(ConfigError):  # meet the terrain that training had reached, unless it is overridden
            env.load_state_dict(read_checkpoint(trained.checkpoint)["infos"]["env"])
    if args.rise is not None:
        terrain = env.scene.terrain
        if not 0 <= args.rise <= 1.05 * float(terrain.level_rises.max()):
            raise ShappyError(f"--rise is {args.rise:g}, but this terrain reaches {terrain.level_rises.max():g} m")
        terrain.terrain_levels.copy_((terrain.level_rises - args.rise).abs().argmin(dim=1)[terrain.terrain_types])
        env.reset()
    if trained:
        return env, Policy(trained.actor.to(env.device))
    size = 1.0 if args.agent == "random" else 0.0
    return env, lambda _: size * (2 * torch.rand(env.num_envs, env.num_actions, device=env.device) - 1)


def run(args: argparse.Namespace) -> None:
    from tqdm import trange

    from shappy_lab.files import atomic_path

    if args.video is not None and args.video.suffix.lower() != ".mp4":
        raise ShappyError(f"--video writes MP4, so its name must end in .mp4, not '{args.video.name}'")
    env, policy = _prepare(args)
    endings: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        if args.video is not None:
            import imageio.v2 as imageio

            from shappy_lab.viz.renderer import Renderer

            renderer, scratch = Renderer(env), stack.enter_context(atomic_path(args.video)).resolve()
            video: Any = stack.enter_context(imageio.get_writer(scratch, fps=1 / (_STEPS_PER_FRAME * env.step_dt)))
        observations = env.get_observations()
        for step in trange(max(1, round(args.seconds / env.step_dt)), unit="step", leave=False, disable=None):
            if args.video is not None and step % _STEPS_PER_FRAME == 0:
                video.append_data(renderer.render())
            observations, _, terminated, time_outs, _ = env.step(policy(observations))
            if hasattr(policy, "reset"):
                policy.reset(terminated | time_outs)
            endings.update(
                {name: int(env.termination_manager.get_term(name).sum()) for name in env.termination_manager.terms}
            )
    env.pop_log()
    summary = ", ".join(f"{name} {count}" for name, count in endings.most_common() if count) or "none ended"
    print(f"{env.num_envs} environments for {args.seconds:g} s. Episodes: {summary}")
    if args.video is not None:
        print(f"Wrote {args.video}")
