"""Run policies on a fixed course, and write the results as JSON and as an HTML report."""

import argparse
from datetime import datetime
from pathlib import Path

from shappy_lab.cli import arguments
from shappy_lab.errors import ShappyError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--checkpoint", nargs="+", action="extend", default=[], metavar="RUN", help=arguments.RUN_HELP)
    add(
        "--policy", nargs="+", action="extend", default=[], type=Path, metavar="PATH", help="an export's file or folder"
    )
    add("--task", metavar="ID", help="with --checkpoint pretrained")
    add("--controller", metavar="NAME", help="whose format --policy is in: pupper or unitree (default: as it looks)")
    arguments.add_course_options(parser)
    add("--seed", nargs="+", type=arguments.seed, default=[0], metavar="N")
    add("--blank_camera", action="store_true", help="show a depth policy nothing, to see whether it uses its camera")
    add("--json", type=Path, metavar="FILE", help="default: in the run's evaluations/, or else in logs/evaluations/")
    add("--html", type=Path, metavar="FILE", help="default: beside the JSON")
    add("overrides", nargs="*", metavar="env.a.b=1", help="such as env.scene.terrain.friction=0.4")


def _output_paths(args: argparse.Namespace, checkpoints: list[Path]) -> tuple[Path, Path]:
    from shappy_lab.runs.folder import is_pretrained

    in_run = len(checkpoints) == 1 and not args.policy and not is_pretrained(args.checkpoint[0])
    folder = checkpoints[0].parent if in_run else Path("logs")
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{args.course}_{args.protocol}.json"
    data = args.json or folder / "evaluations" / name
    page = args.html or data.with_name(data.name.removesuffix(".json") + ".html")
    inputs = {path.resolve() for path in (*args.policy, *checkpoints)}
    for path in (data, page):
        if path.is_dir() or path.resolve() in inputs or data == page:
            raise ShappyError(f"cannot write results to {path}: it is a folder, or a file that this command also uses")
        path.parent.mkdir(parents=True, exist_ok=True)
    return data, page


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate
    from tqdm import tqdm

    from shappy_lab.evaluation import table
    from shappy_lab.evaluation.backend import EvaluationBackend
    from shappy_lab.evaluation.course import Course, get_course
    from shappy_lab.evaluation.evaluate import backend_for_file, backend_for_policy, course_for, evaluate
    from shappy_lab.evaluation.overrides import given_friction, require_taken_up
    from shappy_lab.evaluation.protocol import PROTOCOLS
    from shappy_lab.evaluation.report import write_report
    from shappy_lab.evaluation.verdicts import sentences
    from shappy_lab.files import write_json
    from shappy_lab.runs.folder import is_pretrained
    from shappy_lab.runs.policy import TrainedPolicy

    if not args.checkpoint and not args.policy:
        raise ShappyError("name what to evaluate, with --checkpoint RUN or --policy FILE.json")
    args.course, selection = arguments.course_of(args)
    course_class = get_course(args.course)
    args.protocol = args.protocol or course_class.protocol
    protocol = PROTOCOLS[args.protocol]
    require_taken_up(args.overrides, args.course, args.protocol, of_files=bool(args.policy))
    subjects: dict[str, tuple[EvaluationBackend, Course]] = {}
    checkpoints = []
    for name in args.checkpoint:
        task = args.task if name == "pretrained" or len(args.checkpoint) == 1 else None
        policy = TrainedPolicy.load(name, task, args.overrides)
        assert policy.checkpoint is not None
        print(f"Judging {policy.checkpoint.describe()}")
        checkpoints.append(policy.checkpoint.path)
        label = f"pretrained {policy.setup.task}" if is_pretrained(name) else str(policy.path)
        subjects[label] = backend_for_policy(policy, protocol, args.blank_camera), course_for(policy, args.course)
    for path in args.policy:
        backend = backend_for_file(path, args.controller, protocol, args.overrides)
        subjects[str(path)] = backend, course_class(backend.layout)
    cases = {}
    for label, (_, course) in subjects.items():
        course.friction = given_friction(args.overrides)
        cases[label] = course.cases(selection)
        if description := course.describe():
            print(description, flush=True)
    data, page = _output_paths(args, checkpoints)

    rows = (
        {"policy": label, "overrides": args.overrides} | row
        for label, (backend, course) in subjects.items()
        for seed in args.seed
        for row in evaluate(backend, course, cases[label], args.trials, seed)
    )
    total = len(args.seed) * sum(map(len, cases.values()))
    results = list(tqdm(rows, total=total, unit="row", leave=False, disable=None))
    for label, own in table.series(results).items():
        headings, cells = table.cells(own)
        print(f"{label}\n{args.course} course, {protocol.name} protocol, judged in {own[0]['simulator']}")
        print(tabulate(cells, headings, disable_numparse=True, stralign="right"), end="\n\n")
        print(*sentences(own), sep="\n", end="\n\n")
    write_json(data, {"results": results})
    write_report(page, results)
    print(f"Wrote {data} and {page}")
