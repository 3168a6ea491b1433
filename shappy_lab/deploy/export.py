"""Writing a policy as ONNX, a torch.export program or a controller's files, each checked against the live policy."""

import contextlib
import io
import json
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from shappy_lab.deploy.contract import describe
from shappy_lab.deploy.controllers import CONTROLLERS, ExportRefused, Files, get_controller
from shappy_lab.deploy.standalone import Outputs, Stateless
from shappy_lab.errors import ShappyError, unknown_name
from shappy_lab.files import atomic_path
from shappy_lab.rl.networks.models import LatentModel, Policy, SteppedModel, image_group, model_input
from shappy_lab.runs.policy import TrainedPolicy

METADATA_KEY = "shappy_lab"
_TOLERANCE = 1e-4
_CHECKED_STEPS = 40

Runner = Callable[..., Tensor]
"""An exported file, loaded again: it maps one robot's observations, and any image, to actions, and keeps its state."""
Episode = list[tuple[list[Tensor], Tensor]]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Torch's exporters warn of their own deprecations and of packages that are not used here."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _module(policy: TrainedPolicy) -> Any:
    return (
        Stateless(policy) if isinstance(policy.actor, LatentModel | SteppedModel) else policy.actor.as_onnx()
    ).eval()


def onnx_file(policy: TrainedPolicy) -> bytes:
    module = _module(policy)
    names, examples = module.input_names, module.get_dummy_inputs()
    with _quietly():
        program = torch.onnx.export(
            module, examples, input_names=names, output_names=module.output_names, opset_version=18, verbose=False
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    program.model.metadata_props[METADATA_KEY] = json.dumps(describe(policy))
    return program.model_proto.SerializeToString()


def _runner(policy: TrainedPolicy, step: Callable[..., Sequence[Tensor]]) -> Runner:
    """`step` takes the recurrent state last, and returns the actions and then the next state."""
    state = list(_module(policy).get_dummy_inputs()[1 + bool(image_group(policy.actor)) :])

    def run(*seen: Tensor) -> Tensor:
        actions, *state[:] = step(*seen, *state)
        return actions

    return run


def _onnx(policy: TrainedPolicy) -> tuple[Files, Runner]:
    import onnxruntime

    contents = onnx_file(policy)
    session = onnxruntime.InferenceSession(contents)

    def step(*inputs: Tensor) -> list[Tensor]:
        named = {item.name: tensor.numpy() for item, tensor in zip(session.get_inputs(), inputs, strict=True)}
        return [torch.from_numpy(output) for output in session.run(None, named)]

    return {"policy.onnx": contents}, _runner(policy, step)


def _program(policy: TrainedPolicy) -> tuple[Files, Runner]:
    module, file = _module(policy), io.BytesIO()
    with _quietly():
        program = torch.export.export(Outputs(module), module.get_dummy_inputs())
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)  # it has the paths of this computer
        torch.export.save(program, file, extra_files={f"{METADATA_KEY}.json": json.dumps(describe(policy))})
        loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    return {"policy.pt2": file.getvalue()}, _runner(policy, loaded)


_GENERAL_FORMATS = {"onnx": _onnx, "pt2": _program}


def _for_controller(policy: TrainedPolicy, name: str) -> tuple[Files, Runner]:
    controller = get_controller(name)
    files = controller.export(policy)
    replica = controller.load(files)
    replica.start(1)
    return files, replica.infer


@torch.no_grad()
def _live_episode(policy: TrainedPolicy) -> Episode:
    """One robot's raw observations from start-up on, each with the live policy's answer."""
    actor, pairs = Policy(policy.actor), []
    observations, _ = policy.env.reset(seed=0)
    for _ in range(_CHECKED_STEPS):
        actions = actor(observations)
        images = [observations[group][:1] for group in filter(None, [image_group(policy.actor)])]
        pairs.append(([model_input(policy.actor, observations)[:1], *images], actions[:1]))
        observations = policy.env.step(actions)[0]
    return pairs


def controller_files(policy: TrainedPolicy) -> Files:
    """The checked files for the robot's own controller. Raises `ExportRefused` if it cannot run it."""
    name = policy.setup.env.scene.robot.controller
    if name is None:
        raise ExportRefused("the robot has no registered controller")
    return _build(policy, name, _live_episode(policy))[0]


def _build(policy: TrainedPolicy, kind: str, episode: Episode) -> tuple[Files, float]:
    if not all(tensor.isfinite().all() for tensor in policy.actor.state_dict().values()):
        raise ShappyError("the policy's weights are not finite")
    if kind in CONTROLLERS:
        files, run = _for_controller(policy, kind)
    elif kind in _GENERAL_FORMATS:
        files, run = _GENERAL_FORMATS[kind](policy)
    else:
        raise ShappyError(unknown_name("format", kind, [*_GENERAL_FORMATS, *CONTROLLERS]))
    with torch.no_grad():
        error = float(
            torch.stack([(run(*seen) - wanted).abs() / wanted.abs().clamp(min=1) for seen, wanted in episode]).max()
        )
    if not error <= _TOLERANCE:
        raise ShappyError(f"the {kind} export differs from the live policy by {error:.1e}, so nothing was written")
    return files, error


def _other_exports(out: Path, fingerprint: str) -> list[Path]:
    """The files in `out` that an export of another policy has left."""
    names = ["policy.onnx", "policy.pt2", "policy.pt"]  # the last is TorchScript, from an earlier release
    names += [name for item in CONTROLLERS.values() for name in item.filenames]
    found = {path: path.read_bytes() for name in names if (path := out / name).is_file()}
    return [path for path, data in found.items() if METADATA_KEY.encode() in data and fingerprint.encode() not in data]


def export_policy(policy: TrainedPolicy, out: Path, formats: Sequence[str] | None = None) -> list[str]:
    """Write `formats` into `out`, all or none, and return a line of report for each.

    By default these are ONNX, pt2 and, if it can run the policy, the file of the robot's controller.
    """
    episode, controller, built, report = _live_episode(policy), policy.setup.env.scene.robot.controller, [], []
    for kind in formats or [*filter(None, [controller]), *_GENERAL_FORMATS]:
        try:
            built.append(_build(policy, kind, episode))
        except ExportRefused as reason:
            if formats:
                raise ExportRefused(f"no {kind} export: {reason}") from None
            report.append(f"No {kind} export: {reason}.")
    with contextlib.ExitStack() as stack:  # the files get their names only once all are whole and the old ones are gone
        written = {out / name: (contents, error) for files, error in built for name, contents in files.items()}
        for path, (contents, error) in written.items():
            stack.enter_context(atomic_path(path)).write_bytes(contents)
            report.append(f"Wrote {path} (within {error:.0e} of the live policy)")
        for path in _other_exports(out, policy.fingerprint()):
            path.unlink()
            if path not in written:
                report.append(f"Removed {path}, which was another policy's")
    return report
