"""Choosing how a policy is judged, and running a course's rows."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from shappy_lab.deploy.controllers import ExportRefused, get_controller
from shappy_lab.deploy.export import controller_document
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.backend import EvaluationBackend
from shappy_lab.evaluation.course import Case, Course, get_course
from shappy_lab.evaluation.env_backend import EnvBackend
from shappy_lab.evaluation.plain_backend import PlainBackend
from shappy_lab.evaluation.protocol import Protocol
from shappy_lab.evaluation.trials import run_trials, summarise
from shappy_lab.files import read_json
from shappy_lab.rl.networks.models import image_group
from shappy_lab.runs.policy import TrainedPolicy


def backend_for_file(path: Path, controller_name: str, protocol: Protocol) -> EvaluationBackend:
    controller, document = get_controller(controller_name), read_json(path)
    try:
        return PlainBackend(controller.load(document), controller.robot, protocol)
    except ShappyError as error:
        raise ShappyError(f"{path}: {error}") from None


def backend_for_policy(policy: TrainedPolicy, protocol: Protocol, blank_camera: bool = False) -> EvaluationBackend:
    """The exported file in plain MuJoCo if the robot can run the policy, and else the training simulator."""
    if blank_camera and not image_group(policy.actor):
        raise ShappyError(f"{policy.path} reads no camera, so there is none to blank")
    robot = policy.env.cfg.scene.robot
    try:
        document = controller_document(policy)
    except ExportRefused as reason:
        backend = EnvBackend(policy, protocol, blank_camera)
        backend.simulator = f"{backend.simulator}{' with the camera blanked' * blank_camera}, because {reason}"
        return backend
    return PlainBackend(get_controller(str(robot.controller)).load(document), robot, protocol)


def course_for(policy: TrainedPolicy, name: str) -> Course:
    """The named course, fitted to a policy's robot and field."""
    return get_course(name)(policy.env.scene.robot.layout, policy.env.cfg.scene.terrain)


def evaluate(
    backend: EvaluationBackend, course: Course, cases: Iterable[Case], trials: int, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield one row of results for each case."""
    for case in cases:
        row = summarise(run_trials(backend, course, case, trials, seed), case, backend)
        yield {
            "course": course.name,
            "protocol": backend.protocol.name,
            "seed": seed,
            "simulator": backend.simulator,
        } | row
