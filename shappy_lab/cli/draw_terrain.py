"""Draw a task's terrain as a picture."""

import argparse
from pathlib import Path

from shappy_lab.errors import ShappyError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", required=True, metavar="ID")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.png")
    parser.add_argument("overrides", nargs="*", metavar="env.a.b=1", help="config overrides")


def run(args: argparse.Namespace) -> None:
    from shappy_lab.config import apply_override, resolve_for_device, validate
    from shappy_lab.envs import get_task
    from shappy_lab.files import atomic_path
    from shappy_lab.viz.terrain import draw_field

    if args.out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ShappyError(f"--out must end in .png, .svg or .pdf, not '{args.out.name}'")
    cfg = get_task(args.task).env_cfg()
    for override in args.overrides:
        apply_override({"env": cfg}, override)
    resolve_for_device(cfg, "cpu")
    validate(cfg, "env")
    figure = draw_field(cfg.scene.terrain, cfg.seed, args.task)
    with atomic_path(args.out) as scratch:
        figure.savefig(scratch, dpi=110)
    print(f"Wrote {args.out}")
