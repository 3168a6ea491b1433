"""Choosing how a policy is judged, and running a course's rows."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from shappy_lab.deploy.controllers import ExportRefused, get_controller
from shappy_lab.deploy.export import controller_document
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Case, Course, Protocol
from shappy_lab.evaluation.env_rig import EnvRig
from shappy_lab.evaluation.plain_rig import PlainRig
from shappy_lab.evaluation.rig import Rig
from shappy_lab.evaluation.trials import run_trials, summarise
from shappy_lab.files import read_json
from shappy_lab.rl.models import image_group
from shappy_lab.rl.trained import TrainedPolicy


def rig_for_file(path: Path, controller_name: str, protocol: Protocol) -> Rig:
    controller, document = get_controller(controller_name), read_json(path)
    try:
        return PlainRig(controller.load(document), controller.robot, protocol)
    except ShappyError as error:
        raise ShappyError(f"{path}: {error}") from None


def rig_for_policy(policy: TrainedPolicy, protocol: Protocol, blank_camera: bool = False) -> Rig:
    """The exported file in plain MuJoCo if the robot can run the policy, and else the training simulator."""
    if blank_camera and not image_group(policy.actor):
        raise ShappyError(f"{policy.checkpoint} reads no camera, so there is none to blank")
    robot = policy.env.cfg.scene.robot
    try:
        document = controller_document(policy)
    except ExportRefused as reason:
        rig = EnvRig(policy, protocol, blank_camera)
        rig.simulator = f"{rig.simulator}{' with the camera blanked' * blank_camera}, because {reason}"
        return rig
    return PlainRig(get_controller(str(robot.controller)).load(document), robot, protocol)


def evaluate(
    rig: Rig, course: Course, cases: Iterable[Case], protocol: Protocol, trials: int, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield one row of results for each case."""
    for case in cases:
        row = summarise(run_trials(rig, course, case, protocol, trials, seed), case, rig)
        yield {"course": course.name, "protocol": protocol.name, "seed": seed, "simulator": rig.simulator} | row
